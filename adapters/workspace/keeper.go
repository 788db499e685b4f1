package workspace

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	indexDelay = 50 * time.Millisecond  // lets one save's events arrive together
	newsQuiet  = 500 * time.Millisecond // lets an editor remove a file and put it back
	newsDelay  = 2 * time.Second        // the longest that a busy folder holds news up
	saveDelay  = 30 * time.Second
	// A network file system sends no events, so the folder is also looked over.
	scanEvery      = 5 * time.Minute
	blindScanEvery = 5 * time.Second
)

// keeper is the one goroutine that owns the index and the news. Searches and changes
// run on it, in turn.
type keeper struct {
	private *os.Root
	index   *index
	watch   watch
	news    *news // nil unless the fleet file asks for news

	jobs    chan func()
	stopped chan struct{}

	// When each chore is due; nil if it is not.
	indexAt, quietAt, newsAt, saveAt, scanAt <-chan time.Time
	// The revisions of the index for which chores were last set, and last saved.
	planned, saved int
}

func newKeeper(surface adapters.Surface) *keeper {
	f := folder{surface.Folder}
	k := &keeper{private: surface.Private, index: newIndex(f), jobs: make(chan func()), stopped: make(chan struct{})}
	k.watch = watch{folder: f, path: surface.FolderPath, dirty: map[string]bool{}, lost: true}
	k.index.entering = k.watch.add
	return k
}

// do runs job on the keeper, with the index up to date. A job that starts, finishes.
func (k *keeper) do(ctx context.Context, job func() error) error {
	done := make(chan error, 1)
	select {
	case k.jobs <- func() { done <- job() }:
		return <-done
	case <-ctx.Done():
		return adapters.Retry(ctx.Err(), 0)
	case <-k.stopped:
		return adapters.Retry(errors.New("the workspace has stopped"), 0)
	}
}

func (k *keeper) run(ctx context.Context) {
	defer close(k.stopped)
	defer k.watch.stop()
	_ = k.index.restore(k.private) // without it, the scan reads every file
	if k.catchUp(ctx); ctx.Err() != nil {
		return
	}
	k.report()
	k.save()
	for ctx.Err() == nil {
		k.step(ctx)
		k.plan()
	}
}

func (k *keeper) step(ctx context.Context) {
	select {
	case <-ctx.Done():
	case event := <-k.watch.events:
		if k.watch.note(event) {
			soon(&k.indexAt, indexDelay)
		}
	case <-k.watch.errors:
		k.watch.lost = true
		soon(&k.indexAt, indexDelay)
	case job := <-k.jobs:
		k.catchUp(ctx)
		job()
	case <-k.indexAt:
		k.catchUp(ctx)
	case <-k.scanAt:
		k.scan(ctx)
	case <-k.quietAt:
		k.report()
	case <-k.newsAt:
		k.report()
	case <-k.saveAt:
		k.save()
	}
}

// soon sets a chore that is not already due.
func soon(at *<-chan time.Time, delay time.Duration) {
	if *at == nil {
		*at = time.After(delay)
	}
}

// plan sets the chores that follow a change to the index.
func (k *keeper) plan() {
	if k.planned == k.index.revision {
		return
	}
	k.planned = k.index.revision
	soon(&k.saveAt, saveDelay)
	soon(&k.newsAt, newsDelay)
	k.quietAt = time.After(newsQuiet)
}

// catchUp indexes what the watch has reported.
func (k *keeper) catchUp(ctx context.Context) {
	k.indexAt = nil
	for name := range k.watch.dirty {
		k.index.refresh(name)
	}
	clear(k.watch.dirty)
	if k.index.worn() {
		k.index.clear()
		k.watch.lost = true
	}
	if k.watch.lost {
		k.watch.restart()
		k.scan(ctx)
	}
}

func (k *keeper) scan(ctx context.Context) {
	k.index.scan(ctx)
	journal{k.private}.prune(time.Now())
	if k.scanAt = time.After(scanEvery); k.watch.blind {
		k.scanAt = time.After(blindScanEvery)
	}
}

func (k *keeper) report() {
	k.quietAt, k.newsAt = nil, nil
	if k.news != nil && !k.news.collect(k.index) {
		k.newsAt = time.After(newsDelay)
	}
}

// save keeps the index for the next start. If it fails, that start is only slower.
func (k *keeper) save() {
	k.saveAt = nil
	if k.saved != k.index.revision && k.index.save(k.private) == nil {
		k.saved = k.index.revision
	}
}
