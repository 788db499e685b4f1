// Package discord speaks Discord's HTTP API.
//
// It polls, because the gateway is at another host. So the bot is shown as offline, a
// thread is read only if its own id is listed, and direct chats are read only for users
// who are listed by id.
package discord

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/split"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	maxCharacters  = 2000
	maxNonce       = 25
	suppressEmbeds = 1 << 2
)

var snowflake = regexp.MustCompile(`^[1-9]\d{0,19}$`)

// Kind describes Discord.
var Kind = service.Kind{
	Name:     "discord",
	Scheme:   "http",
	Implied:  func(host string) bool { return host == "discord.com" },
	Secret:   "the bot's token from the developer portal",
	User:     service.ID{Pattern: snowflake, About: `a Discord user's number; turn on developer mode and use "Copy User ID"`},
	Room:     service.ID{Pattern: snowflake, About: `a Discord channel's number; turn on developer mode and use "Copy Channel ID"`},
	Pace:     service.Pace{Every: time.Second / 25},
	RoomPace: func(string) service.Pace { return service.Pace{Every: time.Second} },
	Split: func(_ service.Config, text string) []string {
		return split.Limit{Max: maxCharacters, Cost: unmaskedLength}.Markdown(text)
	},
	Open: open,
}

// maskedLink matches from the end of a link's label to the end of its scheme.
var maskedLink = regexp.MustCompile(`\]\([^)]*:`)

// unmask parts [label](address) with a space, since Discord would show only the label.
func unmask(text string) string {
	return maskedLink.ReplaceAllStringFunc(text, func(link string) string { return strings.ReplaceAll(link, "](", "] (") })
}

func unmaskedLength(r rune) int {
	if r == ']' {
		return len("] ")
	}
	return utf16.RuneLen(r)
}

type bot struct {
	api     *rest.Client
	roster  service.Roster
	self    service.Memo[user]
	reads   *rate.Limiter
	round   service.Round
	directs sync.Map // a user's id to the path of the channel
}

type user struct {
	ID     string `json:"id"`
	Bot    bool   `json:"bot"`
	System bool   `json:"system"`
}

type refusal struct {
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after"`
}

func open(_ context.Context, config service.Config, surface adapters.Surface) service.Service {
	api := &rest.Client{
		Endpoint: surface.Endpoint, Auth: rest.Authorization("Bot"), Base: rest.Base(config.Pin, "/api/v10"),
		Header: http.Header{"User-Agent": {"DiscordBot (https://github.com/bulkhead/bulkhead, 1)"}},
		Explain: func(failed *pinned.Error) (string, time.Duration) {
			body := rest.Body[refusal](failed)
			return body.Message, time.Duration(body.RetryAfter * float64(time.Second))
		},
	}
	return &bot{api: api, roster: config.Roster, reads: service.Pace{Every: time.Second / 5}.Limiter()}
}

func (b *bot) identify(ctx context.Context) (user, error) {
	return b.self.Get(func(self *user) error { return b.api.Do(ctx, rest.Call{Path: "/users/@me"}, self) })
}

// isDirect reports whether a room is a listed user's id, which stands for the direct chat.
func (b *bot) isDirect(room string) bool { return slices.Contains(b.roster.Users, room) }

// path returns the path of a room's channel.
func (b *bot) path(ctx context.Context, room string) (string, error) {
	if !b.isDirect(room) {
		if !b.roster.Lists(room) {
			return "", adapters.Reject(fmt.Errorf("%q is in neither `rooms` nor `users`", room))
		}
		return "/channels/" + room, nil
	}
	if known, ok := b.directs.Load(room); ok {
		return known.(string), nil
	}
	var channel struct {
		ID string `json:"id"`
	}
	call := rest.Call{Method: http.MethodPost, Path: "/users/@me/channels", Body: map[string]string{"recipient_id": room}}
	if err := b.api.Do(ctx, call, &channel); err != nil {
		return "", err
	}
	path := "/channels/" + url.PathEscape(channel.ID)
	b.directs.Store(room, path)
	return path, nil
}

func (b *bot) Probe(ctx context.Context) error {
	if _, err := b.identify(ctx); err != nil {
		return err
	}
	for _, room := range slices.DeleteFunc(slices.Clone(b.roster.Rooms), b.isDirect) {
		if _, err := b.after(ctx, room, "0"); err != nil {
			return fmt.Errorf("%w; check the id, and that the bot may view the channel", err)
		}
	}
	return nil
}

type outgoing struct {
	Content  string `json:"content"`
	Flags    int    `json:"flags"`
	Mentions struct {
		Parse       []string `json:"parse"`
		RepliedUser bool     `json:"replied_user"`
	} `json:"allowed_mentions"`
	Reference    reference `json:"message_reference,omitzero"`
	Nonce        string    `json:"nonce"`
	EnforceNonce bool      `json:"enforce_nonce"`
}

type reference struct {
	Message       string `json:"message_id"`
	FailIfDeleted bool   `json:"fail_if_not_exists"`
}

func (b *bot) Send(ctx context.Context, reply adapters.Reply) error {
	path, err := b.path(ctx, reply.Room)
	if err != nil {
		return service.Unsent(err)
	}
	message := outgoing{
		Content: unmask(reply.Text), Flags: suppressEmbeds, Reference: reference{Message: reply.To},
		Nonce: reply.Key[:min(len(reply.Key), maxNonce)], EnforceNonce: true,
	}
	message.Mentions.Parse = []string{}
	return b.api.DoDeduplicated(ctx, rest.Call{Method: http.MethodPost, Path: path + "/messages", Body: message})
}

func (b *bot) Working(ctx context.Context, event adapters.Event) {
	service.KeepTyping(ctx, 8*time.Second, func() error {
		path, err := b.path(ctx, event.Room)
		if err != nil {
			return err
		}
		return b.api.Do(ctx, rest.Call{Method: http.MethodPost, Path: path + "/typing"}, nil)
	})
}
