package episodes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// holeWindow is how far back a write is searched for pages that never reached the disk.
const holeWindow = 1 << 20

// tail is how a log ends.
type tail struct {
	head       Position
	day        string // the newest day, which may hold no record; empty if there is none
	compressed bool
	whole      int64 // the bytes of day that hold finished appends
	torn       int64 // the bytes after those
}

// findTail reads backwards from the end, so its cost does not grow with the log.
func findTail(dir *os.Root) (tail, error) {
	first, days, err := keptDays(dir)
	if err != nil {
		return tail{}, err
	}
	t := tail{head: first, day: first.File, compressed: first.File != ""}
	for i, day := range slices.Backward(days) {
		end, err := tailOfDay(dir, day)
		if err != nil {
			return tail{}, fmt.Errorf("%s: %w", day, err)
		}
		if i == len(days)-1 {
			t = end
			t.head = first
		}
		if end.head.Seq > 0 {
			t.head = end.head
			break
		}
	}
	return t, nil
}

func tailOfDay(dir *os.Root, day string) (tail, error) {
	d, err := openDay(dir, day)
	if err != nil {
		return tail{}, err
	}
	defer d.Close()
	if d.compressed {
		head, err := d.lastRecord()
		return tail{head: head, day: day, compressed: true}, err
	}
	info, err := d.file.Stat()
	if err != nil {
		return tail{}, err
	}
	for end := info.Size(); ; {
		head, last, err := d.lastAppend(end)
		if err != nil {
			return tail{}, err
		}
		if end, err = d.holeInWrite(head.Offset, last); err != nil {
			return tail{}, err
		}
		if end == head.Offset {
			return tail{head: head, day: day, whole: end, torn: info.Size() - end}, nil
		}
	}
}

// lastRecord reads a day through to its last record.
func (d *dayReader) lastRecord() (Position, error) {
	var last []byte
	for {
		line, err := d.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Position{}, err
		}
		last = append(last[:0], line...)
	}
	if d.offset == 0 {
		return Position{}, nil
	}
	s, err := decode(last)
	if err != nil {
		return Position{}, badLine("the last line", err)
	}
	return Position{Seq: s.Seq, Hash: hashOf(last), File: d.name, Offset: d.offset}, nil
}

// lastAppend finds the last record before end that finishes an Append.
func (d *dayReader) lastAppend(end int64) (Position, header, error) {
	for end > 0 {
		line, from, err := lineBefore(d.file, end)
		if err != nil {
			return Position{}, header{}, err
		}
		s, err := decode(line)
		if errors.Is(err, errNewer) {
			return Position{}, header{}, err
		}
		if err == nil && !s.More {
			return Position{Seq: s.Seq, Hash: hashOf(line), File: d.name, Offset: end}, s.header, nil
		}
		end = from
	}
	return Position{}, header{}, nil
}

// holeInWrite returns the offset of a line with NUL bytes in the write that ends at
// end, or end if there is none. Before a sync, pages reach the disk in any order, so
// a whole record can follow a hole. The records of one write share their time.
func (d *dayReader) holeInWrite(end int64, last header) (int64, error) {
	for to := end; to > max(0, end-holeWindow); {
		line, from, err := lineBefore(d.file, to)
		if err != nil {
			return 0, err
		}
		if bytes.IndexByte(line, 0) >= 0 {
			return from, nil
		}
		if s, _ := decode(line); !s.At.Equal(last.At) {
			break
		}
		to = from
	}
	return end, nil
}

// setAside copies the torn bytes to a file of their own, and returns its name.
func (t tail) setAside(dir *os.Root) (string, error) {
	f, err := dir.Open(t.day)
	if err != nil {
		return "", err
	}
	defer f.Close()
	names, err := listNames(dir)
	if err != nil {
		return "", err
	}
	var name string
	for n := 1; name == "" || slices.Contains(names, name); n++ {
		name = fmt.Sprintf("%s.%d.fragment", t.day, n)
	}
	return name, place(dir, name, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(f, t.whole, t.torn))
		return err
	})
}
