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
	// applied is the seq of the last record in the state, and early holds the commits
	// that came back before their turn, by the seq that they follow.
	applied uint64
	early   map[uint64]*commit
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
	j := &Journal{dir: dir, log: log, applied: log.Head().Seq, early: map[uint64]*commit{}}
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
	j.applied = record.After.Seq
	j.unsaved += len(record.Text) + len(record.Data) + overhead
}

// Commit makes one or more entries durable and then applies them. It returns the events of
// the turns that they opened.
func (j *Journal) Commit(entries ...Entry) ([]Event, error) {
	j.quiet.RLock()
	defer j.quiet.RUnlock()
	records, err := j.append(entries)
	if err != nil {
		return nil, err
	}
	own := &commit{entries: entries, records: records, opened: make(chan []Event, 1)}
	j.applyInOrder(own)
	return <-own.opened, nil
}

// commit is entries that are durable, and wait to be applied.
type commit struct {
	entries []Entry
	records []episodes.Record
	opened  chan []Event
}

// applyInOrder applies every commit whose predecessors have been applied. Commits that
// shared a sync come back in any order, and a replay must give the same state.
func (j *Journal) applyInOrder(arrived *commit) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.early[arrived.records[0].Before.Seq] = arrived
	for next := j.early[j.applied]; next != nil; next = j.early[j.applied] {
		delete(j.early, j.applied)
		for at, record := range next.records {
			j.apply(next.entries[at].Change, record)
		}
		next.opened <- j.state.opened
		j.state.opened = nil
	}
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
