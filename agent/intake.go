package agent

import (
	"cmp"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// maxBacklog is how many turns may be open before sources are left to wait.
	maxBacklog = 1000
	// maxLogged is the most bytes of one outside text that are logged.
	maxLogged = 4 << 20
	// headStart lets new turns have the processor before the next poll does.
	headStart = 5 * time.Millisecond
	// maxSender is the most bytes of a sender that an envelope carries.
	maxSender = 300
)

// readAdapter stores the adapter's events until they end or the agent stops.
func (r *runtime) readAdapter() {
	source := r.adapter.(adapters.Source) // checked by configure
	// A cursor means nothing at another pin.
	name := "pin " + journal.Short(journal.Derive(r.config.Pin))
	cursor := journal.View(r.journal, func(s *journal.State) string { return s.Cursors[name] })
	retry, failures := delays(time.Second, time.Minute), 0
	for {
		batch, err := source.Next(r.working, cursor)
		switch {
		case r.working.Err() != nil:
			return
		case err == io.EOF: //nolint:errorlint // a dropped connection may wrap io.EOF
			r.report.endInput()
			return
		case err != nil:
			outcome, after := adapters.OutcomeOf(err)
			if failures++; failures > 1 || outcome == adapters.Rejected {
				r.report.set(slotEvents, problemOf(wire.PinFailing, err))
			}
			if sleep(r.working, max(after, retry.NextBackOff())) != nil {
				return
			}
			continue
		}
		failures = 0
		retry.Reset()
		r.report.clear(slotEvents)
		r.report.noteStrangers(batch.Strangers)
		ended := r.vacancy.next()
		if r.awaitVacancy() != nil || r.store(batch, journal.Moved{Name: name, Value: cursor}) != nil {
			return
		}
		cursor = batch.Cursor
		if len(batch.Events) > 0 {
			_ = await(r.working, ended, headStart) // Next notices a stop
		}
	}
}

// awaitVacancy holds a source back while the backlog or the disk is full.
func (r *runtime) awaitVacancy() error {
	for {
		changed := r.vacancy.next()
		if backlog, _ := r.lanes.load(); backlog < maxBacklog && !r.report.has(slotDisk) {
			return r.working.Err()
		}
		if err := await(r.working, changed, forever); err != nil {
			return err
		}
	}
}

// store logs a batch's new events and its cursor, all or nothing.
func (r *runtime) store(batch adapters.Batch, cursor journal.Moved) error {
	var entries []journal.Entry
	var last *journal.Received
	for _, event := range batch.Events {
		received := &journal.Received{Event: r.eventOf(event)}
		if !r.hasSeen(received.ID) {
			entries = append(entries, journal.Entry{Trace: received.Trace, Text: loggable(event.Text), Change: received})
			last = received
		}
	}
	if batch.Cursor != cursor.Value {
		if cursor.Value = batch.Cursor; last != nil {
			last.Cursor = &cursor
		} else {
			entries = append(entries, journal.Entry{Change: &cursor})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return r.commit(entries...)
}

func (r *runtime) hasSeen(id string) bool {
	return journal.View(r.journal, func(s *journal.State) bool { return s.HasSeen(id) })
}

// loggable returns text byte for byte, unless it is absurdly long.
func loggable(text string) string {
	if len(text) <= maxLogged {
		return text
	}
	return journal.Shorten(text, maxLogged)
}

func (r *runtime) eventOf(from adapters.Event) journal.Event {
	id := journal.Derive(r.config.Name, r.config.Pin, from.ID)
	event := journal.Event{ID: id, Trace: id, Origin: r.secrets.mask(from.ID)}
	chat := r.description.Chat
	if chat == nil {
		event.Source, event.Senders = journal.FromPin, r.pinSender()
		return r.homeward(event)
	}
	sender := journal.Shorten(chat.Service+":"+from.Sender, maxSender)
	event.Source, event.Senders = journal.FromChat, []string{sender}
	event.Conversation = chat.Service + ":" + cmp.Or(from.Conversation, from.Room)
	if event.Audience = r.roomAudience(from.Room); from.Direct {
		event.Audience = journal.Derive(sender)
	}
	// A relay answers nobody: what it hears goes to news.
	if r.config.Model != nil {
		event.Route = journal.Route{Room: from.Room, ReplyTo: from.ReplyTo, User: from.Sender, Direct: from.Direct}
	}
	return event
}

func (r *runtime) pinSender() []string { return []string{"pin:" + r.config.Name} }

// roomAudience is also a person's audience where a direct chat's room has the
// person's id, as on Telegram.
func (r *runtime) roomAudience(room string) string {
	return journal.Derive(r.description.Chat.Service + ":" + room)
}

// homeward routes an event that answers no chat message: to a chat agent's first
// room, and otherwise as it is.
func (r *runtime) homeward(event journal.Event) journal.Event {
	if chat := r.description.Chat; chat != nil && len(chat.Rooms) > 0 {
		event.Route = journal.Route{Room: chat.Rooms[0]}
		event.Audience, event.Deadline = r.roomAudience(chat.Rooms[0]), time.Time{}
	}
	return event
}
