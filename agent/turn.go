package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// maxRecoveries is how often the process may die under a turn that makes no progress.
	maxRecoveries = 5
	// typingDelay spares the service a call when the reply comes at once.
	typingDelay = 200 * time.Millisecond
)

// errSetAside ends the work on a turn that was parked or given up.
var errSetAside = errors.New("the turn was set aside")

// turn is the work on one event. All that it knows is in the journal, so a turn
// that was interrupted carries on by the same path as a new one.
type turn struct {
	*runtime
	*journal.Turn // as of this turn's latest record; nil once it is over

	id         string
	place      place
	recovered  bool
	announced  string // the key of a task whose first attempt is logged and not yet made
	stopTyping func()
}

func (t *turn) take() {
	defer t.quiet()
	// A relay's decisions depend on nothing earlier, so they need not wait, and can share
	// a sync. Only its effects keep their order.
	if t.model != nil && t.awaitPlace() != nil {
		return
	}
	t.reload()
	for t.Turn != nil && t.Parked.IsZero() && t.working.Err() == nil {
		if err := t.guarded(t.advance); err != nil && !errors.Is(err, errSetAside) && t.working.Err() == nil {
			_ = t.giveUp(wire.Crashing, err)
		}
	}
	if t.awaitPlace() == nil {
		t.place.pass()
	}
}

// guarded turns a panic in an adapter into an error, so that one event cannot keep
// the agent from starting.
func (t *turn) guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// advance takes the turn as far as its next decision.
func (t *turn) advance() error {
	switch {
	case len(t.Open()) > 0:
		return t.act()
	case t.Forgotten:
		return t.refuse(wire.Forgotten)
	case t.Event.Refused != "":
		return t.refuse(wire.Code(t.Event.Refused))
	case t.Stage == journal.Closing:
		return t.conclude("", &journal.Decided{})
	case t.Event.Notice:
		return t.conclude(t.noticeText(), &journal.Decided{})
	case t.overdue():
		return t.fail(wire.NoAnswer, &journal.Decided{})
	case t.model == nil && (t.isQuestion() || t.Event.Source == journal.FromChat && t.Event.Route.Room != ""):
		return t.fail(wire.NoModel, &journal.Decided{})
	case t.model == nil:
		return t.conclude(t.Text, &journal.Decided{})
	default:
		return t.think()
	}
}

// isQuestion reports whether another agent is owed this turn's one answer.
func (t *turn) isQuestion() bool { return t.Event.Route.Asker != "" && !t.Event.Notice }

// overdue reports whether the asker has stopped waiting, and has said so in its turn.
func (t *turn) overdue() bool {
	return !t.Event.Deadline.IsZero() && !time.Now().Before(t.Event.Deadline)
}

// record commits one change to this turn.
func (t *turn) record(text string, change journal.Change, more ...journal.Entry) error {
	entries := append([]journal.Entry{{Trace: t.Event.Trace, Text: loggable(text), Change: change}}, more...)
	if err := t.commit(entries...); err != nil {
		return err
	}
	t.reload()
	return nil
}

// reload takes in what others have logged about the turn: answers, or a forgetting.
func (t *turn) reload() { t.Turn = t.journal.Turn(t.id) }

// beforeCall precedes each call to the model or the adapter. After a restart it
// notes that this turn is about to try again, or gives up if that has often been fatal.
func (t *turn) beforeCall() error {
	if !t.recovered {
		return nil
	}
	t.recovered = false
	if t.Recoveries >= maxRecoveries {
		return t.giveUp(wire.Crashing, errors.New(wire.Crashing.Cause()))
	}
	return t.record("", &journal.Recovered{Turn: t.id})
}

// giveUp ends a turn that keeps failing. One that cannot wait ends as failed; any other is
// parked for the operator, and whoever waits for it is told.
func (t *turn) giveUp(reason wire.Code, cause error) error {
	t.report.warn(t.problem(reason, cause))
	if !t.canWait() && t.Stage != journal.Final {
		return errors.Join(t.abandon(reason, cause), errSetAside)
	}
	var notices []journal.Entry
	// If it is the delivery that fails, a notice would fail likewise.
	if t.Stage != journal.Final {
		notice := t.Event.FollowUp(journal.FromNotice, fmt.Sprint("parked ", t.Seq))
		notice.Receipts = []bus.Receipt{{Agent: t.config.Name, State: bus.NotDone, Reason: string(reason), ID: journal.Short(t.id)}}
		notices = append(notices, journal.Entry{Trace: notice.Trace, Change: &journal.Received{Event: notice}})
	}
	err := t.record(cause.Error(), &journal.Parked{Turn: t.id, Reason: reason}, notices...)
	t.report.changed.raise()
	return errors.Join(err, errSetAside)
}

// abandon settles whatever is open, and ends the turn as failed.
func (t *turn) abandon(reason wire.Code, cause error) (err error) {
	for _, task := range t.Open() {
		if task.Attempted {
			err = t.leaveUncertain(task, cause)
		} else {
			err = t.settle(task, cause.Error(), &journal.Settled{State: bus.NotDone})
		}
		if err != nil {
			return err
		}
	}
	return t.fail(reason, &journal.Decided{})
}

func (t *turn) problem(code wire.Code, cause error) wire.Problem {
	problem := problemOf(code, cause)
	problem.Trace = t.Event.Trace
	return problem
}

// typing shows a person that their message is being worked on, until quiet.
func (t *turn) typing() {
	replier, is := t.adapter.(adapters.Replier)
	if !is || t.stopTyping != nil || t.Event.Source != journal.FromChat {
		return
	}
	ctx, cancel := context.WithCancel(t.working)
	route := t.Event.Route
	event := adapters.Event{ID: t.Event.Origin, Sender: route.User, Room: route.Room, Direct: route.Direct, ReplyTo: route.ReplyTo}
	show := time.AfterFunc(typingDelay, func() { replier.Working(ctx, event) })
	t.stopTyping = func() { show.Stop(); cancel() }
}

func (t *turn) quiet() {
	if t.stopTyping != nil {
		t.stopTyping()
		t.stopTyping = nil
	}
}
