// Package matrix speaks the Matrix client API of one homeserver.
//
// It joins the listed rooms and the direct chats to which a listed user invites it. A
// room is direct while it has one other member, counting those invited. It sends
// notices and never hears one. It cannot read encrypted rooms.
package matrix

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/split"
	"github.com/bulkhead/bulkhead/pinned"
)

// maxCharacters keeps an event under 65,536 bytes, with both of its bodies escaped.
const maxCharacters = 3500

// Kind describes Matrix. The pace is Synapse's default limit.
var Kind = service.Kind{
	Name:   "matrix",
	Scheme: "http",
	Secret: "the access token of the bot's account",
	User:   service.ID{Pattern: regexp.MustCompile(`^@[^\s:]+:\S+$`), About: "a Matrix user id such as @alice:example.org"},
	Room: service.ID{
		Pattern: regexp.MustCompile(`^!\S+$`),
		About:   "a Matrix room id such as !abc:example.org; it is in the room's advanced settings, and an alias will not do",
	},
	Pace:       service.Pace{Every: 5 * time.Second, Burst: 10},
	Repeatable: true,
	Split: func(_ service.Config, text string) []string {
		return split.Limit{Max: maxCharacters}.Markdown(text)
	},
	Open: open,
}

type client struct {
	api    *rest.Client
	roster service.Roster
	self   service.Memo[identity]
	joined bool // this run has been through the listed rooms and the waiting invitations
}

type identity struct {
	User string `json:"user_id"`
}

type refusal struct {
	Code       string `json:"errcode"`
	Error      string `json:"error"`
	RetryAfter int64  `json:"retry_after_ms"`
}

func open(_ context.Context, config service.Config, surface adapters.Surface) service.Service {
	api := &rest.Client{
		Endpoint: surface.Endpoint, Auth: rest.Authorization("Bearer"), Base: rest.Base(config.Pin, "/_matrix/client/v3"),
		Explain: func(failed *pinned.Error) (string, time.Duration) {
			body := rest.Body[refusal](failed)
			return strings.TrimSpace(body.Code + " " + body.Error), time.Duration(body.RetryAfter) * time.Millisecond
		},
	}
	return &client{api: api, roster: config.Roster}
}

func roomPath(room, below string) string { return "/rooms/" + url.PathEscape(room) + below }

func (c *client) identify(ctx context.Context) (string, error) {
	self, err := c.self.Get(func(self *identity) error { return c.api.Do(ctx, rest.Call{Path: "/account/whoami"}, self) })
	return self.User, err
}

func (c *client) Probe(ctx context.Context) error {
	if _, err := c.identify(ctx); err != nil {
		return err
	}
	for _, room := range c.roster.Rooms {
		// A room that is not yet joined cannot be looked into, and passes.
		if c.api.Do(ctx, rest.Call{Path: roomPath(room, "/state/m.room.encryption")}, nil) == nil {
			return fmt.Errorf("room %s is encrypted, so the agent cannot read it; make a room without encryption", room)
		}
	}
	return nil
}

func (c *client) Partner(ctx context.Context, room string) (string, error) {
	self, err := c.identify(ctx)
	if err != nil {
		return "", err
	}
	var members timeline
	call := rest.Call{Path: roomPath(room, "/members"), Query: url.Values{"not_membership": {"leave"}}}
	if err := c.api.Do(ctx, call, &members); err != nil {
		if rest.TooLarge(err) {
			return "", nil // that many members are a group
		}
		return "", err
	}
	others := slices.DeleteFunc(members.Chunk, func(e event) bool {
		membership := e.Content.Membership
		return e.StateKey == self || (membership != "join" && membership != "invite")
	})
	if len(others) != 1 {
		return "", nil
	}
	return others[0].StateKey, nil
}

