package matrix

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

const (
	syncWait    = 50 * time.Second
	syncTimeout = syncWait + 30*time.Second
	// timelineSize is how many messages of a room one sync brings.
	timelineSize = 20
	// maxGapPages bounds, in hundreds of messages, one catching up with a room.
	maxGapPages = 100

	messageTypes = `"types":["m.room.message","m.room.encrypted"]`
	syncFilter   = `{"presence":{"types":[]},"account_data":{"types":[]},"room":{"timeline":{"limit":%d,` + messageTypes +
		`},"state":{"types":[],"lazy_load_members":true},"ephemeral":{"types":[]},"account_data":{"types":[]}}}`
)

type state struct {
	User    string `json:"user"`
	Token   string `json:"token"`
	Backlog int64  `json:"backlog"` // the time, in milliseconds, before which messages are dropped
}

type event struct {
	ID       string  `json:"event_id"`
	Type     string  `json:"type"`
	Sender   string  `json:"sender"`
	StateKey string  `json:"state_key"`
	At       int64   `json:"origin_server_ts"`
	Content  content `json:"content"`
}

// UnmarshalJSON accepts any JSON at all. A sender chooses an event's content, and its
// server all of an invitation's state, and one odd event must not stop every sync.
func (e *event) UnmarshalJSON(data []byte) error {
	type fields event
	_ = json.Unmarshal(data, (*fields)(e)) // a field of the wrong type stays empty
	return nil
}

// timeline is a run of events, as a sync gives it or as a page does.
type timeline struct {
	Events  []event `json:"events"`
	Limited bool    `json:"limited"`
	Before  string  `json:"prev_batch"`
	Chunk   []event `json:"chunk"`
	End     string  `json:"end"`
}

type synced struct {
	Next  string `json:"next_batch"`
	Rooms struct {
		Join map[string]struct {
			Timeline timeline `json:"timeline"`
		} `json:"join"`
		Invite map[string]struct {
			State timeline `json:"invite_state"`
		} `json:"invite"`
	} `json:"rooms"`
}

func (c *client) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	self, err := c.identify(ctx)
	if err != nil {
		return service.Page{}, err
	}
	at, err := service.StateOf[state](from)
	if err != nil {
		return service.Page{}, err
	}
	if at.User != self {
		at = state{User: self, Backlog: c.api.ServerTime(from.Since).UnixMilli()}
	}
	if !c.joined {
		strangers, err := c.joinAll(ctx, self)
		if c.joined = err == nil; err != nil || len(strangers) > 0 {
			return service.Page{Strangers: strangers}, err
		}
	}
	wait := syncWait
	if at.Token == "" || from.Recovering {
		wait = 0
	}
	news, err := c.sync(ctx, at.Token, timelineSize, wait)
	if rest.TooLarge(err) {
		news, err = c.sync(ctx, at.Token, 1, 0) // the rest is then a gap, which is read in pages
	}
	if err != nil {
		return service.Page{}, err
	}
	page, err := c.digest(ctx, at, news)
	if err != nil {
		return page, err
	}
	at.Token = news.Next
	return page.At(at)
}

// sync asks for up to limit messages a room.
func (c *client) sync(ctx context.Context, token string, limit int, wait time.Duration) (synced, error) {
	query := url.Values{
		"filter": {fmt.Sprintf(syncFilter, limit)}, "set_presence": {"offline"},
		"timeout": {strconv.FormatInt(wait.Milliseconds(), 10)},
	}
	if token != "" {
		query.Set("since", token)
	}
	var news synced
	err := c.api.Do(ctx, rest.Call{Path: "/sync", Query: query, Timeout: syncTimeout}, &news)
	return news, err
}

// unlessRefused drops an error that trying again would not cure. One room that is shut
// to the bot must not stop the sync for ever.
func unlessRefused(err error) error {
	if outcome, _ := adapters.OutcomeOf(err); outcome == adapters.Rejected {
		return nil
	}
	return err
}

