package episodes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var firstDay = time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)

const firstFile = "2030-03-01.jsonl"

// fixture is a log with a clock that the test sets.
type fixture struct {
	*Log
	t     testing.TB
	dir   *os.Root
	clock time.Time
	all   []Record
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t testing.TB) *fixture {
	dir, err := os.OpenRoot(t.TempDir())
	check(t, err)
	f := &fixture{t: t, dir: dir, clock: firstDay}
	f.reopen()
	t.Cleanup(func() { check(t, errors.Join(f.Close(), dir.Close())) })
	return f
}

func (f *fixture) reopen() {
	f.t.Helper()
	if f.Log != nil {
		check(f.t, f.Close())
	}
	log, err := Open(f.dir)
	check(f.t, err)
	f.Log = log
	f.now = func() time.Time { return f.clock }
}

// add makes one Append of the texts.
func (f *fixture) add(texts ...string) []Record {
	f.t.Helper()
	f.clock = f.clock.Add(time.Microsecond)
	var entries []Entry
	for _, text := range texts {
		entries = append(entries, Entry{Kind: "note", Trace: "t1", Text: text})
	}
	records, err := f.Append(entries...)
	check(f.t, err)
	f.all = append(f.all, records...)
	return records
}

func (f *fixture) file(name string) []byte {
	f.t.Helper()
	text, err := f.dir.ReadFile(name)
	check(f.t, err)
	return text
}

func (f *fixture) put(name string, text []byte) {
	f.t.Helper()
	check(f.t, f.dir.WriteFile(name, text, fileMode))
}

func (f *fixture) expect(after Position, want []Record) {
	f.t.Helper()
	got, err := readAll(f.view(), after)
	check(f.t, err)
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		f.t.Fatalf("after %+v:\n got %+v\nwant %+v", after, got, want)
	}
}

func readAll(v View, after Position) (records []Record, _ error) {
	for r, err := range v.Read(after) {
		if err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

func TestAnyBytesComeBackFromAnyPosition(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		f := newFixture(t)
		text := rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("long\n", 2000)),
			rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		for range rapid.IntRange(1, 5).Draw(rt, "appends") {
			f.clock = f.clock.AddDate(0, 0, rapid.IntRange(-2, 3).Draw(rt, "days"))
			f.add(rapid.SliceOfN(text, 1, 3).Draw(rt, "texts")...)
			if rapid.Bool().Draw(rt, "restart") {
				check(t, f.Tidy(0))
				f.reopen()
			}
		}
		for i, r := range f.all {
			f.expect(r.Before, f.all[i:])
			held, err := f.Holds(r.After.Seq, r.After.Hash)
			wrong, _ := f.Holds(r.After.Seq, r.Before.Hash)
			if !held || wrong || err != nil {
				rt.Fatalf("record %d: holds its hash %v, another %v, %v", r.After.Seq, held, wrong, err)
			}
		}
	})
}

func TestFormat(t *testing.T) {
	f := newFixture(t)
	records, err := f.Append(Entry{Kind: "a", Trace: "t", Text: "<b>\n", Data: []byte("{\n\"n\": 1}")}, Entry{Kind: "b", Text: "\xff"})
	check(t, err)
	want := `{"v":1,"seq":1,"at":"2030-03-01T12:00:00Z","prev":"","more":true,"kind":"a","trace":"t","text":"<b>\n","data":{"n":1}}`
	want += fmt.Sprintf("\n"+`{"v":1,"seq":2,"at":"2030-03-01T12:00:00Z","prev":"%x","kind":"b","trace":"","text_base64":"/w=="}`+"\n", sha256.Sum256([]byte(want)))
	if got := string(f.file(firstFile)); got != want || records[1].After.Offset != int64(len(want)) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestBadEntriesAreRefusedWhole(t *testing.T) {
	f := newFixture(t)
	for name, e := range map[string]Entry{
		"not JSON":  {Data: []byte("{")},
		"not UTF-8": {Data: []byte("\"\xff\"")},
		"bad trace": {Trace: "\xff"},
		"too deep":  {Data: []byte(strings.Repeat("[", 10000) + strings.Repeat("]", 10000))},
		"too long":  {Text: strings.Repeat("a", MaxEntry)},
	} {
		if _, err := f.Append(Entry{Kind: "good"}, e); err == nil || f.Head().Seq != 0 {
			t.Errorf("%s: error %v, head %d", name, err, f.Head().Seq)
		}
	}
	check(t, f.Close())
	if _, err := f.Append(Entry{}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestForeignPositions(t *testing.T) {
	f := newFixture(t)
	f.add("one", "two", "three")
	for name, change := range map[string]func(*Position){
		"hash":     func(p *Position) { p.Hash = f.all[0].After.Hash },
		"seq":      func(p *Position) { p.Seq-- },
		"ahead":    func(p *Position) { p.Seq += 9 },
		"mid-line": func(p *Position) { p.Offset-- },
		"past end": func(p *Position) { p.Offset += 1 << 30 },
		"negative": func(p *Position) { p.Offset = -1 },
		"file":     func(p *Position) { p.File = "../" + p.File },
	} {
		p := f.all[1].After
		change(&p)
		if got, err := readAll(f.view(), p); !errors.Is(err, ErrPosition) || len(got) > 0 {
			t.Errorf("%s: %d records, %v", name, len(got), err)
		}
	}
}

func TestConcurrentAppendsAndReads(t *testing.T) {
	f := newFixture(t)
	const writers, each = 16, 20
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for range each {
				records, err := f.Append(Entry{Text: fmt.Sprint(w)}, Entry{Text: fmt.Sprint(w)})
				if err != nil {
					t.Error(err)
					return
				}
				got, err := readAll(f.view(), records[0].Before)
				if err != nil || len(got) < 2 || !reflect.DeepEqual(got[:2], records) {
					t.Errorf("appended %+v, read %d records, %v", records, len(got), err)
				}
			}
		})
	}
	group.Wait()
	if got, err := readAll(f.view(), Position{}); err != nil || len(got) != 2*writers*each {
		t.Errorf("read %d records, %v", len(got), err)
	}
}

