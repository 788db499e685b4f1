package episodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	dayLayout     = "2006-01-02.jsonl"
	gzipSuffix    = ".gz"
	partialSuffix = ".partial"
	startFile     = "start.json"
	fileMode      = 0o600
)

func dayOf(t time.Time) string { return t.UTC().Format(dayLayout) }

// listDays returns the days in dir, oldest first, each by its uncompressed name.
func listDays(dir *os.Root) ([]string, error) {
	names, err := listNames(dir)
	if err != nil {
		return nil, err
	}
	var days []string
	for _, name := range names {
		day := strings.TrimSuffix(name, gzipSuffix)
		if _, err := time.Parse(dayLayout, day); err == nil {
			days = append(days, day)
		}
	}
	slices.Sort(days)
	return slices.Compact(days), nil
}

func listNames(dir *os.Root) ([]string, error) {
	d, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Readdirnames(-1)
}

// start explains why a log does not begin with record 1.
type start struct {
	V     int      `json:"v"`
	After Position `json:"after"` // the last record that was removed
}

// keptDays returns the position before the oldest record kept, and the days after it.
func keptDays(dir *os.Root) (Position, []string, error) {
	// Tidy moves the start before it removes a day, so list the days first.
	days, err := listDays(dir)
	if err != nil {
		return Position{}, nil, err
	}
	text, err := dir.ReadFile(startFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Position{}, days, nil
	} else if err != nil {
		return Position{}, nil, err
	}
	var s start
	err = json.Unmarshal(text, &s)
	if s.V > version {
		return Position{}, nil, fmt.Errorf("%s: format %d: %w", startFile, s.V, errNewer)
	}
	if err != nil || s.V != version {
		return Position{}, nil, fmt.Errorf("%w: %s cannot be parsed", ErrDamaged, startFile)
	}
	return s.After, slices.DeleteFunc(days, func(day string) bool { return day <= s.After.File }), nil
}

// place makes a file appear whole and durable, or not at all.
func place(dir *os.Root, name string, fill func(io.Writer) error) error {
	partial := name + partialSuffix
	f, err := dir.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Sync(), f.Close()); err == nil {
		err = dir.Rename(partial, name)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(partial))
	}
	return syncDir(dir)
}

func syncDir(dir *os.Root) error {
	d, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
