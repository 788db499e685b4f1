package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// maxEffects is how many of the changes that cannot be undone are listed: the latest.
	maxEffects = 1000
	// unreadFor is longer than the bus keeps a message.
	unreadFor = 31 * 24 * time.Hour
)

// forget takes back what derives from a sender in this agent. The request is logged
// first, so a start after a crash finishes it.
func (r *runtime) forget(ctx context.Context, request wire.Forgetting) (wire.Forgot, error) {
	if request.Sender == "" {
		return wire.Forgot{}, errors.New("no sender was given")
	}
	unlock, err := r.verdicts.lock(ctx, "")
	if err != nil {
		return wire.Forgot{}, err
	}
	defer unlock()
	forgot := &journal.Forgot{
		Sender: request.Sender, Traces: slices.Sorted(slices.Values(request.Traces)),
		Deep: request.Deep, Through: r.journal.Log().Head().Seq, UID: request.UID,
	}
	result, err := r.survey(forgot)
	if err != nil || request.DryRun {
		return result, err
	}
	defer r.report.changed.raise()
	if err := r.commitOnce(journal.Entry{Change: forgot}); err != nil {
		return wire.Forgot{}, err
	}
	if err := r.finishForgetting(); err != nil {
		result.Unfinished = err.Error()
	}
	return result, nil
}

func ofKnowledge(forgot *journal.Forgot) lessons.Forget {
	return lessons.Forget{Sender: forgot.Sender, Through: forgot.Through, Traces: forgot.Traces, Deep: forgot.Deep}
}

// finishForgetting brings the knowledge files into line with each logged forgetting.
// A crash or a refused file may have held one up, so it precedes each use of them.
func (r *runtime) finishForgetting() error {
	unlock, err := r.unlearning.lock(r.acting, "")
	if err != nil {
		return err
	}
	defer unlock()
	for _, forgot := range journal.View(r.journal, func(s *journal.State) []*journal.Forgot { return s.Forgetting }) {
		if _, err := r.knowledge.Forget(ofKnowledge(forgot)); err != nil {
			return err
		}
		if err := r.commitOnce(journal.Entry{Change: &journal.Forgot{Sender: forgot.Sender, UID: forgot.UID, Done: true}}); err != nil {
			return err
		}
	}
	return nil
}

// survey works out what a forgetting reaches, and changes nothing. The caller comes
// again with the traces that it returns, until no agent finds a new one.
func (r *runtime) survey(forgot *journal.Forgot) (wire.Forgot, error) {
	dry := ofKnowledge(forgot)
	dry.DryRun = true
	stored, err := r.knowledge.Forget(dry)
	result := forgotOf(stored)
	if err != nil {
		result.Unfinished = err.Error()
	}
	result.Turns = journal.View(r.journal, func(s *journal.State) (turns int) {
		result.History, result.Reminders, result.Approvals, turns = forgot.Count(s)
		return turns
	})
	traces := map[string]bool{}
	visit := func(turn *journal.Turn) {
		recalledIt := forgot.Deep && slices.ContainsFunc(turn.Recalled, func(id string) bool { return slices.Contains(stored.Derived, id) })
		if !recalledIt && !forgot.Reaches(turn.Event.Trace, turn.Senders) {
			return
		}
		// What was published may still lie unread on the bus, so its trace goes round too.
		mayBeUnread := addEffects(&result, turn) && time.Since(turn.Began) < unreadFor
		if recalledIt || mayBeUnread && slices.Contains(turn.Event.Senders, forgot.Sender) {
			traces[turn.Event.Trace] = true
		}
	}
	for turn, err := range r.journal.Finished(journal.Bookmark{}) {
		if err != nil {
			return wire.Forgot{}, err
		}
		visit(turn.Turn)
	}
	result.Traces = journal.View(r.journal, func(s *journal.State) []string {
		for _, turn := range s.InOrder() {
			visit(turn)
		}
		return slices.Sorted(maps.Keys(traces))
	})
	result.Effects = result.Effects[max(0, len(result.Effects)-maxEffects):]
	return result, nil
}

// addEffects adds what a turn did outside, and reports whether it used the bus.
func addEffects(result *wire.Forgot, turn *journal.Turn) (published bool) {
	for _, step := range turn.Steps {
		for _, task := range step {
			switch {
			case task.Kind == journal.Ask, task.Kind == journal.Send:
				published = true
			case !task.Attempted:
			case task.Kind == journal.Reply:
				result.Replies++
			default:
				result.Effects = append(result.Effects, wire.Effect{
					At: turn.Began, Operation: task.Name, Uncertain: task.State != bus.Done, Trace: turn.Event.Trace,
				})
			}
		}
	}
	return published
}
