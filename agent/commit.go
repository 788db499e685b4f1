package agent

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// commit logs the entries, and starts the turns that they open. Nothing is done that
// cannot be logged, so it waits out a full disk. It fails only when the agent stops.
func (r *runtime) commit(entries ...journal.Entry) error {
	for {
		if r.commitOnce(entries...) == nil {
			return nil
		}
		if err := sleep(r.working, time.Second); err != nil {
			return err
		}
	}
}

func (r *runtime) commitOnce(entries ...journal.Entry) error {
	for at := range entries {
		entries[at].Text = r.secrets.mask(entries[at].Text)
	}
	along := r.riders.take()
	ahead := make([]journal.Entry, len(along))
	for at, rider := range along {
		ahead[at] = rider.entry
	}
	if entries = slices.Concat(ahead, entries); len(entries) == 0 {
		return nil
	}
	opened, err := r.journal.Commit(entries...)
	for _, rider := range along {
		rider.logged <- err
	}
	if err != nil {
		r.report.set(slotLog, wire.Problem{Code: wire.LogUnwritable})
		return fmt.Errorf("write the episode log: %w", err)
	}
	r.report.clear(slotLog)
	if r.journal.CheckpointDue() {
		r.checkpoint.raise()
	}
	if !r.config.Offline {
		for _, event := range opened {
			r.enqueue(event, false)
		}
	}
	return nil
}

// riders are entries that go into the log ahead of the next commit, whoever makes it.
type riders struct {
	mu      sync.Mutex
	waiting []*rider
}

type rider struct {
	entry  journal.Entry
	logged chan error
}

func (r *riders) take() []*rider {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.waiting
	r.waiting = nil
	return taken
}

// commitAlong is commit for an entry that can wait a while to share the sync of what
// follows it. It calls release once the entry is in line.
func (r *runtime) commitAlong(entry journal.Entry, wait time.Duration, release func()) error {
	own := &rider{entry: entry, logged: make(chan error, 1)}
	r.riders.mu.Lock()
	r.riders.waiting = append(r.riders.waiting, own)
	r.riders.mu.Unlock()
	release()
	late := time.AfterFunc(wait, func() { _ = r.commitOnce() }) // the error comes back below
	defer late.Stop()
	if <-own.logged == nil {
		return nil
	}
	return r.commit(entry)
}