// content is the part of an event's content that is read or written.
type content struct {
	Type     string    `json:"msgtype,omitempty"`
	Body     string    `json:"body,omitempty"`
	Format   string    `json:"format,omitempty"`
	HTML     string    `json:"formatted_body,omitempty"`
	Mentions *mentions `json:"m.mentions,omitempty"`
	Relation relation  `json:"m.relates_to,omitzero"`
	// Key lets a repeated send find the first, since a server may forget its transactions.
	Key string `json:"bulkhead.key,omitempty"`

	Membership string `json:"membership,omitempty"`
	IsDirect   bool   `json:"is_direct,omitempty"`
}

type mentions struct {
	Users []string `json:"user_ids,omitempty"`
}

type relation struct {
	Type    string `json:"rel_type,omitempty"`
	Event   string `json:"event_id,omitempty"`
	ReplyTo struct {
		Event string `json:"event_id"`
	} `json:"m.in_reply_to,omitzero"`
}

// link matches a word that a client might fetch a preview for.
var link = regexp.MustCompile(`\S*(?:://|\.\S+/)\S*`)

// compose makes a notice that answers a ReplyTo of the form "event thread".
func compose(reply adapters.Reply) content {
	notice := content{Type: "m.notice", Body: reply.Text, Key: reply.Key, Mentions: &mentions{}}
	notice.Relation.ReplyTo.Event, notice.Relation.Event, _ = strings.Cut(reply.To, " ")
	if notice.Relation.Event != "" {
		notice.Relation.Type = "m.thread"
	}
	if link.MatchString(reply.Text) {
		// Previews are the client's choice, and Element makes none for a link in code.
		marked := link.ReplaceAllString(html.EscapeString(reply.Text), "<code>$0</code>")
		notice.Format, notice.HTML = "org.matrix.custom.html", strings.ReplaceAll(marked, "\n", "<br>")
	}
	return notice
}

func (c *client) Send(ctx context.Context, reply adapters.Reply) error {
	if reply.Repeat {
		sent, err := c.alreadySent(ctx, reply)
		if err != nil || sent {
			return err
		}
	}
	call := rest.Call{Method: http.MethodPut, Path: roomPath(reply.Room, "/send/m.room.message/"+url.PathEscape(reply.Key)), Body: compose(reply)}
	err := c.api.Do(ctx, call, nil)
	if rest.Status(err) == http.StatusForbidden && c.roster.Lists(reply.Room) && c.join(ctx, reply.Room) == nil {
		return c.api.Do(ctx, call, nil)
	}
	return err
}

func (c *client) alreadySent(ctx context.Context, reply adapters.Reply) (bool, error) {
	self, err := c.identify(ctx)
	if err != nil {
		return false, err
	}
	filter, err := json.Marshal(map[string][]string{"senders": {self}, "types": {"m.room.message"}})
	if err != nil {
		return false, err
	}
	var latest timeline
	query := url.Values{"dir": {"b"}, "limit": {"100"}, "filter": {string(filter)}}
	err = c.api.Do(ctx, rest.Call{Path: roomPath(reply.Room, "/messages"), Query: query}, &latest)
	return slices.ContainsFunc(latest.Chunk, func(e event) bool { return e.Sender == self && e.Content.Key == reply.Key }), err
}

func (c *client) join(ctx context.Context, room string) error {
	return c.api.Do(ctx, rest.Call{Method: http.MethodPost, Path: roomPath(room, "/join"), Body: struct{}{}}, nil)
}

type typing struct {
	Typing  bool `json:"typing"`
	Timeout int  `json:"timeout,omitempty"` // in milliseconds
}

func (c *client) Working(ctx context.Context, e adapters.Event) {
	self, err := c.identify(ctx)
	if err != nil {
		return
	}
	show := func(ctx context.Context, state typing) error {
		path := roomPath(e.Room, "/typing/"+url.PathEscape(self))
		return c.api.Do(ctx, rest.Call{Method: http.MethodPut, Path: path, Body: state, Timeout: 2 * time.Second}, nil)
	}
	if service.KeepTyping(ctx, 20*time.Second, func() error { return show(ctx, typing{Typing: true, Timeout: 30_000}) }) {
		_ = show(context.WithoutCancel(ctx), typing{}) // if this fails, the indicator times out
	}
}
