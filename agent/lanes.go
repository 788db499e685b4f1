package agent

import (
	"sync"

	"github.com/bulkhead/bulkhead/internal/journal"
)

// lanes runs turns side by side, and those of one lane in order.
type lanes struct {
	mu      sync.Mutex
	queues  map[string][]queued
	backlog int // turns in all the queues
	held    int // lanes whose first turn waits for the model or the budget
	closed  bool
}

type queued struct {
	id        string
	recovered bool // it was open when this process started
}

// laneOf names the lane of an event. Each event from outside a chat has its own,
// except that what code merely passes on keeps the order of its source.
func (r *runtime) laneOf(event journal.Event) string {
	switch {
	case event.Conversation != "":
		return "conversation " + event.Conversation
	case event.Source == journal.FromApproval || event.Source == journal.FromNotice:
		return event.ID
	case r.config.Model == nil || event.Notice:
		return "from " + event.From
	default:
		return event.ID
	}
}

func (r *runtime) resumeTurns() {
	events := journal.View(r.journal, func(s *journal.State) (open []journal.Event) {
		for _, turn := range s.InOrder() {
			if turn.Parked.IsZero() {
				open = append(open, turn.Event)
			}
		}
		return open
	})
	for _, event := range events {
		r.enqueue(event, true)
	}
}

func (r *runtime) enqueue(event journal.Event, recovered bool) {
	lane, l := r.laneOf(event), &r.lanes
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.queues == nil {
		l.queues = map[string][]queued{}
	}
	l.queues[lane] = append(l.queues[lane], queued{id: event.ID, recovered: recovered})
	l.backlog++
	if len(l.queues[lane]) == 1 {
		first := l.queues[lane][0]
		r.goroutines.Go(func() { r.drain(lane, first) })
	}
}

func (r *runtime) drain(lane string, next queued) {
	for more := true; more && r.working.Err() == nil; {
		r.takeTurn(next)
		next, more = r.lanes.advance(lane)
		r.vacancy.raise()
		r.report.activityChanged()
	}
}

// advance drops a lane's first turn and returns the next.
func (l *lanes) advance(lane string) (next queued, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog--
	rest := l.queues[lane][1:]
	if len(rest) == 0 {
		delete(l.queues, lane)
		return queued{}, false
	}
	l.queues[lane] = rest
	return rest[0], true
}

func (l *lanes) addHeld(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held += change
}

// load returns the number of unfinished turns, and whether any can make progress.
func (l *lanes) load() (backlog int, busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.backlog, len(l.queues) > l.held
}

// close keeps new turns from starting. They are in the log for the next process.
func (l *lanes) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}
