package episodes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
)

// View is a log as it stood at one moment. It changes nothing on disk.
type View struct {
	dir  *os.Root
	head Position
	torn int64
}

// Inspect returns a view of the log in dir. It is safe while a [Log] appends to it,
// and may then see records whose sync has not finished.
func Inspect(dir *os.Root) (View, error) {
	t, err := findTail(dir)
	if err != nil {
		return View{}, fmt.Errorf("read the episode log: %w", err)
	}
	return View{dir: dir, head: t.head, torn: t.torn}, nil
}

// Head returns the position after the newest record.
func (v View) Head() Position { return v.head }

// Torn returns how many bytes follow the head. They are a write in progress, or one
// that a crash interrupted and that [Open] will set aside.
func (v View) Torn() int64 { return v.torn }

// Read is as [Log.Read].
func (v View) Read(after Position) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reading{View: v, at: after, yield: yield}
		if err := r.run(); err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, err)
		}
	}
}

var errStopped = errors.New("the reader has stopped")

// reading is one pass along the chain.
type reading struct {
	View
	at    Position
	yield func(Record, error) bool
}

func (r *reading) run() error {
	if r.at == r.head {
		return nil
	}
	first, days, err := keptDays(r.dir)
	if err != nil {
		return err
	}
	if r.at == (Position{}) {
		r.at = first
	}
	if r.at != first {
		i := slices.Index(days, r.at.File)
		if i < 0 || r.at.Seq > r.head.Seq {
			return ErrPosition
		}
		days = days[i:]
	}
	for _, day := range days {
		if day > r.head.File {
			break
		}
		if err := r.readDay(day); err != nil {
			return err
		}
	}
	if r.at != r.head {
		return fmt.Errorf("%w: it ends at record %d, which is not its head, record %d", ErrDamaged, r.at.Seq, r.head.Seq)
	}
	return nil
}

func (r *reading) readDay(day string) error {
	d, err := openDay(r.dir, day)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s was removed during the reading", ErrPosition, day)
	} else if err != nil {
		return err
	}
	defer d.Close()
	if day == r.at.File {
		if err := d.skipTo(r.at); err != nil {
			return err
		}
	}
	for day != r.head.File || d.offset < r.head.Offset {
		line, err := d.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		s, err := decode(line)
		if err == nil {
			err = s.follows(r.at)
		}
		if err != nil {
			return badLine(fmt.Sprintf("%s, the line at byte %d", day, d.offset-int64(len(line))), err)
		}
		before := r.at
		r.at = Position{Seq: s.Seq, Hash: hashOf(line), File: day, Offset: d.offset}
		if !r.yield(Record{Entry: s.entry(), At: s.At, Before: before, After: r.at}, nil) {
			return errStopped
		}
	}
	return nil
}

func (h header) follows(p Position) error {
	switch {
	case h.Seq > p.Seq+1:
		return fmt.Errorf("it is record %d, so records %d to %d are missing", h.Seq, p.Seq+1, h.Seq-1)
	case h.Seq != p.Seq+1:
		return fmt.Errorf("it is record %d, where record %d should be", h.Seq, p.Seq+1)
	case h.Prev != p.Hash:
		return fmt.Errorf("record %d does not hold the hash of the line before, so one of the two was changed", h.Seq)
	}
	return nil
}

func badLine(where string, err error) error {
	if errors.Is(err, errNewer) {
		return fmt.Errorf("%s: %w", where, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrDamaged, where, err)
}
