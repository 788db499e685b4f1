package agent

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/untrusted"
)

// propose puts a revision of the identity or rules before a person. One that could
// never be adopted is dropped, as is a second one for a document.
func (s *spell) propose(ctx context.Context, revision lessons.Revision) error {
	text := strings.TrimSpace(strings.ReplaceAll(revision.Text.Raw(), "\r\n", "\n"))
	current := s.knowledge.Text(revision.Document)
	revision.Base, revision.Text = lessons.Hash(current), untrusted.New(text)
	if err := s.knowledge.CheckRevision(revision); err != nil || text == strings.TrimSpace(current.Raw()) {
		return nil // a bad proposal is the model's fault, and ends nothing
	}
	unlock, err := s.verdicts.lock(ctx, "")
	if err != nil {
		return err
	}
	defer unlock()
	pending, from := s.pending(), revision.Source
	id := journal.Derive(s.config.Name, "revise", from.Traces[0], strconv.FormatUint(from.Episodes[0], 10))
	if len(pending) >= maxApprovals || s.hasSeen(id) || slices.ContainsFunc(pending, func(held journal.Held) bool {
		return held.Action.Kind == journal.Revise && held.Action.Args["document"] == string(revision.Document)
	}) {
		return nil
	}
	action := journal.Action{
		Key: journal.Derive(id, "key"), Kind: journal.Revise, Name: "revise",
		Args:  map[string]string{"document": string(revision.Document), "text": text},
		Basis: &journal.Basis{Replaces: revision.Base, Episode: from.Episodes[0], Lessons: slices.Concat(from.Merges, from.Recalled)},
	}
	event := s.homeward(journal.Event{ID: id, Trace: from.Traces[0], Source: journal.FromNotice, Notice: true, Senders: from.Senders})
	receipt := receiptFor(s.config.Name, action, bus.Pending)
	receipt.ID = journal.Short(action.Hash())
	s.Revisions++
	defer s.report.changed.raise()
	defer s.agenda.raise()
	// All three are logged here, so that it is listed even if the fleet is stopped.
	return s.commitOnce(
		journal.Entry{Trace: event.Trace, Change: &journal.Received{Event: event}},
		journal.Entry{Trace: event.Trace, Change: &journal.Decided{Turn: id, Stage: journal.Closing, Actions: []journal.Action{action}}},
		journal.Entry{Trace: event.Trace, Change: &journal.Settled{
			TaskID: journal.TaskID{Turn: id, Key: action.Key}, State: bus.Pending,
			Receipts: []bus.Receipt{receipt}, Expires: time.Now().Add(s.config.Limits.ApprovalWait).UTC(),
		}})
}

// diff shows what a revision would change. It is empty for any other action.
func (r *runtime) diff(action journal.Action) string {
	if action.Kind != journal.Revise {
		return ""
	}
	document := action.Args["document"]
	current := strings.TrimSpace(r.knowledge.Text(lessons.Document(document)).Raw())
	if current != "" {
		current += "\n"
	}
	return udiff.Unified(document+".md", document+".md (proposed)", current, action.Text()+"\n")
}

// revise adopts the text that a person approved. Doing so twice changes nothing.
func (t *turn) revise(task journal.Task) error {
	err := t.knowledge.Revise(lessons.Revision{
		Document: lessons.Document(task.Args["document"]), Base: task.Basis.Replaces, Text: untrusted.New(task.Text()),
		Source: lessons.Source{
			Episodes: []uint64{task.Basis.Episode}, Traces: []string{t.Event.Trace}, Senders: t.Event.Senders, Merges: task.Basis.Lessons,
		},
	})
	switch {
	case errors.Is(err, lessons.ErrRevision):
		return t.reject(task, err)
	case err != nil:
		return t.giveUp(wire.FileRefused, err)
	}
	receipt := t.receipt(task, bus.Done)
	receipt.Detail = task.Args["document"]
	return t.settle(task, "", &journal.Settled{State: bus.Done, Receipts: []bus.Receipt{receipt}})
}
