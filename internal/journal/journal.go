// Package journal derives an agent's working state from its episode log.
//
// State changes only by committing a record, and only once that record is durable,
// so replaying the log after a crash gives the state that the process had. The
// package knows what records mean. It takes no turns and calls nothing outside.
package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/bulkhead/bulkhead/episodes"
)

// Change is the meaning of one record.
type Change interface {
	kind() string
	apply(*State, episodes.Record)
}

// Decode returns the meaning of a record.
func Decode(record episodes.Record) (Change, error) {
	for _, change := range []Change{
		&Received{}, &Decided{}, &Attempted{}, &Settled{}, &Answered{}, &Moved{}, &Spent{}, &Deferred{},
		&Refused{}, &Judged{}, &Parked{}, &Resolved{}, &Recovered{}, &Stopped{}, &Forgot{}, &snapshotPart{},
	} {
		if change.kind() != record.Kind {
			continue
		}
		if err := json.Unmarshal(record.Data, change); err != nil {
			return nil, fmt.Errorf("%w: record %d: %w", episodes.ErrDamaged, record.After.Seq, err)
		}
		return change, nil
	}
	return nil, fmt.Errorf("record %d is of a kind that only a newer release knows; upgrade this agent", record.After.Seq)
}

// Entry is a change to commit, with the outside text that belongs to it.
type Entry struct {
	Trace  string
	Text   string
	Change Change
}

// Journal is an episode log and the state that it adds up to.
type Journal struct {
	dir *os.Root
	log *episodes.Log

	// quiet is held for reading by each commit, and for writing by whatever needs
	// the state to match the end of the log.
	quiet sync.RWMutex

	mu    sync.Mutex
	state *State
	// unsaved is roughly how many bytes a restart would replay, and saved is the size
	// of the last checkpoint.
	unsaved, saved int
}

// Open opens the log in an agent's directory, and replays what follows the checkpoint.
func Open(dir *os.Root) (*Journal, error) {
	if err := dir.MkdirAll("episodes", 0o700); err != nil {
		return nil, err
	}
	logDir, err := dir.OpenRoot("episodes")
	if err != nil {
		return nil, err
	}
	log, err := episodes.Open(logDir)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: dir, log: log}
	if err := j.replay(); err != nil {
		log.Close()
		return nil, err
	}
	return j, nil
}

func (j *Journal) replay() error {
	var from episodes.Position
	j.state, from = j.loadCheckpoint()
	for record, err := range j.log.Read(from) {
		if err != nil {
			return err
		}
		change, err := Decode(record)
		if err != nil {
			return err
		}
		j.apply(change, record)
		j.state.opened = nil
	}
	return nil
}

func (j *Journal) apply(change Change, record episodes.Record) {
	const overhead = 200
	change.apply(j.state, record)
	j.unsaved += len(record.Text) + len(record.Data) + overhead
}

// Commit makes the entries durable and then applies them. It returns the events of
// the turns that they opened.
func (j *Journal) Commit(entries ...Entry) ([]Event, error) {
	j.quiet.RLock()
	defer j.quiet.RUnlock()
	records, err := j.append(entries)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for at, record := range records {
		j.apply(entries[at].Change, record)
	}
	opened := j.state.opened
	j.state.opened = nil
	return opened, nil
}

func (j *Journal) append(entries []Entry) ([]episodes.Record, error) {
	lines := make([]episodes.Entry, len(entries))
	for at, entry := range entries {
		data, err := json.Marshal(entry.Change)
		if err != nil {
			return nil, err
		}
		lines[at] = episodes.Entry{Kind: entry.Change.kind(), Trace: entry.Trace, Text: entry.Text, Data: data}
	}
	return j.log.Append(lines...)
}

// View calls read with the state, which it must neither change nor keep.
func View[T any](j *Journal, read func(*State) T) T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return read(j.state)
}

// Turn returns a copy of an unfinished turn, or nil.
func (j *Journal) Turn(id string) *Turn {
	return View(j, func(s *State) *Turn {
		if turn := s.Turns[id]; turn != nil {
			return turn.clone()
		}
		return nil
	})
}

// Log returns the log, for reading.
func (j *Journal) Log() *episodes.Log { return j.log }

// Close closes the log.
func (j *Journal) Close() error {
	j.quiet.Lock()
	defer j.quiet.Unlock()
	return j.log.Close()
}
