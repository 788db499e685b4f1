package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

const (
	pollSeconds = 50
	pollMargin  = 15 * time.Second
	pageSize    = 100
	// offsetLife is how long an offset is used. By then the updates before it have
	// expired, and after a week ids may restart below it.
	offsetLife = 48 * time.Hour
)

type state struct {
	Bot    int64     `json:"bot"`
	Offset int64     `json:"offset,omitempty"`
	At     time.Time `json:"at,omitzero"` // when Offset was set
	// Backlog is the date before which messages are dropped. It is zero once all that
	// waited at the first start has been read.
	Backlog int64 `json:"backlog,omitempty"`
}

type pollParams struct {
	Offset  int64    `json:"offset,omitempty"`
	Limit   int      `json:"limit"`
	Timeout int      `json:"timeout"`
	Allowed []string `json:"allowed_updates"`
}

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
}

type user struct {
	ID       int64  `json:"id"`
	IsBot    bool   `json:"is_bot"`
	Username string `json:"username"`
}

type message struct {
	ID   int64 `json:"message_id"`
	Date int64 `json:"date"`
	From user  `json:"from"`
	Chat struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	Text         string    `json:"text"`
	Caption      string    `json:"caption"`
	Thread       int64     `json:"message_thread_id"`
	InTopic      bool      `json:"is_topic_message"`
	Parent       *message  `json:"reply_to_message"`
	SenderChat   *struct{} `json:"sender_chat"`
	TopicCreated *struct{} `json:"forum_topic_created"`

	Photo     json.RawMessage `json:"photo"`
	Document  json.RawMessage `json:"document"`
	Audio     json.RawMessage `json:"audio"`
	Voice     json.RawMessage `json:"voice"`
	Video     json.RawMessage `json:"video"`
	VideoNote json.RawMessage `json:"video_note"`
}

func (b *bot) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	self, err := b.identify(ctx)
	if err != nil {
		return service.Page{}, err
	}
	at, err := service.StateOf[state](from)
	if err != nil {
		return service.Page{}, err
	}
	if at.Bot != self.ID {
		at = state{Bot: self.ID, Backlog: b.api.ServerTime(from.Since).Unix()}
	}
	var updates []update
	if err := b.call(ctx, "getUpdates", at.poll(from.Recovering), &updates); err != nil {
		return service.Page{}, err
	}
	var page service.Page
	for _, u := range updates {
		at.Offset, at.At = u.ID+1, time.Now().UTC().Truncate(time.Hour)
		if u.Message != nil {
			message := u.Message.translate(self)
			message.Backlog = u.Message.Date < at.Backlog
			page.Messages = append(page.Messages, message)
		}
	}
	if len(updates) < pageSize {
		at.Backlog = 0
	}
	return page.At(at)
}

func (s state) poll(atOnce bool) pollParams {
	params := pollParams{Limit: pageSize, Allowed: []string{"message"}}
	if time.Since(s.At) < offsetLife {
		params.Offset = s.Offset
	}
	if s.Backlog == 0 && !atOnce {
		params.Timeout = pollSeconds
	}
	return params
}

func (m *message) translate(self user) service.Message {
	room := strconv.FormatInt(m.Chat.ID, 10)
	event := adapters.Event{
		ID:           fmt.Sprintf("%d/%s/%d", self.ID, room, m.ID),
		Text:         cmp.Or(m.Text, m.Caption),
		Sender:       strconv.FormatInt(m.From.ID, 10),
		Room:         room,
		Conversation: room,
		Direct:       m.Chat.Type == "private",
		ReplyTo:      strconv.FormatInt(m.ID, 10),
	}
	if m.InTopic {
		topic := fmt.Sprintf("/%d", m.Thread)
		event.Conversation += topic
		event.ReplyTo += topic
	}
	return service.Message{
		Event:      event,
		Bot:        m.From.IsBot || m.From.ID == self.ID || m.From.ID == 0 || m.SenderChat != nil,
		Addressed:  m.addresses(self, event.Text),
		Attachment: m.attachment(),
	}
}

func (m *message) addresses(self user, text string) bool {
	// Every message in a forum topic counts as a reply to the topic's creation.
	if m.Parent != nil && m.Parent.From.ID == self.ID && m.Parent.TopicCreated == nil {
		return true
	}
	name := "@" + strings.ToLower(self.Username)
	text = strings.ToLower(text)
	if words := strings.Fields(text); len(words) > 0 && strings.HasPrefix(words[0], "/") && strings.HasSuffix(words[0], name) {
		return true
	}
	return slices.Contains(mention.FindAllString(text, -1), name)
}

func (m *message) attachment() string {
	switch {
	case m.Photo != nil:
		return "a photo"
	case m.Audio != nil, m.Voice != nil:
		return "a recording"
	case m.Video != nil, m.VideoNote != nil:
		return "a video"
	case m.Document != nil:
		return "a file"
	default:
		return ""
	}
}
