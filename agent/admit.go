package agent

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// canWait reports whether the turn may wait for a model that is away. An asker is told
// at once, and a reminder is passed on as it stands.
func (t *turn) canWait() bool { return !t.isQuestion() && t.Event.Source != journal.FromReminder }

// unavailableError says why a turn that cannot wait is not put to the model.
type unavailableError struct{ code wire.Code }

func (e *unavailableError) Error() string { return e.code.Cause() }

// callModel makes one model call, as soon as the budget and the breaker allow.
func (t *turn) callModel(complete func(context.Context) (model.Reply, error)) (model.Reply, error) {
	ctx := t.working
	if deadline := t.Event.Deadline; !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	reply, err := t.admitAndCall(ctx, complete)
	if err != nil && t.overdue() {
		err = &unavailableError{wire.NoAnswer}
	}
	return reply, err
}

func (t *turn) admitAndCall(ctx context.Context, complete func(context.Context) (model.Reply, error)) (model.Reply, error) {
	for {
		if t.reload(); t.Forgotten {
			return model.Reply{}, &unavailableError{wire.Forgotten}
		}
		t.typing()
		t.wanted.raise()
		reply, wait, err := t.tryModel(ctx, complete)
		if wait == nil {
			return reply, err
		}
		if err := t.hold(ctx, *wait); err != nil {
			return model.Reply{}, err
		}
	}
}

// tryModel makes the call if it is allowed now, and otherwise says what to wait for.
func (r *runtime) tryModel(ctx context.Context, complete func(context.Context) (model.Reply, error)) (reply model.Reply, wait *pause, err error) {
	select {
	case r.breaker.slots <- struct{}{}:
		defer func() { <-r.breaker.slots }()
	case <-ctx.Done():
		return reply, nil, ctx.Err()
	}
	now := time.Now()
	if r.overBudget(now) {
		midnight := now.UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
		// The hour bounds the effect of a clock that is set, or a machine that sleeps.
		return reply, &pause{delay: min(midnight.Sub(now), time.Hour), problem: wire.Problem{Code: wire.OverBudget}}, nil
	}
	given, wait := r.breaker.enter(now)
	if wait != nil {
		return reply, wait, nil
	}
	err = context.Canceled // if complete panics
	defer func() {
		if problem, open := r.breaker.leave(given, err, ctx.Err() != nil); open {
			r.report.set(slotModel, problem)
		} else {
			r.report.clear(slotModel)
		}
	}()
	reply, err = complete(ctx)
	return reply, nil, err
}

func (r *runtime) overBudget(now time.Time) bool {
	used := journal.View(r.journal, func(s *journal.State) int { return s.TokensOn(now) })
	return r.config.Model != nil && used >= r.config.Limits.TokensPerDay
}

// pause is a wait before the next model call.
type pause struct {
	delay time.Duration
	wake  <-chan struct{}
	// problem is set if the wait may be long.
	problem wire.Problem
}

// hold waits out a pause. If it may be long, the people in the chat are told, once.
func (t *turn) hold(ctx context.Context, wait pause) error {
	code := wait.problem.Code
	if code == "" {
		return await(ctx, wait.wake, wait.delay)
	}
	t.report.changed.raise()
	if !t.canWait() {
		return &unavailableError{code}
	}
	t.quiet()
	episode := time.Now().UTC().Format(time.DateOnly)
	if room := t.Event.Route.Room; room != "" && t.breaker.firstToTell(string(code)+episode+room) {
		notice := t.Event.FollowUp(journal.FromNotice, string(code))
		entry := journal.Entry{Trace: notice.Trace, Text: waitingText(t.config.Name, wait.problem), Change: &journal.Received{Event: notice}}
		if !t.hasSeen(notice.ID) {
			if err := t.commit(entry); err != nil {
				return err
			}
		}
	}
	t.lanes.addHeld(1)
	defer t.lanes.addHeld(-1)
	t.report.activityChanged()
	return await(ctx, wait.wake, wait.delay)
}
