package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	// pollEvery is the least time between two polls of one room.
	pollEvery = 2 * time.Second
	// restAfterRefusal is how long a room that the service refused is left out.
	restAfterRefusal = time.Minute
)

// Round takes turns among rooms that must be polled one by one. A room that is refused,
// say because the bot was removed from it, does not hold up the others.
type Round struct{ due map[string]time.Time }

// Poll waits for the room that is due first and calls read for it.
func (r *Round) Poll(ctx context.Context, rooms []string, read func(room string) (Page, error)) (Page, error) {
	if len(rooms) == 0 {
		return Page{}, Sleep(ctx, pollEvery)
	}
	if r.due == nil {
		r.due = map[string]time.Time{}
	}
	room := slices.MinFunc(rooms, func(a, b string) int { return r.due[a].Compare(r.due[b]) })
	if err := Sleep(ctx, time.Until(r.due[room])); err != nil {
		return Page{}, err
	}
	page, err := read(room)
	r.due[room] = time.Now().Add(pollEvery)
	if outcome, _ := adapters.OutcomeOf(err); outcome == adapters.Rejected {
		r.due[room] = time.Now().Add(restAfterRefusal)
	}
	return page, err
}

// Marks holds the id of the last message read in each room.
type Marks map[string]string

// For returns marks for exactly these rooms, with start for any that had none. Giving
// each room its mark before it is first read lets all catch up after an early stop.
func (m Marks) For(rooms []string, start string) Marks {
	marks := Marks{}
	for _, room := range rooms {
		marks[room] = start
		if mark, known := m[room]; known {
			marks[room] = mark
		}
	}
	return marks
}

// CompareIDs orders ids that grow with time and are written in digits.
func CompareIDs(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
