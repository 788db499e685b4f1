package journal

import (
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/episodes"
)

const snapshotPartSize = 256 << 10

// snapshotPart carries a piece of the whole state, as JSON in the record's text.
type snapshotPart struct {
	Part int `json:"part"`
	Of   int `json:"of"`
}

func (*snapshotPart) kind() string { return "snapshot" }

func (c *snapshotPart) apply(s *State, record episodes.Record) {
	if c.Part == 1 {
		s.snapshot = nil
	}
	s.snapshot = append(s.snapshot, record.Text...)
	if c.Part < c.Of {
		return
	}
	// Its first parts may have gone with a removed day; a later snapshot then serves.
	whole := newState()
	if json.Unmarshal(s.snapshot, whole) == nil {
		*s = *whole
	}
	s.snapshot = nil
}

// Tidy compresses the log's old days and, if keepDays is not zero, removes the older
// ones. Before it removes any it logs the whole state, so that the log stays the
// only source of truth for reminders, approvals and cursors set on those days.
func (j *Journal) Tidy(keepDays int) error {
	if keepDays > 0 {
		if err := j.logSnapshot(); err != nil {
			return err
		}
	}
	return j.log.Tidy(keepDays)
}

func (j *Journal) logSnapshot() error {
	j.quiet.Lock()
	defer j.quiet.Unlock()
	body, err := j.encodeState()
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(body, snapshotPartSize))
	entries := make([]Entry, len(parts))
	for at, part := range parts {
		entries[at] = Entry{Text: string(part), Change: &snapshotPart{Part: at + 1, Of: len(parts)}}
	}
	if _, err := j.append(entries); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.applied, j.unsaved = j.log.Head().Seq, j.unsaved+len(body)
	return nil
}