func (c *client) digest(ctx context.Context, at state, news synced) (service.Page, error) {
	strangers, err := c.answerInvitations(ctx, at.User, news)
	if err != nil {
		return service.Page{}, err
	}
	page := service.Page{Strangers: strangers}
	for _, room := range slices.Sorted(maps.Keys(news.Rooms.Join)) {
		messages, err := c.read(ctx, at, room, news.Rooms.Join[room].Timeline)
		if unlessRefused(err) != nil {
			return page, err
		}
		page.Messages = append(page.Messages, messages...)
	}
	return page, nil
}

func (c *client) read(ctx context.Context, at state, room string, latest timeline) ([]service.Message, error) {
	missed, err := c.gap(ctx, at, room, latest)
	if unlessRefused(err) != nil {
		return nil, err
	}
	events := slices.DeleteFunc(append(missed, latest.Events...), func(e event) bool { return !e.spoken(at) })
	if len(events) == 0 {
		return nil, nil
	}
	partner, err := c.Partner(ctx, room)
	if err != nil {
		return nil, err
	}
	var messages []service.Message
	seen := map[string]bool{} // a server may give the event at the edge of a gap twice
	for _, e := range events {
		if !seen[e.ID] {
			messages = append(messages, e.translate(at.User, room, partner))
		}
		seen[e.ID] = true
	}
	return messages, nil
}

// gap returns, oldest first, the events that a limited timeline left out.
func (c *client) gap(ctx context.Context, at state, room string, latest timeline) ([]event, error) {
	if !latest.Limited || latest.Before == "" {
		return nil, nil
	}
	var missed []event
	query := url.Values{"dir": {"b"}, "limit": {"100"}, "from": {latest.Before}, "filter": {"{" + messageTypes + "}"}}
	if at.Token != "" {
		query.Set("to", at.Token)
	}
	for range maxGapPages {
		var page timeline
		if err := c.api.Do(ctx, rest.Call{Path: roomPath(room, "/messages"), Query: query}, &page); err != nil {
			return nil, err
		}
		missed = append(missed, page.Chunk...)
		if page.End == "" || page.End == query.Get("from") || (len(missed) > 0 && missed[len(missed)-1].At < at.Backlog) {
			break
		}
		query.Set("from", page.End)
	}
	slices.Reverse(missed)
	return missed, nil
}

// spoken reports whether e is a new message from someone else, and no notice or edit.
func (e event) spoken(at state) bool {
	said := e.Content
	return (e.Type == "m.room.message" || e.Type == "m.room.encrypted") && e.Sender != at.User && e.At >= at.Backlog &&
		said.Type != "m.notice" && said.Relation.Type != "m.replace"
}

func (e event) translate(self, room, partner string) service.Message {
	said := e.Content
	message := service.Message{
		Event: adapters.Event{
			ID: e.ID, Text: said.Body, Sender: e.Sender, Room: room, Conversation: room,
			Direct: e.Sender == partner, ReplyTo: e.ID,
		},
		Addressed: said.addresses(self),
	}
	if said.Relation.Type == "m.thread" {
		message.Conversation += "/" + said.Relation.Event
		message.ReplyTo += " " + said.Relation.Event
	}
	switch {
	case e.Type == "m.room.encrypted":
		message.Attachment = "an encrypted message"
	case slices.Contains([]string{"m.image", "m.file", "m.audio", "m.video"}, said.Type):
		message.Attachment = "a file"
	}
	return message
}

// addresses looks in the text too, since an id typed by hand, or a mention from an older
// client, is not in m.mentions.
func (c content) addresses(self string) bool {
	if c.Mentions != nil && slices.Contains(c.Mentions.Users, self) {
		return true
	}
	return strings.Contains(c.Body, self) || strings.Contains(c.HTML, "/#/"+self) || strings.Contains(c.HTML, "/#/"+url.QueryEscape(self))
}
