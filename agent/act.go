package agent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

// act settles the open tasks of the latest decision. All its questions are
// published before any answer is waited for.
func (t *turn) act() error {
	if err := t.awaitPlace(); err != nil {
		return err
	}
	tasks := t.Open()
	if tasks[0].Kind == journal.Reply {
		return t.deliver(tasks)
	}
	var asked []journal.Task
	for _, task := range tasks {
		if err := t.working.Err(); err != nil {
			return err
		}
		if task.Kind == journal.Ask && task.Approved {
			// Its wait starts now, however long ago it was decided or approved.
			envelope := *task.Envelope
			envelope.Deadline = t.deadlineFor(task.Topic, time.Now(), time.Time{})
			task.Envelope = &envelope
		}
		if err := t.begin(task); err != nil {
			return err
		}
		if task.Kind == journal.Ask && t.isOpen(task) {
			asked = append(asked, task)
		}
	}
	for _, task := range asked {
		if err := t.gather(task); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) isOpen(task journal.Task) bool {
	for _, open := range t.Open() {
		if open.Key == task.Key {
			return true
		}
	}
	return false
}

func (t *turn) begin(task journal.Task) error {
	tool, exists := t.tools.byName[task.Name]
	switch {
	case task.Kind == journal.Invalid:
		return t.settle(task, task.Problem, &journal.Settled{State: bus.NotDone})
	case t.Forgotten && t.Stage != journal.Final && !task.Attempted:
		return t.settle(task, wire.Forgotten.Cause(), &journal.Settled{State: bus.NotDone})
	case task.Kind == journal.Revise && task.Approved:
		return t.revise(task)
	case task.Kind != journal.Send && (!exists || tool.kind != task.Kind):
		return t.reject(task, errors.New("the fleet file no longer offers this"))
	case task.Surface != "" && task.Surface != t.surfaceID():
		changed := errors.New("the pin or the adapter's settings have changed since it was approved")
		if task.Attempted {
			return t.leaveUncertain(task, changed)
		}
		return t.reject(task, changed)
	case t.needsApproval(task):
		return t.queue(task)
	case task.Kind == journal.Operate && tool.Changes:
		return t.change(task, tool)
	case task.Kind == journal.Operate:
		return t.look(task)
	case task.Kind == journal.Remind:
		return t.remind(task)
	default:
		return t.publish(task)
	}
}

// settle ends a task with its result.
func (t *turn) settle(task journal.Task, result string, settled *journal.Settled) error {
	settled.TaskID = t.idOf(task)
	return t.record(result, settled)
}

func (t *turn) idOf(task journal.Task) journal.TaskID {
	return journal.TaskID{Turn: t.id, Key: task.Key}
}

// reject settles a change that was not made.
func (t *turn) reject(task journal.Task, cause error) error {
	receipt := t.receipt(task, bus.NotDone)
	receipt.Detail = t.detail(cause.Error())
	return t.settle(task, "Not done: "+cause.Error(), &journal.Settled{State: bus.NotDone, Receipts: []bus.Receipt{receipt}, Senders: t.pinSender()})
}

func callOf(task journal.Task, repeat bool) adapters.Call {
	return adapters.Call{Operation: task.Name, Args: task.Args, Key: task.Key, Repeat: repeat, Observed: task.Observed}
}

// look performs an operation that changes nothing, and so can simply be tried again.
func (t *turn) look(task journal.Task) error {
	if err := t.beforeCall(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.working, callTimeout)
	defer cancel()
	for retry := t.patience(task); ; {
		result, err := t.adapter.Perform(ctx, callOf(task, false))
		if err == nil {
			return t.settle(task, result.Text, &journal.Settled{State: bus.Done, Senders: t.pinSender(), Observed: result.Observed})
		}
		if retry.wait(err) {
			continue
		}
		if t.working.Err() != nil {
			return t.working.Err()
		}
		settled := &journal.Settled{State: bus.NotDone, Senders: t.pinSender()}
		if sourceFailed(task, err) {
			t.report.warn(t.problem(wire.PinFailing, err))
			receipt := t.receipt(task, bus.NotDone)
			receipt.Reason = string(wire.PinFailing)
			settled.Receipts = []bus.Receipt{receipt}
		}
		return t.settle(task, "Failed: "+err.Error(), settled)
	}
}

// sourceFailed tells a source that is down from a call that asked for the wrong thing.
func sourceFailed(task journal.Task, err error) bool {
	outcome, _ := adapters.OutcomeOf(err)
	failed, reached := errors.AsType[*pinned.Error](err)
	switch {
	case outcome != adapters.Rejected:
		return true
	case !reached:
		return len(task.Args) == 0
	}
	return len(task.Args) == 0 || failed.Status == http.StatusUnauthorized || failed.Status == http.StatusForbidden
}

// change performs an operation that has an effect.
func (t *turn) change(task journal.Task, tool tool) error {
	var result adapters.Result
	state, cause, err := t.attempt(task, tool.Repeatable, func(ctx context.Context, repeat bool) (err error) {
		result, err = t.adapter.Perform(ctx, callOf(task, repeat))
		return err
	})
	switch {
	case err != nil:
		return err
	case state == bus.NotDone:
		return t.reject(task, cause)
	case state == bus.Uncertain:
		return t.leaveUncertain(task, cause)
	}
	receipt := t.receipt(task, bus.Done)
	receipt.Detail = t.detail(result.Receipt)
	if task.Approved {
		receipt.ID = journal.Short(task.Hash())
	}
	return t.settle(task, cmp.Or(result.Text, "Done."), &journal.Settled{
		State: bus.Done, Receipts: []bus.Receipt{receipt}, Senders: t.pinSender(), Observed: result.Observed,
	})
}

func (t *turn) leaveUncertain(task journal.Task, cause error) error {
	t.report.warn(t.problem(wire.Uncertain, cause))
	defer t.report.changed.raise()
	receipt := t.receipt(task, bus.Uncertain)
	receipt.ID = journal.Short(task.Key)
	result := "It is not known whether this took effect, so do not repeat it. The operator will look. " + cause.Error()
	return t.settle(task, result, &journal.Settled{State: bus.Uncertain, Receipts: []bus.Receipt{receipt}})
}

// callTimeout bounds one call to an adapter that keeps no time limit of its own.
const callTimeout = 10 * time.Minute
