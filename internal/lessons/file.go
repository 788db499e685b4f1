package lessons

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// version is that of every format in this package.
const version = 1

// watched is a file and what it last parsed to. An absent file is an empty one.
type watched[T any] struct {
	name  string
	limit int64
	parse func(data []byte) (T, *Fault)

	current bool
	stamp   fs.FileInfo // nil when absent
	value   T
	fault   *Fault
}

// get returns the file's value, and parses it only if it has changed. The error is a
// Fault, and comes with the zero value.
func (w *watched[T]) get(dir *os.Root) (T, error) {
	// The stamp is taken first, so that a change during the read shows next time.
	stamp, err := dir.Stat(w.name)
	absent := errors.Is(err, fs.ErrNotExist)
	if !w.current || !sameStamp(stamp, w.stamp) || err != nil && !absent {
		var none T
		w.stamp, w.value = stamp, none
		var data []byte
		if data, w.fault = readFile(dir, w.name, w.limit); w.fault == nil {
			w.value, w.fault = w.parse(data)
		}
		// A change of owner leaves the stamp as it was.
		w.current = w.fault == nil || w.fault.Rule != ruleUnreadable
	}
	if w.fault != nil {
		w.fault.File = w.name
		return w.value, *w.fault
	}
	return w.value, nil
}

func sameStamp(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// readFile returns nothing for an absent file.
func readFile(dir *os.Root, name string, limit int64) ([]byte, *Fault) {
	info, err := dir.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil || !info.Mode().IsRegular():
		return nil, &Fault{File: name, Rule: ruleUnreadable}
	case info.Size() > limit:
		return nil, &Fault{File: name, Rule: ruleTooLarge}
	}
	data, err := dir.ReadFile(name)
	if err != nil {
		return nil, &Fault{File: name, Rule: ruleUnreadable}
	}
	return data, nil
}

// Decode turns a file as an editor saved it into text with no byte order mark and
// with LF line ends. Bytes that are not UTF-8 stay as they are.
func Decode(data []byte) []byte {
	// Neither transformer fails: bad UTF-16 becomes U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// FirstBadLine returns the number of the first line that is not UTF-8 text, or 0.
func FirstBadLine(text []byte) int {
	n := 0
	for line := range bytes.Lines(text) {
		if n++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return n
		}
	}
	return 0
}

// write writes data to a file opened with flag, and syncs it.
func write(dir *os.Root, name string, flag int, data []byte) error {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	before, err := f.Stat()
	if err != nil {
		return errors.Join(err, f.Close())
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync()); err != nil {
		// What may not be on disk must not be read back as if it were.
		err = errors.Join(err, f.Truncate(before.Size()))
	}
	return errors.Join(err, f.Close())
}

func syncDir(dir *os.Root) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// replace gives a file new content, wholly or not at all.
func replace(dir *os.Root, name string, data []byte) error {
	draft := name + ".new"
	if err := write(dir, draft, os.O_TRUNC, data); err != nil {
		return errors.Join(err, dir.Remove(draft))
	}
	if err := dir.Rename(draft, name); err != nil {
		return err
	}
	return syncDir(dir)
}

// listFile is the format of the small files that are replaced whole.
type listFile[T any] struct {
	Version int `json:"v"`
	Items   T   `json:"items"`
}

func readList[T any](dir *os.Root, name string) ([]T, error) {
	data, fault := readFile(dir, name, MaxFile)
	if fault != nil {
		return nil, *fault
	}
	if data == nil {
		return nil, nil
	}
	var file listFile[[]T]
	err := json.Unmarshal(Decode(data), &file)
	switch {
	case file.Version > version:
		return nil, Fault{File: name, Rule: ruleNewer}
	case err != nil:
		return nil, Fault{File: name, Rule: ruleDamaged}
	}
	return file.Items, nil
}

func writeList[T any](dir *os.Root, name string, items []T) error {
	data, err := json.MarshalIndent(listFile[[]T]{version, items}, "", " ")
	if err == nil {
		err = replace(dir, name, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}
