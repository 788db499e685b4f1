package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxApprovals is how many of one agent's actions may wait for a person.
const maxApprovals = 100

// needsApproval goes by the fleet file as it is now, not as it was at the decision.
func (t *turn) needsApproval(task journal.Task) bool {
	if task.Approved || task.Attempted {
		return false
	}
	tool := t.tools.byName[task.Name]
	switch task.Kind {
	case journal.Operate:
		return tool.Changes && !slices.Contains(t.config.Unattended, task.Name)
	case journal.Ask:
		return tool.topic.Approve
	case journal.Send:
		return task.Text() != "" && t.gated()
	default:
		return false
	}
}

// queue leaves a task for a person to decide. The turn goes on.
func (t *turn) queue(task journal.Task) error {
	if checker, can := t.adapter.(adapters.Checker); can && task.Kind == journal.Operate {
		if err := checker.Check(callOf(task, false)); err != nil {
			return t.reject(task, err)
		}
	}
	unlock, err := t.verdicts.lock(t.working, "")
	if err != nil {
		return err
	}
	defer unlock()
	receipt := t.receipt(task, bus.Pending)
	if journal.View(t.journal, func(s *journal.State) int { return len(s.Approvals) }) >= maxApprovals {
		t.report.warnOnce(wire.Problem{Code: wire.ApprovalsFull})
		receipt.State, receipt.Reason = bus.NotDone, string(wire.ApprovalsFull)
		return t.settle(task, "Not done: "+wire.ApprovalsFull.Cause(), &journal.Settled{State: bus.NotDone, Receipts: []bus.Receipt{receipt}})
	}
	defer t.report.changed.raise()
	defer t.agenda.raise()
	receipt.ID = journal.Short(task.Hash())
	result := fmt.Sprintf("Pending: this waits for a person's approval, with the id %s. It has not been done. Do not call it again; the outcome will be announced.", receipt.ID)
	return t.settle(task, result, &journal.Settled{
		State: bus.Pending, Receipts: []bus.Receipt{receipt}, Expires: time.Now().Add(t.config.Limits.ApprovalWait).UTC(),
	})
}

func (r *runtime) pending() []journal.Held {
	return journal.View(r.journal, func(s *journal.State) []journal.Held { return journal.Oldest(s.Approvals) })
}

func (r *runtime) approvals(context.Context, wire.None) ([]wire.Approval, error) {
	approvals := []wire.Approval{}
	for _, held := range r.pending() {
		if !time.Now().Before(held.Expires) {
			continue
		}
		hash, args := held.Action.Hash(), maps.Clone(held.Action.Args)
		if asker := held.Event.Route.Asker; held.Action.Kind == journal.Send && asker != "" {
			args["to"] = asker
		}
		approvals = append(approvals, wire.Approval{
			ID: journal.Short(hash), Hash: hash, Operation: held.Action.Name, Args: args, Diff: r.diff(held.Action),
			Senders: held.Event.Senders, Trace: held.Event.Trace, At: held.At, Expires: held.Expires,
		})
	}
	return approvals, nil
}

func (r *runtime) decide(ctx context.Context, decision wire.Decision) (wire.None, error) {
	unlock, err := r.verdicts.lock(ctx, "")
	if err != nil {
		return wire.None{}, err
	}
	defer unlock()
	pending, now := r.pending(), time.Now()
	at := slices.IndexFunc(pending, func(held journal.Held) bool { return held.Action.Hash() == decision.Hash })
	if at < 0 || !now.Before(pending[at].Expires) {
		return wire.None{}, errors.New("that action is not waiting: it was decided already, or has expired; see `supervisor approvals`")
	}
	held := pending[at]
	judged := &journal.Judged{Hash: decision.Hash, UID: &decision.UID}
	if !decision.Approve {
		judged.Refusal = r.refusal(held, bus.Denied)
	} else if held.Action.Kind == journal.Operate {
		judged.Surface = r.surfaceID()
	}
	defer r.report.changed.raise()
	return wire.None{}, r.commitOnce(journal.Entry{Trace: held.Event.Trace, Change: judged})
}

// surfaceID changes with whatever decides where an operation goes.
func (r *runtime) surfaceID() string { return journal.Derive(r.config.Pin, r.config.Adapter) }

func (r *runtime) refusal(held journal.Held, state bus.State) *bus.Receipt {
	receipt := receiptFor(r.config.Name, held.Action, state)
	receipt.ID = journal.Short(held.Action.Hash())
	return &receipt
}

// expireApprovals refuses what nobody decided in time, and returns when the next expires.
func (r *runtime) expireApprovals(now time.Time) (next time.Time, err error) {
	unlock, err := r.verdicts.lock(r.working, "")
	if err != nil {
		return next, err
	}
	defer unlock()
	for _, held := range r.pending() {
		if now.Before(held.Expires) {
			next = sooner(next, held.Expires)
			continue
		}
		judged := &journal.Judged{Hash: held.Action.Hash(), Refusal: r.refusal(held, bus.Expired)}
		if err := r.commit(journal.Entry{Trace: held.Event.Trace, Change: judged}); err != nil {
			return next, err
		}
		r.report.changed.raise()
	}
	return next, nil
}