// faultyFile lets a test stand between the log and its file.
type faultyFile struct {
	dayFile
	full, stuck bool
	sync        func() error
}

func (f *faultyFile) Write(p []byte) (int, error) {
	if f.full {
		n, _ := f.dayFile.Write(p[:len(p)/2])
		return n, syscall.ENOSPC
	}
	return f.dayFile.Write(p)
}

func (f *faultyFile) Sync() error {
	if f.sync != nil {
		return f.sync()
	}
	return f.dayFile.Sync()
}

func (f *faultyFile) Truncate(size int64) error {
	if f.stuck {
		return syscall.EIO
	}
	return f.dayFile.Truncate(size)
}

func TestFailedWritesLeaveTheLogWhole(t *testing.T) {
	failSync := func() error { return syscall.EIO }
	for name, fault := range map[string]faultyFile{
		"full disk":                  {full: true},
		"failed sync":                {sync: failSync},
		"full disk and no roll-back": {full: true, stuck: true},
		"failed sync, no roll-back":  {sync: failSync, stuck: true},
	} {
		for _, days := range []int{0, 1} {
			t.Run(fmt.Sprint(name, ", days later: ", days), func(t *testing.T) {
				f := newFixture(t)
				f.add("before")
				fault.dayFile = f.out.file
				f.out.file = &fault
				for range 2 {
					if _, err := f.Append(Entry{Text: "lost"}); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO) {
						t.Fatalf("got %v", err)
					}
					f.expect(Position{}, f.all)
				}
				f.out.file, f.clock = fault.dayFile, f.clock.AddDate(0, 0, days)
				f.add("after")
				f.reopen()
				f.expect(Position{}, f.all)
				if f.Fragment() != "" {
					t.Errorf("left %s", f.Fragment())
				}
			})
		}
	}
}

func TestWaitingAppendsShareASyncAndAreUnseenUntilThen(t *testing.T) {
	f := newFixture(t)
	f.add("durable")
	syncing, release := make(chan struct{}, 16), make(chan struct{})
	f.out.file = &faultyFile{dayFile: f.out.file, sync: func() error { syncing <- struct{}{}; <-release; return nil }}
	var group sync.WaitGroup
	write := func() {
		if _, err := f.Append(Entry{Text: "later"}); err != nil {
			t.Error(err)
		}
	}
	group.Go(write)
	<-syncing
	for range 10 {
		group.Go(write)
	}
	for waiting := 0; waiting < 10; time.Sleep(time.Millisecond) {
		f.mu.Lock()
		if f.waiting != nil {
			waiting = len(f.waiting.records)
		}
		f.mu.Unlock()
	}
	f.expect(Position{}, f.all)
	close(release)
	group.Wait()
	if len(syncing) != 1 || f.Head().Seq != 12 {
		t.Errorf("%d syncs for ten appends, head %d", len(syncing), f.Head().Seq)
	}
}

func TestAClockThatJumpsBackKeepsTheOrder(t *testing.T) {
	f := newFixture(t)
	f.add("today")
	f.clock = f.clock.AddDate(0, 0, -3)
	f.add("earlier")
	f.reopen()
	f.add("still earlier")
	if days, _ := listDays(f.dir); !slices.Equal(days, []string{firstFile}) {
		t.Errorf("days are %v", days)
	}
	f.expect(Position{}, f.all)
}
