package discord

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

// The types of message that a person writes.
const (
	plainMessage = 0
	replyMessage = 19
)

type message struct {
	ID          string     `json:"id"`
	Type        int        `json:"type"`
	Content     string     `json:"content"`
	Author      user       `json:"author"`
	Webhook     string     `json:"webhook_id"`
	Mentions    []user     `json:"mentions"`
	Attachments []struct{} `json:"attachments"`
	Parent      struct {
		Author user `json:"author"`
	} `json:"referenced_message"`
}

// idAt returns the lowest id that a message sent at t can have.
func idAt(t time.Time) string {
	const epoch, timeShift = 1420070400000, 22
	return strconv.FormatInt(max(t.UnixMilli()-epoch, 0)<<timeShift, 10)
}

func (b *bot) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	self, err := b.identify(ctx)
	if err != nil {
		return service.Page{}, err
	}
	marks, err := service.StateOf[service.Marks](from)
	if err != nil {
		return service.Page{}, err
	}
	rooms := slices.DeleteFunc(slices.Concat(b.roster.Rooms, b.roster.Users), func(id string) bool { return id == service.Everyone })
	marks = marks.For(rooms, idAt(b.api.ServerTime(from.Since)))
	page, err := b.round.Poll(ctx, rooms, func(room string) (service.Page, error) {
		var page service.Page
		found, err := b.after(ctx, room, marks[room])
		for _, m := range found {
			page.Messages = append(page.Messages, m.translate(self, room, b.isDirect(room)))
			marks[room] = m.ID
		}
		return page, err
	})
	if err != nil {
		return page, err
	}
	return page.At(marks)
}

// after returns the hundred messages that follow mark, oldest first.
func (b *bot) after(ctx context.Context, room, mark string) ([]message, error) {
	if err := b.reads.Wait(ctx); err != nil {
		return nil, err
	}
	var found []message
	path, err := b.path(ctx, room)
	if err == nil {
		err = b.api.Do(ctx, rest.Call{Path: path + "/messages", Query: url.Values{"after": {mark}, "limit": {"100"}}}, &found)
	}
	if err != nil {
		return nil, fmt.Errorf("room %s: %w", room, err)
	}
	slices.SortFunc(found, func(a, b message) int { return service.CompareIDs(a.ID, b.ID) })
	return found, nil
}

func (m message) translate(self user, room string, direct bool) service.Message {
	isSelf := func(u user) bool { return u.ID == self.ID }
	translated := service.Message{
		Event: adapters.Event{
			ID: m.ID, Text: strings.TrimSpace(strings.TrimPrefix(m.Content, "<@"+self.ID+">")),
			Sender: m.Author.ID, Room: room, Conversation: room, Direct: direct, ReplyTo: m.ID,
		},
		Bot: m.Author.Bot || m.Author.System || m.Webhook != "" || isSelf(m.Author) ||
			(m.Type != plainMessage && m.Type != replyMessage),
		Addressed: slices.ContainsFunc(m.Mentions, isSelf) || isSelf(m.Parent.Author),
	}
	if len(m.Attachments) > 0 {
		translated.Attachment = "a file"
	}
	return translated
}
