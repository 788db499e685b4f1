package agent

import (
	"sync"

	"github.com/bulkhead/bulkhead/internal/journal"
)

// lanes keeps the turns of one lane in order, while all lanes run side by side.
type lanes struct {
	mu      sync.Mutex
	byName  map[string]*lane
	backlog int // turns in all the lanes
	held    int // lanes whose first turn waits for the model or the budget
	closed  bool
}

type lane struct {
	turns int
	last  chan struct{} // the passed channel of its latest turn
}

// place is a turn's position in its lane.
type place struct {
	// ahead is closed once every earlier turn has passed, and is nil for the first.
	ahead <-chan struct{}
	// pass lets the next turn go ahead.
	pass func()
}

// laneOf names the lane of an event. Each event but a chat message has its own,
// except that what code merely passes on keeps the order of its source.
func (r *runtime) laneOf(event journal.Event) string {
	switch {
	case event.Source == journal.FromApproval, event.Source == journal.FromNotice, event.Source == journal.FromReminder:
		return event.ID
	case event.Conversation != "":
		return "conversation " + event.Conversation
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

// enqueue starts the turn of an event, at the end of its lane.
func (r *runtime) enqueue(event journal.Event, recovered bool) {
	name, l := r.laneOf(event), &r.lanes
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.byName == nil {
		l.byName = map[string]*lane{}
	}
	if l.byName[name] == nil {
		l.byName[name] = &lane{}
	}
	own, passed := l.byName[name], make(chan struct{})
	t := &turn{runtime: r, id: event.ID, recovered: recovered, place: place{ahead: own.last, pass: sync.OnceFunc(func() { close(passed) })}}
	own.last = passed
	own.turns++
	l.backlog++
	r.goroutines.Go(func() {
		t.take()
		l.leave(name)
		r.vacancy.raise()
		r.report.activityChanged()
	})
}

// awaitPlace waits for the turns ahead in the lane.
func (t *turn) awaitPlace() error {
	if t.place.ahead != nil {
		if err := await(t.working, t.place.ahead, forever); err != nil {
			return err
		}
		t.place.ahead = nil
	}
	return nil
}

func (l *lanes) leave(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog--
	if l.byName[name].turns--; l.byName[name].turns == 0 {
		delete(l.byName, name)
	}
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
	return l.backlog, len(l.byName) > l.held
}

// close keeps new turns from starting. They are in the log for the next process.
func (l *lanes) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}
