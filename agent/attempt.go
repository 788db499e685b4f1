package agent

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var errInterrupted = errors.New("the agent stopped during the attempt")

// attempt brings about one effect, at most once. Each try is logged first. It
// returns Done, NotDone or Uncertain with the cause, and fails only if the turn
// cannot go on.
func (t *turn) attempt(task journal.Task, repeatable bool, try func(ctx context.Context, repeat bool) error) (state bus.State, cause, err error) {
	announced := t.announced == task.Key
	t.announced = ""
	maybeDone := task.Attempted && !announced
	if maybeDone && !repeatable {
		return bus.Uncertain, errInterrupted, nil
	}
	if err := t.beforeCall(); err != nil {
		return "", nil, err
	}
	failing := slotSend + slot(task.Key)
	defer t.report.clear(failing)
	for retry := t.patience(task); announced || t.working.Err() == nil; announced = false {
		if t.reload(); t.Forgotten && !maybeDone && task.Kind != journal.Reply {
			return bus.NotDone, errors.New(wire.Forgotten.Cause()), nil
		}
		if !announced {
			if err := t.record("", &journal.Attempted{TaskID: t.idOf(task)}); err != nil {
				return "", nil, err
			}
		}
		ctx, cancel := context.WithTimeout(t.acting, callTimeout)
		cause = try(ctx, maybeDone)
		cancel()
		if cause == nil {
			return bus.Done, nil, nil
		}
		outcome, _ := adapters.OutcomeOf(cause)
		if maybeDone = maybeDone || outcome == adapters.Unknown; !maybeDone {
			if err := t.record(cause.Error(), &journal.Deferred{TaskID: t.idOf(task)}); err != nil {
				return "", nil, err
			}
		}
		if (task.Kind == journal.Reply || task.Approved) && outcome != adapters.Rejected && retry.tries > 1 {
			t.report.set(failing, problemOf(wire.PinFailing, cause))
		}
		if (!maybeDone || repeatable) && retry.wait(cause) || t.working.Err() != nil {
			continue
		}
		if maybeDone {
			return bus.Uncertain, cause, nil
		}
		return bus.NotDone, cause, nil
	}
	return "", nil, t.working.Err()
}

// patience spaces out the tries at one task.
type patience struct {
	ctx      context.Context
	delays   *backoff.ExponentialBackOff
	until    time.Time
	tries    int
	maxTries int
}

// patience is short where a model and a person are waiting for the result, and long
// for what has been decided for good.
func (t *turn) patience(task journal.Task) *patience {
	p := &patience{ctx: t.working, delays: delays(500*time.Millisecond, 2*time.Minute), maxTries: 1000}
	switch now := time.Now(); {
	case task.Kind != journal.Operate:
		p.until = now.Add(24 * time.Hour)
	case task.Approved:
		p.until = now.Add(time.Hour)
	default:
		p.until, p.maxTries = now.Add(2*time.Minute), 4
		if deadline := t.Event.Deadline; !deadline.IsZero() && deadline.Before(p.until) {
			p.until = deadline
		}
	}
	return p
}

// wait sleeps until the next try, and reports whether there is to be one.
func (p *patience) wait(cause error) bool {
	outcome, asked := adapters.OutcomeOf(cause)
	delay := max(asked, p.delays.NextBackOff())
	p.tries++
	if outcome == adapters.Rejected || p.tries >= p.maxTries || time.Until(p.until) < delay {
		return false
	}
	return sleep(p.ctx, delay) == nil
}
