package episodes

import (
	"errors"
	"io"
	"slices"
)

// Holds is as [Log.Holds].
func (v View) Holds(seq uint64, hash string) (bool, error) {
	switch {
	case seq == 0:
		return hash == "", nil
	case seq >= v.head.Seq:
		return seq == v.head.Seq && hash == v.head.Hash, nil
	}
	first, days, err := keptDays(v.dir)
	if err != nil {
		return false, err
	}
	if seq <= first.Seq {
		return seq == first.Seq && hash == first.Hash, nil
	}
	for _, day := range slices.Backward(days) {
		if day > v.head.File {
			continue
		}
		if found, err := v.hashIn(day, seq); err != nil || found != "" {
			return found != "" && found == hash, err
		}
	}
	return false, nil
}

// hashIn returns the hash of record seq, or nothing if the day does not have it.
func (v View) hashIn(day string, seq uint64) (string, error) {
	d, err := openDay(v.dir, day)
	if err != nil {
		return "", err
	}
	defer d.Close()
	if !d.compressed {
		info, err := d.file.Stat()
		if err != nil {
			return "", err
		}
		end := info.Size()
		if day == v.head.File {
			end = min(end, v.head.Offset)
		}
		return d.bisect(seq, end)
	}
	for {
		line, err := d.next()
		if errors.Is(err, io.EOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		switch s, err := decode(line); {
		case err != nil:
			return "", badLine(day, err)
		case s.Seq == seq:
			return hashOf(line), nil
		case s.Seq > seq:
			return "", nil
		}
	}
}

// bisect searches the lines before end, a line boundary.
func (d *dayReader) bisect(seq uint64, end int64) (string, error) {
	for low, high := int64(0), end; low < high; {
		from, err := lineStart(d.file, low+(high-low)/2+1)
		if err == nil {
			err = d.seek(from)
		}
		if err != nil {
			return "", err
		}
		line, err := d.next()
		if err != nil {
			return "", err
		}
		switch s, err := decode(line); {
		case err != nil:
			return "", badLine(d.name, err)
		case s.Seq == seq:
			return hashOf(line), nil
		case s.Seq < seq:
			low = d.offset
		default:
			high = from
		}
	}
	return "", nil
}
