package episodes

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// Tidy compresses the days before yesterday. If keepDays is positive, it first
// removes the days that ended more than keepDays days ago, and notes where the chain
// now starts; it refuses to remove damaged ones. The day of the newest record is
// never touched. Appends and reads go on meanwhile.
func (l *Log) Tidy(keepDays int) error {
	l.tidying.Lock()
	defer l.tidying.Unlock()
	v, now := l.view(), l.now().UTC()
	before := func(days int) string { return min(dayOf(now.AddDate(0, 0, -days)), v.head.File) }
	var expired error
	if keepDays > 0 {
		const century = 36525
		expired = v.expire(before(min(keepDays, century)))
	}
	if err := errors.Join(expired, compressBefore(l.dir, before(1))); err != nil {
		return fmt.Errorf("tidy the episode log: %w", err)
	}
	return nil
}

// expire removes the days before limit. The start moves first, so a crash leaves
// only files that readers pass over and the next call removes.
func (v View) expire(limit string) error {
	days, err := listDays(v.dir)
	if err != nil {
		return err
	}
	if days = slices.DeleteFunc(days, func(day string) bool { return day >= limit }); len(days) == 0 {
		return nil
	}
	var last Position
	for r, err := range v.Read(Position{}) {
		if err != nil {
			return err
		}
		if last = r.Before; r.After.File >= limit {
			break
		}
	}
	err = place(v.dir, startFile, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(start{V: version, After: last})
	})
	if err != nil {
		return err
	}
	for _, day := range days {
		for _, name := range []string{day, day + gzipSuffix, day + gzipSuffix + partialSuffix} {
			if err := v.dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return syncDir(v.dir)
}

func compressBefore(dir *os.Root, limit string) error {
	_, days, err := keptDays(dir)
	if err != nil {
		return err
	}
	for _, day := range days {
		if day >= limit {
			break
		}
		if err := compress(dir, day); err != nil {
			return err
		}
	}
	return nil
}

// compress replaces a day with its gzip. While both exist, readers use the original.
func compress(dir *os.Root, day string) error {
	plain, err := dir.Open(day)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer plain.Close()
	err = place(dir, day+gzipSuffix, func(w io.Writer) error {
		packed := gzip.NewWriter(w)
		_, err := io.Copy(packed, plain)
		return errors.Join(err, packed.Close())
	})
	if err != nil {
		return err
	}
	return dir.Remove(day)
}
