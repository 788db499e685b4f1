package workspace

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	newsFile   = "news.json"
	maxBurst   = 20 // changes found together; more make one event
	maxPending = 64 // events that are not acknowledged; later changes wait
)

// bulletin is what has been reported, as it is stored.
type bulletin struct {
	V int `json:"v"`
	// Epoch names the baseline, so that the ids after another one are new.
	Epoch string `json:"epoch"`
	// Last is the number of the last event, and Pending the texts of those up to it
	// that are not known to be acknowledged.
	Last    int      `json:"last"`
	Pending []string `json:"pending"`
	// Known is each file as last reported, and Own the version that the agent itself
	// was about to give it. The keys are names as shown.
	Known map[string]content `json:"known"`
	Own   map[string]string  `json:"own"`
}

// news turns differences between the index and the bulletin into events.
type news struct {
	bulletin
	private *os.Root
	failure error         // of the last attempt to store the bulletin
	wake    chan struct{} // for Next
	failed  bool          // the last answer of Next was an error
}

func loadNews(private *os.Root) (*news, error) {
	n := &news{private: private, wake: make(chan struct{}, 1)}
	return n, loadJSON(private, newsFile, &n.bulletin)
}

// amend stores a changed bulletin. No event is offered before it is stored.
func (n *news) amend(change func(*bulletin)) error {
	b := bulletin{V: stateVersion, Epoch: n.Epoch, Last: n.Last, Pending: slices.Clone(n.Pending), Known: map[string]content{}, Own: map[string]string{}}
	maps.Copy(b.Known, n.Known)
	maps.Copy(b.Own, n.Own)
	change(&b)
	if n.failure = storeJSON(n.private, newsFile, b); n.failure == nil {
		n.bulletin = b
	}
	select {
	case n.wake <- struct{}{}:
	default:
	}
	return n.failure
}

// collect raises events for what has changed, and reports whether it has dealt with all of it.
func (n *news) collect(x *index) bool {
	changes := n.changes(x)
	switch {
	case n.Epoch == "":
		return n.amend(func(b *bulletin) { b.Epoch = rand.Text(); b.adopt(changes) }) == nil
	case len(changes) == 0 && n.failure == nil:
		return true
	case len(n.Pending) >= maxPending:
		return false
	}
	return n.amend(func(b *bulletin) { b.announce(x.folder, changes) }) == nil
}

// changes compares the index with the bulletin. What could not be read has not changed.
func (n *news) changes(x *index) []fileChange {
	var changes []fileChange
	present := map[string]bool{}
	for name, e := range x.files {
		key := shown(name)
		present[key] = e.Missed || e.Content.Version != ""
		if e.Content.Version != "" && e.Content.Version != n.Known[key].Version {
			changes = append(changes, fileChange{name: name, was: n.Known[key], is: e.Content})
		}
	}
	closed := slices.Collect(maps.Keys(x.closed))
	for key, was := range n.Known {
		if name := unshown(key); !present[key] && !slices.ContainsFunc(closed, func(dir string) bool { return inside(name, dir) }) {
			changes = append(changes, fileChange{name: name, was: was})
		}
	}
	slices.SortFunc(changes, func(a, b fileChange) int { return strings.Compare(a.name, b.name) })
	return changes
}

// expect marks the version that the agent is about to give a file as its own. It
// first raises any change that someone else made, which that version would hide.
func (n *news) expect(x *index, name, version string) error {
	if n == nil {
		return nil
	}
	x.refresh(name)
	changes := slices.DeleteFunc(n.changes(x), func(c fileChange) bool { return c.name != name })
	return n.amend(func(b *bulletin) {
		if b.Epoch != "" {
			b.announce(x.folder, changes)
		}
		b.Own[shown(name)] = version
	})
}

func (b *bulletin) announce(f folder, changes []fileChange) {
	others := slices.DeleteFunc(slices.Clone(changes), func(c fileChange) bool {
		return c.is.Version != "" && c.is.Version == b.Own[shown(c.name)]
	})
	texts := describe(f, others)
	b.Pending, b.Last = append(b.Pending, texts...), b.Last+len(texts)
	b.adopt(changes)
}

func (b *bulletin) adopt(changes []fileChange) {
	for _, c := range changes {
		key := shown(c.name)
		delete(b.Own, key)
		if b.Known[key] = c.is; c.is.Version == "" {
			delete(b.Known, key)
		}
	}
}

func (n *news) id(number int) string { return fmt.Sprintf("%s-%d", n.Epoch, number) }

// after forgets the events up to cursor, and returns the rest.
func (n *news) after(cursor string) (adapters.Batch, error) {
	if number, ok := strings.CutPrefix(cursor, n.Epoch+"-"); ok {
		switch done, _ := strconv.Atoi(number); {
		case done > n.Last: // the bulletin is from a backup, so its next ids are used up
			if err := n.amend(func(b *bulletin) { b.Epoch = rand.Text() }); err != nil {
				return adapters.Batch{}, err
			}
		case n.Last-done < len(n.Pending):
			// This is stored because the agent forgets its cursor if the folder moves.
			n.Pending = n.Pending[len(n.Pending)-(n.Last-done):]
			_ = n.amend(func(*bulletin) {}) // a failure is reported below
		}
	}
	if n.failure != nil && len(n.Pending) == 0 {
		return adapters.Batch{}, fmt.Errorf("store adapter/%s: %w", newsFile, n.failure)
	}
	batch := adapters.Batch{Cursor: n.id(n.Last)}
	for i, text := range n.Pending {
		batch.Events = append(batch.Events, adapters.Event{ID: n.id(n.Last - len(n.Pending) + i + 1), Text: text})
	}
	return batch, nil
}

// Next returns the changes that others made to the folder. On the very first start it
// takes the folder as it is and returns no event.
func (w *workspace) Next(ctx context.Context, cursor string) (batch adapters.Batch, _ error) {
	n := w.keeper.news
	if n == nil {
		return batch, io.EOF
	}
	for {
		err := w.keeper.do(ctx, func() (err error) {
			batch, err = n.after(cursor)
			return err
		})
		recovered := n.failed && err == nil
		if n.failed = err != nil && ctx.Err() == nil; err != nil || recovered || batch.Cursor != cursor {
			return batch, err
		}
		select {
		case <-n.wake:
		case <-ctx.Done():
			return adapters.Batch{}, ctx.Err()
		}
	}
}
