package episodes

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

// recoverFrom opens a log whose newest day is text. It checks that exactly the first
// kept records are left, that the rest is in the fragment, and that appending works.
func (f *fixture) recoverFrom(day string, text []byte, kept []Record) {
	f.t.Helper()
	f.put(day, text)
	f.reopen()
	var fragment []byte
	if f.Fragment() != "" {
		fragment = f.file(f.Fragment())
		check(f.t, f.dir.Remove(f.Fragment()))
	}
	if got := append(f.file(day), fragment...); !bytes.Equal(got, text) {
		f.t.Fatalf("the log and its fragment are %q, want %q", got, text)
	}
	f.all = slices.Clone(kept)
	f.add("next")
	f.expect(Position{}, f.all)
}

func TestCutAtEveryByte(t *testing.T) {
	f := newFixture(t)
	f.add("yesterday")
	f.clock = f.clock.AddDate(0, 0, 1)
	first := f.add("one")[0].After
	second := f.add("two", "three")[1].After
	all, text := f.all, f.file(first.File)
	for cut := range int64(len(text)) + 1 {
		kept := all[:1]
		for _, end := range []Position{first, second} {
			if cut >= end.Offset {
				kept = all[:end.Seq]
			}
		}
		f.recoverFrom(first.File, text[:cut], kept)
	}
}

func TestTornEnds(t *testing.T) {
	for _, end := range []string{`{"seq":12,"at":"20`, `{"seq":12,"at":"20` + "\n", strings.Repeat("\x00", 9000), "\n", "{\"v\":1\x00\x00\n\x00"} {
		f := newFixture(t)
		f.add("one")
		f.recoverFrom(firstFile, append(f.file(firstFile), end...), f.all)
	}
}

func TestAHoleInTheLastWrite(t *testing.T) {
	f := newFixture(t)
	f.add("durable")
	records := f.add("one", "two", "three")
	text := f.file(firstFile)
	clear(text[records[1].Before.Offset+10:][:20])
	f.recoverFrom(firstFile, text, f.all[:1])
}

func TestEveryFragmentIsKept(t *testing.T) {
	f := newFixture(t)
	var names []string
	for _, torn := range []string{"first", "second"} {
		f.put(firstFile, []byte(torn))
		f.reopen()
		names = append(names, f.Fragment())
	}
	if got := string(f.file(names[0])) + " " + string(f.file(names[1])); got != "first second" {
		t.Errorf("the fragments hold %q", got)
	}
}

// verify is what a careful reader does with a head that was kept elsewhere.
func (f *fixture) verify(head Position) error {
	v, err := Inspect(f.dir)
	if err != nil {
		return err
	}
	if _, err := readAll(v, Position{}); err != nil {
		return err
	}
	if held, err := v.Holds(head.Seq, head.Hash); err != nil || !held {
		return errors.Join(err, ErrPosition)
	}
	return nil
}

func TestCorruptEveryPosition(t *testing.T) {
	f := newFixture(t)
	f.add("one", "\xff")
	f.clock = f.clock.AddDate(0, 0, 1)
	f.add("three")
	head := f.add("four")[0].After
	check(t, f.verify(head))
	for _, day := range []string{firstFile, head.File} {
		text := f.file(day)
		for at, was := range text {
			for _, b := range []byte{was ^ 1, was ^ 0x20, 0} {
				text[at] = b
				if f.put(day, text); f.verify(head) == nil {
					t.Fatalf("byte %d of %s went from %q to %q unnoticed", at, day, was, b)
				}
			}
			text[at] = was
		}
		f.put(day, text)
	}
}

func TestANewerFormatIsRefusedAndKept(t *testing.T) {
	f := newFixture(t)
	newer := []byte(`{"v":2,"seq":"one"}` + "\n")
	f.put(firstFile, newer)
	if _, err := Open(f.dir); !errors.Is(err, errNewer) || !bytes.Equal(f.file(firstFile), newer) {
		t.Errorf("got %v and %q", err, f.file(firstFile))
	}
	f.put(startFile, newer)
	if _, err := Inspect(f.dir); !errors.Is(err, errNewer) || !strings.Contains(err.Error(), startFile) {
		t.Errorf("got %v", err)
	}
}

func FuzzRecovery(fuzz *testing.F) {
	fuzz.Add([]byte(`{"seq":12,"at":"20`), uint16(300))
	fuzz.Add([]byte("\x00\x00\n{\"v\":1,\"seq\":7}\n"), uint16(100))
	fuzz.Fuzz(func(t *testing.T, end []byte, cut uint16) {
		f := newFixture(t)
		f.add("one")
		f.add("two", "three")
		text := f.file(firstFile)
		text = append(text[:min(int(cut), len(text))], end...)
		f.put(firstFile, text)
		if _, err := Inspect(f.dir); errors.Is(err, errNewer) {
			return
		}
		f.reopen()
		kept := f.file(firstFile)
		if f.Fragment() != "" {
			kept = append(kept, f.file(f.Fragment())...)
		}
		if !bytes.Equal(kept, text) {
			t.Fatalf("kept %q of %q", kept, text)
		}
		if f.Head().Seq == math.MaxUint64 {
			return
		}
		next := f.add("next")
		f.expect(next[0].Before, next)
		if _, err := readAll(f.view(), Position{}); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, errNewer) {
			t.Fatal(err)
		}
	})
}
