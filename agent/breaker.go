package agent

import (
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// maxModelCalls is how many model calls one agent has in flight.
	maxModelCalls = 4
	// openAfter is how many failures in a row open the breaker.
	openAfter = 3
	// maxRetryAfter bounds the delay that a server can ask for.
	maxRetryAfter = time.Hour
)

// modelDelays are the pauses after the first failure in a row, the second, and so on.
var modelDelays = []time.Duration{
	500 * time.Millisecond, time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second, 40 * time.Second, time.Minute,
}

// breaker spaces out the calls to a failing model. Callers wait instead of failing,
// one of them probes, and a Retry-After holds for all of them.
type breaker struct {
	slots chan struct{}

	mu       sync.Mutex
	failures int // in a row
	until    time.Time
	probing  bool
	problem  wire.Problem // set while the breaker is open
	told     map[string]bool
	changed  signal
}

// ticket is a permission to call: the count of failures when it was given.
type ticket int

func (b *breaker) enter(now time.Time) (ticket, *pause) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.probing:
		return 0, &pause{delay: forever, wake: b.changed.next(), problem: b.problem}
	case now.Before(b.until):
		return 0, &pause{delay: b.until.Sub(now), wake: b.changed.next(), problem: b.problem}
	}
	b.probing = b.failures > 0
	return ticket(b.failures), nil
}

// leave takes the result of a call, and returns the problem if the breaker is open.
func (b *breaker) leave(given ticket, err error, abandoned bool) (problem wire.Problem, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.changed.raise()
	if given > 0 {
		b.probing = false
	}
	switch {
	case abandoned:
	case err == nil || !blame(err).opensBreaker():
		// A call from before the trouble began does not cancel a Retry-After.
		if int(given) == b.failures {
			b.failures, b.problem, b.told = 0, wire.Problem{}, nil
		}
	default:
		// Calls that were in flight together count as one failure.
		if int(given) == b.failures {
			b.failures++
		}
		_, asked := adapters.OutcomeOf(err)
		delay := max(min(asked, maxRetryAfter), modelDelays[min(max(b.failures, 1), len(modelDelays))-1])
		if until := time.Now().Add(delay); until.After(b.until) {
			b.until = until
		}
		if b.failures >= openAfter || delay > time.Minute {
			b.problem = problemOf(wire.ModelFailing, err)
		}
	}
	return b.problem, b.problem.Code != ""
}

// firstToTell reports whether nobody has been given this notice since the model
// last answered.
func (b *breaker) firstToTell(notice string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.told[notice] {
		return false
	}
	if b.told == nil {
		b.told = map[string]bool{}
	}
	b.told[notice] = true
	return true
}
