package episodes

import (
	"errors"
	"slices"
	"testing"
)

// fiveDays has two records on each of 1 to 5 March, and it is the 5th.
func fiveDays(t *testing.T) *fixture {
	f := newFixture(t)
	for day := range 5 {
		f.clock = firstDay.AddDate(0, 0, day)
		f.add("morning", "evening")
	}
	return f
}

func (f *fixture) expectFiles(want ...string) {
	f.t.Helper()
	got, err := listNames(f.dir)
	check(f.t, err)
	if slices.Sort(got); !slices.Equal(got, want) {
		f.t.Fatalf("files are %v, want %v", got, want)
	}
}

func TestTidyCompressesAndRemovesNothingByDefault(t *testing.T) {
	f := fiveDays(t)
	check(t, f.Tidy(0))
	f.expectFiles("2030-03-01.jsonl.gz", "2030-03-02.jsonl.gz", "2030-03-03.jsonl.gz", "2030-03-04.jsonl", "2030-03-05.jsonl")
	for i, r := range f.all {
		f.expect(r.Before, f.all[i:])
	}
	packed := f.file(firstFile + gzipSuffix)
	for _, cut := range []int{0, 5, len(packed) / 2, len(packed) - 1} {
		f.put(firstFile+gzipSuffix, packed[:cut])
		if err := f.verify(f.Head()); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
}

func TestRetention(t *testing.T) {
	f := fiveDays(t)
	check(t, f.Tidy(2))
	f.expectFiles("2030-03-03.jsonl.gz", "2030-03-04.jsonl", "2030-03-05.jsonl", startFile)
	f.reopen()
	f.expect(Position{}, f.all[4:])
	f.expect(f.all[4].Before, f.all[4:])
	check(t, f.verify(f.all[3].After))
	if _, err := readAll(f.view(), f.all[2].After); !errors.Is(err, ErrPosition) {
		t.Errorf("reading from a removed record: %v", err)
	}

	f.clock = f.clock.AddDate(1, 0, 0)
	check(t, f.Tidy(1))
	f.expectFiles("2030-03-05.jsonl", startFile)
	f.add("a year later")
	f.expect(Position{}, f.all[8:])
}

func TestAMissingFileIsNoticed(t *testing.T) {
	for _, name := range []string{startFile, "2030-03-03.jsonl.gz", "2030-03-04.jsonl"} {
		f := fiveDays(t)
		check(t, f.Tidy(2))
		check(t, f.dir.Remove(name))
		if err := f.verify(f.Head()); !errors.Is(err, ErrDamaged) {
			t.Errorf("without %s: %v", name, err)
		}
	}
}

func TestRetentionDoesNotHideDamage(t *testing.T) {
	f := fiveDays(t)
	check(t, f.dir.Remove(firstFile))
	if err := f.Tidy(1); !errors.Is(err, ErrDamaged) {
		t.Errorf("Tidy: %v", err)
	}
	if err := f.verify(f.Head()); !errors.Is(err, ErrDamaged) {
		t.Errorf("afterwards: %v", err)
	}
}

func TestTidyFinishesAfterACrash(t *testing.T) {
	f := fiveDays(t)
	removed, compressed := f.file(firstFile), f.file("2030-03-03.jsonl")
	check(t, f.Tidy(2))
	f.put(firstFile, removed)
	f.put("2030-03-03.jsonl", compressed)
	f.put("2030-03-03.jsonl.gz.partial", []byte("half"))
	f.reopen()
	f.expect(Position{}, f.all[4:])
	check(t, f.Tidy(2))
	f.expectFiles("2030-03-03.jsonl.gz", "2030-03-04.jsonl", "2030-03-05.jsonl", startFile)
	f.expect(Position{}, f.all[4:])
}

func TestACompressedNewestDayIsNotAppendedTo(t *testing.T) {
	f := newFixture(t)
	f.add("one")
	check(t, compress(f.dir, firstFile))
	f.reopen()
	f.add("two")
	f.expectFiles(firstFile+gzipSuffix, "2030-03-02.jsonl")
	f.expect(Position{}, f.all)
}
