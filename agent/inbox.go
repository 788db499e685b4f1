package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxTurnsPerTrace stops a loop that fans out faster than it gathers hops.
const maxTurnsPerTrace = 16

// readBus stores what another agent publishes on one topic, until the agent stops.
func (r *runtime) readBus(read wire.Read) {
	part := slotBus + slot(" "+read.Agent+"."+read.Topic)
	retry := delays(250*time.Millisecond, 30*time.Second)
	for failures := 0; ; failures++ {
		// Read reports no success, so one that lasts counts as such.
		settled := time.AfterFunc(5*time.Second, func() { r.report.clear(part) })
		err := r.bus.Read(r.working, read.Agent, read.Topic, func(messages []bus.Message) error {
			return r.storeMessages(read, messages)
		})
		if lasted := !settled.Stop(); lasted {
			failures = 0
			retry.Reset()
		}
		if sleep(r.working, retry.NextBackOff()) != nil {
			return
		}
		if failures > 2 {
			r.report.set(part, problemOf(wire.BusFailing, err))
		}
	}
}

func (r *runtime) storeMessages(read wire.Read, messages []bus.Message) error {
	// Answers are never held back, because open turns wait for them.
	if read.Topic != bus.Answers {
		if err := r.awaitVacancy(); err != nil {
			return err
		}
	}
	var entries []journal.Entry
	turns := map[string]int{} // by trace, in this batch
	for _, message := range messages {
		entry, fresh := r.entryOf(read, message, turns)
		if fresh {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	if err := r.commit(entries...); err != nil {
		return err
	}
	for _, entry := range entries {
		if answered, is := entry.Change.(*journal.Answered); is {
			r.answers.raise(answered.Key)
		}
	}
	if read.Topic == bus.News {
		// A burst then comes in batches, whose messages share their syncs.
		_ = sleep(r.working, headStart) // what is stored is acknowledged all the same
	}
	return nil
}

// entryOf returns the record of a message, unless it is a repeat.
func (r *runtime) entryOf(read wire.Read, message bus.Message, turns map[string]int) (entry journal.Entry, fresh bool) {
	envelope := message.Envelope
	if message.Err != nil {
		r.report.warn(wire.Problem{Code: wire.BadMessage})
		return journal.Entry{Text: message.Err.Error(), Change: &journal.Refused{From: read.Agent, Topic: read.Topic}}, true
	}
	for at, sender := range envelope.Senders {
		envelope.Senders[at] = journal.Shorten(r.secrets.mask(sender), maxSender)
	}
	for at, receipt := range envelope.Receipts {
		envelope.Receipts[at].Detail = journal.Shorten(r.secrets.mask(receipt.Detail), maxDetail)
	}
	if read.Topic == bus.Answers {
		return r.answerEntry(read.Agent, envelope)
	}
	event := r.busEvent(read, envelope)
	if r.hasSeen(event.ID) {
		return entry, false
	}
	if len(read.OneOf) > 0 {
		// Nothing but one of the values may cross, not even into the log.
		event.Senders, event.Receipts = nil, nil
		if !slices.Contains(read.OneOf, envelope.Text) {
			envelope.Text, event.Refused = "", string(wire.BadMessage)
		}
	}
	if !event.Notice {
		turns[event.Trace]++
	}
	if limit := r.limitPassed(event, turns[event.Trace]); limit != "" {
		event.Refused = string(limit)
	}
	return journal.Entry{Trace: event.Trace, Text: envelope.Text, Change: &journal.Received{Event: event}}, true
}

func (r *runtime) busEvent(read wire.Read, envelope bus.Envelope) journal.Event {
	event := journal.Event{
		ID: journal.Derive(r.config.Name, read.Agent, envelope.ID), Trace: envelope.Trace,
		Source: journal.FromBus, Origin: envelope.ID, From: read.Agent, Topic: read.Topic,
		Hops: envelope.Hops, Audience: envelope.Audience, Senders: envelope.Senders, Receipts: envelope.Receipts,
	}
	switch {
	case read.Topic != bus.News:
		event.Route, event.Deadline = journal.Route{Asker: read.Agent, Question: envelope.ID}, envelope.Deadline
	case envelope.Notice:
		// A notice may come round by several paths, and is passed on once.
		event.Notice = true
		event.ID = journal.Derive(r.config.Name, envelope.Trace, envelope.Text, fmt.Sprint(envelope.Receipts))
	}
	return r.homeward(event)
}

func (r *runtime) limitPassed(event journal.Event, turnsInBatch int) wire.Code {
	earlier := journal.View(r.journal, func(s *journal.State) int {
		turns, _ := s.Traces.Get(event.Trace)
		return turns
	})
	switch {
	case event.Hops > r.config.Limits.Hops:
		return wire.HopLimit
	case !event.Notice && earlier+turnsInBatch > maxTurnsPerTrace:
		return wire.TraceLimit
	}
	return ""
}

// answerEntry records an answer for the turn that waits for it, or a notice for the
// route of the turn that asked. Anything else is logged and starts nothing.
func (r *runtime) answerEntry(from string, envelope bus.Envelope) (entry journal.Entry, fresh bool) {
	answered := &journal.Answered{
		TaskID: journal.TaskID{Key: envelope.Cause}, From: from, Outcome: envelope.Outcome,
		Senders: envelope.Senders, Receipts: envelope.Receipts,
	}
	if envelope.Outcome == bus.Failed {
		answered.Receipts = append(answered.Receipts, bus.Receipt{Agent: from, State: bus.NotDone, Reason: envelope.Reason})
	}
	entry = journal.Entry{Trace: envelope.Trace, Text: envelope.Text, Change: answered}
	fresh = journal.View(r.journal, func(s *journal.State) bool {
		asked, known := s.Returns.Get(envelope.Cause)
		if turn, task := s.Asking(envelope.Cause); turn != nil && slices.Contains(r.answerersOf(task.Topic), from) {
			asked, known, answered.Turn = turn.Event, true, turn.Event.ID
		}
		if !envelope.Notice || !known {
			if envelope.Notice {
				answered.Turn = ""
			}
			return true
		}
		notice := asked.FollowUp(journal.FromBus, from+envelope.ID)
		notice.From, notice.Topic, notice.Origin = from, bus.Answers, envelope.ID
		notice.Senders, notice.Receipts = envelope.Senders, envelope.Receipts
		entry.Trace, entry.Change = notice.Trace, &journal.Received{Event: notice}
		return !s.HasSeen(notice.ID)
	})
	return entry, fresh
}
