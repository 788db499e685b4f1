package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	maxCursor  = 64 << 10
	largeEvent = 100 << 10
	// knock is the pause between events sent to an adapter that may not be listening.
	knock = 250 * time.Millisecond
)

// sighting is the arrival of an awaited event.
type sighting struct {
	event         adapters.Event
	before, after string           // the cursors around its batch
	passed        []adapters.Event // every event on the way, itself included
}

// follow calls Next, as the runtime does, until an event holds marker.
func (r *rig) follow(ctx context.Context, cursor, marker string) (sighting, error) {
	source, _ := r.adapter.(adapters.Source) // newRig has checked
	var seen sighting
	var failure error
	for ; ctx.Err() == nil; time.Sleep(pause) {
		batch, err := source.Next(ctx, cursor)
		if errors.Is(err, io.EOF) {
			return seen, errors.New("the events ended early, with io.EOF")
		} else if err != nil {
			failure = err
			continue
		}
		if err := r.validate(batch); err != nil {
			return seen, err
		}
		seen.passed = append(seen.passed, batch.Events...)
		if at := slices.IndexFunc(batch.Events, holds(marker)); at >= 0 {
			seen.event, seen.before, seen.after = batch.Events[at], cursor, batch.Cursor
			return seen, nil
		}
		cursor = batch.Cursor
	}
	return seen, errors.Join(errors.New("the event never came"), failure)
}

func holds(marker string) func(adapters.Event) bool {
	return func(event adapters.Event) bool { return strings.Contains(event.Text, marker) }
}

func (r *rig) validate(batch adapters.Batch) error {
	if len(batch.Cursor) > maxCursor || !utf8.ValidString(batch.Cursor) {
		return fmt.Errorf("a cursor of %d bytes is not UTF-8, or passes the limit of %d", len(batch.Cursor), maxCursor)
	}
	for _, event := range batch.Events {
		if event.ID == "" || r.isChat() && (event.Sender == "" || event.Room == "" || event.Conversation == "") {
			return errors.New("an event needs an ID and, from a chat, a Sender, Room and Conversation")
		}
	}
	return nil
}

// await follows the source from cursor. Meanwhile it calls act, if there is one,
// which is told when following has ended.
func (r *rig) await(cursor, marker string, act func(ended <-chan struct{})) (sighting, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), r.patience)
	defer cancel()
	result := make(chan sighting, 1)
	wait := r.inBackground("Next", func() error {
		defer cancel()
		seen, err := r.follow(ctx, cursor, marker)
		result <- seen
		return err
	})
	if act != nil {
		act(ctx.Done())
	}
	<-ctx.Done()
	if err := wait(); err != nil {
		return sighting{}, err
	}
	return <-result, nil
}

// emit causes one event and awaits it.
func (r *rig) emit(cursor string) (marker string, seen sighting, err error) {
	marker = newMarker()
	seen, err = r.await(cursor, marker, func(<-chan struct{}) { r.Emit(marker) })
	return marker, seen, err
}

// warmUp causes events until one arrives, since a source may ignore what happens
// before its baseline or connection, and returns the cursor after it.
func (r *rig) warmUp(cursor string) (string, error) {
	marker := newMarker()
	seen, err := r.await(cursor, marker, func(ended <-chan struct{}) {
		for n := 0; ; n++ {
			r.Emit(fmt.Sprint(marker, n))
			select {
			case <-ended:
				return
			case <-time.After(knock):
			}
		}
	})
	return seen.after, err
}

func (r *rig) checkResume() error {
	cursor, err := r.warmUp("")
	if err != nil {
		return err
	}
	var stored []adapters.Event
	for round := range 3 {
		marker, seen, err := r.emit(cursor)
		if err != nil {
			return err
		}
		for _, old := range stored {
			if slices.ContainsFunc(seen.passed, func(e adapters.Event) bool { return e.ID == old.ID || e.Text == old.Text }) {
				return fmt.Errorf("event %q came again after its cursor, or shares its ID with another", old.ID)
			}
		}
		if err := r.offersAgain(marker, seen, round > 0 && !r.NoHistory); err != nil {
			return err
		}
		stored, cursor = append(stored, seen.event), seen.after
	}
	if r.NoHistory {
		return nil
	}
	return r.catchesUp(cursor)
}

// offersAgain plays a runtime that failed to store a batch.
func (r *rig) offersAgain(marker string, seen sighting, crashed bool) error {
	if crashed {
		if err := r.restart(); err != nil {
			return err
		}
	}
	again, err := r.await(seen.before, marker, nil)
	if err != nil {
		return fmt.Errorf("an event must be offered until its cursor comes back (restarted: %t): %w", crashed, err)
	}
	if again.event.ID != seen.event.ID {
		return fmt.Errorf("one event was offered with two IDs, %q and %q", seen.event.ID, again.event.ID)
	}
	return nil
}

func (r *rig) catchesUp(cursor string) error {
	r.stop()
	marker := newMarker()
	r.Emit(marker)
	if err := r.start(); err != nil {
		return err
	}
	if _, err := r.await(cursor, marker, nil); err != nil {
		return fmt.Errorf("what happens while the adapter is stopped must be caught up: %w", err)
	}
	return nil
}

func (r *rig) checkOwnChanges() error {
	cursor, err := r.warmUp("")
	if err != nil {
		return err
	}
	own := newMarker()
	if err := r.apply(effect{text: own, key: newKey()}, 1); err != nil {
		return err
	}
	_, seen, err := r.emit(cursor)
	if err == nil && slices.ContainsFunc(seen.passed, holds(own)) {
		return errors.New("the adapter's own change raised an event, so an agent could answer itself for ever")
	}
	return err
}

func (r *rig) checkLargeEvent() error {
	cursor, err := r.warmUp("")
	if err != nil {
		return err
	}
	r.Emit(newMarker() + strings.Repeat(" größer", largeEvent/len(" größer")))
	if _, err := r.warmUp(cursor); err != nil {
		return fmt.Errorf("a large event may be cut or dropped, but must not hold up the next: %w", err)
	}
	return nil
}
