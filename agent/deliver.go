package agent

import (
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// decideAndDeliver logs a reply and sends it. If nothing stands in its way, the decision
// and the first attempt share a sync.
func (t *turn) decideAndDeliver(text string, decided *journal.Decided) error {
	if t.place.ahead != nil || t.recovered || t.working.Err() != nil {
		return t.record(text, decided)
	}
	unlock, _ := t.rooms.try(t.Event.Route.Room)
	if unlock == nil {
		return t.record(text, decided)
	}
	defer unlock()
	first := &journal.Attempted{TaskID: journal.TaskID{Turn: t.id, Key: decided.Actions[0].Key}}
	if err := t.record(text, decided, journal.Entry{Trace: t.Event.Trace, Change: first}); err != nil {
		return err
	}
	t.announced = first.Key
	return t.sendParts(t.Open(), unlock)
}

// deliver sends the parts of a reply in order, with no other reply between them.
func (t *turn) deliver(parts []journal.Task) error {
	unlock, err := t.rooms.lock(t.working, t.Event.Route.Room)
	if err != nil {
		return err
	}
	defer unlock()
	return t.sendParts(parts, unlock)
}

func (t *turn) sendParts(parts []journal.Task, unlock func()) error {
	t.quiet()
	replier, is := t.adapter.(adapters.Replier)
	if !is || t.description.Chat == nil {
		return t.giveUp(wire.PinFailing, errors.New("this agent is no longer a chat"))
	}
	route := t.Event.Route
	for _, part := range parts {
		state, cause, err := t.attempt(part, t.description.Chat.Repeatable, func(ctx context.Context, repeat bool) error {
			return replier.Reply(ctx, adapters.Reply{Room: route.Room, To: route.ReplyTo, Text: part.Text(), Key: part.Key, Repeat: repeat})
		})
		switch {
		case err != nil:
		case state == bus.NotDone:
			err = t.giveUp(wire.PinFailing, cause)
		case state == bus.Uncertain:
			err = t.leaveUncertain(part, cause)
		default:
			err = t.sent(part, unlock)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sent settles a message that has gone out. If that is the end of a relay's turn, it
// releases what it holds and lets the next turn go ahead, so that they share a sync.
func (t *turn) sent(task journal.Task, release func()) error {
	settled := &journal.Settled{TaskID: t.idOf(task), State: bus.Done}
	if t.model != nil || t.Stage != journal.Final || len(t.Open()) > 1 {
		return t.record("", settled)
	}
	// A crash in the wait repeats a publication, which is harmless, but leaves a reply uncertain.
	wait := 50 * time.Millisecond
	if task.Kind == journal.Reply {
		wait = 2 * time.Millisecond
	}
	defer t.reload()
	return t.commitAlong(journal.Entry{Trace: t.Event.Trace, Change: settled}, wait, func() {
		release()
		t.place.pass()
	})
}
