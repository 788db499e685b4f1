// Package chat is the adapter for one chat service: the terminal, Telegram, Slack,
// Matrix, Mastodon, Discord or IRC.
//
// It hears only the listed users, in direct chats and when addressed in the listed
// rooms, and speaks nowhere else. It offers the model no operation. What it sends is
// plain text that mentions nobody and asks for no link preview; it cannot stop a
// reader from following a link, or a client from highlighting a word.
package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

// startGrace is how long before the adapter is opened a message still counts as new.
// It covers the time that a fleet takes to start.
const startGrace = 5 * time.Second

type adapter struct {
	kind    service.Kind
	config  service.Config
	service service.Service
	pacer   *pacer
	started time.Time
	failing bool // the last call of Next failed
}

// New is an [adapters.New]. The adapter is also an [adapters.Source], an
// [adapters.Replier] and an [adapters.Prober].
func New(settings adapters.Settings) (adapters.Adapter, error) {
	kind, config, err := configure(settings)
	if err != nil {
		return nil, err
	}
	return &adapter{kind: kind, config: config, pacer: newPacer(kind, settings.SendsPerSecond)}, nil
}

func (a *adapter) Describe() adapters.Description {
	return adapters.Description{Events: true, Chat: &adapters.Chat{
		Service:    a.kind.Name,
		Users:      slices.Clone(a.config.Users),
		Rooms:      slices.Clone(a.config.Rooms),
		Repeatable: a.kind.Repeatable,
	}}
}

func (a *adapter) Open(ctx context.Context, surface adapters.Surface) error {
	a.started = time.Now().Add(-startGrace)
	a.service = a.kind.Open(ctx, a.config, surface)
	return nil
}

func (a *adapter) Perform(_ context.Context, call adapters.Call) (adapters.Result, error) {
	return adapters.Result{}, adapters.Reject(fmt.Errorf("a chat has no operation %q", call.Operation))
}

func (a *adapter) Probe(ctx context.Context) error { return a.service.Probe(ctx) }

func (a *adapter) Next(ctx context.Context, text string) (adapters.Batch, error) {
	at, err := parseCursor(text)
	if err != nil {
		return adapters.Batch{}, err
	}
	if at.Service != a.kind.Name {
		// The first start is stored before the network is touched, so that messages
		// are caught up with even if this run never reaches the service.
		first := cursor{Service: a.kind.Name, Since: a.started.UTC()}
		text, err := first.encode()
		return adapters.Batch{Cursor: text}, err
	}
	for ctx.Err() == nil {
		batch, err := a.fetch(ctx, at)
		recovered := a.failing
		a.failing = err != nil && ctx.Err() == nil
		if err != nil || recovered || batch.Cursor != text || len(batch.Events)+len(batch.Strangers) > 0 {
			return batch, err
		}
	}
	return adapters.Batch{}, ctx.Err()
}

func (a *adapter) fetch(ctx context.Context, at cursor) (adapters.Batch, error) {
	from := service.Position{State: at.State, Since: at.Since, Recovering: a.failing}
	if at.State != nil {
		from.Since = a.started
	}
	page, err := a.service.Fetch(ctx, from)
	if err != nil {
		return adapters.Batch{}, err
	}
	batch := hear(a.config.Roster, page)
	if page.State != nil {
		at.State = page.State
	}
	batch.Cursor, err = at.encode()
	return batch, err
}

// hear decides which messages raise an event, and whose ids the operator may want to list.
func hear(roster service.Roster, page service.Page) adapters.Batch {
	batch := adapters.Batch{Strangers: page.Strangers}
	for _, message := range page.Messages {
		event := message.Event
		event.Text = message.Content()
		if message.Bot || (!message.Direct && !message.Addressed) || event.Text == "" {
			continue
		}
		unlisted := roster.Unlisted(event)
		batch.Strangers = append(batch.Strangers, unlisted...)
		if len(unlisted) == 0 && !message.Backlog {
			batch.Events = append(batch.Events, event)
		}
	}
	slices.Sort(batch.Strangers)
	batch.Strangers = slices.Compact(batch.Strangers)
	return batch
}

func (a *adapter) Split(text string) []string {
	return a.kind.Split(a.config, strings.ToValidUTF8(text, "\uFFFD"))
}

func (a *adapter) Reply(ctx context.Context, reply adapters.Reply) error {
	if strings.TrimSpace(reply.Text) == "" {
		return adapters.Reject(errors.New("the message is empty"))
	}
	if err := a.pacer.wait(ctx, reply.Room); err != nil {
		return adapters.Retry(err, 0)
	}
	if err := a.maySpeak(ctx, reply.Room); err != nil {
		return err
	}
	return a.service.Send(ctx, reply)
}

// maySpeak allows the listed rooms, and direct chats with the listed users. A reminder
// can outlive the entry that let its conversation be heard.
func (a *adapter) maySpeak(ctx context.Context, room string) error {
	if a.config.Lists(room) {
		return nil
	}
	partner := room
	if rooms, ok := a.service.(service.DirectRooms); ok {
		var err error
		if partner, err = rooms.Partner(ctx, room); err != nil {
			return service.Unsent(err)
		}
	}
	if !a.config.Hears(partner) || !a.kind.User.Matches(partner) {
		return adapters.Reject(fmt.Errorf("%q is neither in `rooms` nor a direct chat with one of `users`", room))
	}
	return nil
}

func (a *adapter) Working(ctx context.Context, event adapters.Event) {
	if typist, ok := a.service.(service.Typist); ok {
		typist.Working(ctx, event)
	}
}
