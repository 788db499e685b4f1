package episodes

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// maxSpare is the largest buffer that is kept from one write to the next.
const maxSpare = 64 << 10

// dayFile is a day that is open for appending.
type dayFile interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

// writer puts bytes at the end of the newest day, durably or not at all.
type writer struct {
	dir    *os.Root
	day    string  // never goes back, whatever the clock does
	file   dayFile // nil until day is opened
	size   int64   // the durable bytes of file
	dirty  bool    // file may hold more than size
	closed bool
	spare  []byte
}

// resume continues from t. It syncs what a killed process may only have written.
func (w *writer) resume(t tail) error {
	if t.day == "" {
		return nil
	}
	if t.compressed {
		day, err := time.Parse(dayLayout, t.day)
		w.day = dayOf(day.AddDate(0, 0, 1))
		return err
	}
	w.day, w.size, w.dirty = t.day, t.whole, true
	if err := w.open(); err != nil {
		return err
	}
	if err := w.rollBack(); err != nil {
		return errors.Join(err, w.file.Close())
	}
	return nil
}

// prepare readies the file for a write made today.
func (w *writer) prepare(today string) error {
	if w.closed {
		return fs.ErrClosed
	}
	if err := w.rollBack(); err != nil {
		return err
	}
	if today > w.day {
		if w.file != nil {
			_ = w.file.Close() // everything in it is synced
		}
		w.day, w.file, w.size = today, nil, 0
	}
	if w.file == nil {
		return w.open()
	}
	return nil
}

func (w *writer) open() error {
	f, err := w.dir.OpenFile(w.day, os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	if err := syncDir(w.dir); err != nil {
		return errors.Join(err, f.Close())
	}
	w.file = f
	return nil
}

func (w *writer) write(lines []byte) error {
	if cap(lines) <= maxSpare {
		w.spare = lines
	}
	_, err := w.file.Write(lines)
	if err == nil {
		err = w.file.Sync()
	}
	if err != nil {
		// After a failed sync the kernel may drop the pages and report success next
		// time, so the bytes are removed and never synced again.
		w.dirty = true
		return errors.Join(err, w.rollBack())
	}
	w.size += int64(len(lines))
	return nil
}

// rollBack removes what follows the last durable record.
func (w *writer) rollBack() error {
	if !w.dirty {
		return nil
	}
	err := w.file.Truncate(w.size)
	if err == nil {
		err = w.file.Sync()
	}
	w.dirty = err != nil
	return err
}

func (w *writer) close() error {
	open := !w.closed && w.file != nil
	w.closed = true
	if !open {
		return nil
	}
	return errors.Join(w.rollBack(), w.file.Close())
}
