package episodes

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// dayReader reads the lines of one day, compressed or not.
type dayReader struct {
	name       string
	file       *os.File
	compressed bool
	lines      *bufio.Reader
	offset     int64 // of the next line, in the uncompressed text
	line       []byte
}

func openDay(dir *os.Root, name string) (*dayReader, error) {
	f, err := dir.Open(name)
	if err == nil {
		return &dayReader{name: name, file: f, lines: bufio.NewReader(f)}, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if f, err = dir.Open(name + gzipSuffix); err != nil {
		return nil, err
	}
	d := &dayReader{name: name, file: f, compressed: true}
	text, err := gzip.NewReader(f)
	if err != nil {
		return nil, errors.Join(d.failure(err), f.Close())
	}
	d.lines = bufio.NewReader(text)
	return d, nil
}

func (d *dayReader) Close() error { return d.file.Close() }

// failure tells a file that cannot be read from one that cannot be decompressed.
func (d *dayReader) failure(err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return err
	}
	return fmt.Errorf("%w: %s%s cannot be decompressed", ErrDamaged, d.name, gzipSuffix)
}

// next returns the next line, which is valid until the next call, or io.EOF.
func (d *dayReader) next() ([]byte, error) {
	d.line = d.line[:0]
	for {
		part, err := d.lines.ReadSlice('\n')
		d.line = append(d.line, part...)
		switch {
		case len(d.line) > maxLine:
			return nil, fmt.Errorf("%w: %s has a line of over %d bytes", ErrDamaged, d.name, maxLine)
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil, errors.Is(err, io.EOF) && len(d.line) > 0:
			d.offset += int64(len(d.line))
			return d.line, nil
		case errors.Is(err, io.EOF):
			return nil, io.EOF
		default:
			return nil, d.failure(err)
		}
	}
}

// seek moves to an offset in a day that is not compressed.
func (d *dayReader) seek(offset int64) error {
	_, err := d.file.Seek(offset, io.SeekStart)
	d.lines.Reset(d.file)
	d.offset = offset
	return err
}

// skipTo moves a new reader to p, and checks that p's record ends there.
func (d *dayReader) skipTo(p Position) error {
	if !d.compressed && p.Offset > 0 {
		from, err := lineStart(d.file, p.Offset)
		if err == nil {
			err = d.seek(from)
		}
		if err != nil {
			return positionAtEOF(err)
		}
	}
	var line []byte
	for d.offset < p.Offset {
		var err error
		if line, err = d.next(); err != nil {
			return positionAtEOF(err)
		}
	}
	if d.offset != p.Offset || hashOf(line) != p.Hash {
		return ErrPosition
	}
	if s, err := decode(line); err != nil || s.Seq != p.Seq {
		return ErrPosition
	}
	return nil
}

func positionAtEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrPosition
	}
	return err
}

// lineStart returns the offset of the line whose last byte is just before end.
func lineStart(f io.ReaderAt, end int64) (int64, error) {
	buf := make([]byte, 4096)
	for to := end - 1; to > 0; {
		from := max(0, to-int64(len(buf)))
		chunk := buf[:to-from]
		if _, err := f.ReadAt(chunk, from); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(chunk, '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		to = from
	}
	return 0, nil
}

// lineBefore returns the line that ends at end, or as much of it as a record could
// take, and its offset.
func lineBefore(f io.ReaderAt, end int64) ([]byte, int64, error) {
	from, err := lineStart(f, end)
	if err != nil {
		return nil, 0, err
	}
	line := make([]byte, min(end-from, maxLine))
	_, err = f.ReadAt(line, from)
	return line, from, err
}
