package journal

import (
	"iter"

	"github.com/bulkhead/bulkhead/episodes"
)

// Bookmark is a place in the order in which turns finished. The zero value is the start.
type Bookmark struct {
	// From lies before the first record of each turn that was still open.
	From episodes.Position `json:"from"`
	// Seq is that of the last record dealt with.
	Seq uint64 `json:"seq"`
}

// Finished is a turn as it was at its end, and the bookmark just after it.
type Finished struct {
	*Turn
	Next Bookmark
}

// Finished reads back from the log the turns that ended after a bookmark. A bookmark
// whose day has been removed, or that is of another log, counts from the oldest record.
func (j *Journal) Finished(after Bookmark) iter.Seq2[Finished, error] {
	return func(yield func(Finished, error) bool) {
		if !j.continuesAfter(after.From) {
			after.From = episodes.Position{}
		}
		var closed []*Turn
		state, starts := newState(), map[string]episodes.Position{}
		state.closed = func(turn *Turn) { closed = append(closed, turn) }
		for record, err := range j.log.Read(after.From) {
			var change Change
			if err == nil {
				change, err = Decode(record)
			}
			if err != nil {
				yield(Finished{}, err)
				return
			}
			// A snapshot would bring in turns whose beginning was not read.
			if _, is := change.(*snapshotPart); !is {
				change.apply(state, record)
			}
			for _, event := range state.opened {
				starts[event.ID] = record.Before
			}
			for _, turn := range closed {
				delete(starts, turn.Event.ID)
				next := Bookmark{From: earliest(state, starts, record.After), Seq: record.After.Seq}
				if next.Seq > after.Seq && !yield(Finished{Turn: turn, Next: next}, nil) {
					return
				}
			}
			state.opened, closed = nil, nil
		}
	}
}

// earliest returns where the oldest open turn starts, or else here. A parked turn may
// stay for months, and so holds nothing back.
func earliest(state *State, starts map[string]episodes.Position, here episodes.Position) episodes.Position {
	for id, start := range starts {
		if start.Seq < here.Seq && state.Turns[id] != nil && state.Turns[id].Parked.IsZero() {
			here = start
		}
	}
	return here
}
