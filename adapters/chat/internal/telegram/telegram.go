// Package telegram speaks the Telegram Bot API, by long polling.
//
// An update is acknowledged only by the Fetch after the one that returned it. Telegram
// keeps updates for 24 hours and cannot deduplicate a send.
package telegram

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/split"
	"github.com/bulkhead/bulkhead/pinned"
)

// maxUnits is the size of a message in UTF-16 units.
const maxUnits = 4096

// Kind describes Telegram.
var Kind = service.Kind{
	Name:    "telegram",
	Scheme:  "http",
	Implied: func(host string) bool { return host == "api.telegram.org" },
	Secret:  "the bot's token from @BotFather",
	User: service.ID{
		Pattern: regexp.MustCompile(`^[1-9]\d{0,17}$`),
		About:   "a Telegram user's number; message the bot, and `supervisor status` shows yours",
	},
	Room: service.ID{
		Pattern: regexp.MustCompile(`^-?[1-9]\d{0,17}$`),
		About:   "a Telegram chat's number; address the bot there, and `supervisor status` shows it",
	},
	Pace: service.Pace{Every: time.Second / 30},
	RoomPace: func(room string) service.Pace {
		if strings.HasPrefix(room, "-") {
			return service.Pace{Every: time.Minute / 20}
		}
		return service.Pace{Every: time.Second}
	},
	Split: func(_ service.Config, text string) []string {
		return split.Limit{Max: maxUnits, Cost: utf16.RuneLen}.Markdown(text)
	},
	Open: func(_ context.Context, config service.Config, surface adapters.Surface) service.Service {
		api := &rest.Client{Endpoint: surface.Endpoint, Auth: pinned.PathAuth("/bot{secret}"), Explain: explain}
		return &bot{api: api, rooms: config.Rooms}
	},
}

type bot struct {
	api   *rest.Client
	rooms []string
	self  service.Memo[user]
}

type refusal struct {
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int   `json:"retry_after"`
		MigrateTo  int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func explain(failed *pinned.Error) (string, time.Duration) {
	body := rest.Body[refusal](failed)
	if body.Parameters.MigrateTo != 0 {
		return fmt.Sprintf("the group's id has changed; put %d in `rooms`", body.Parameters.MigrateTo), 0
	}
	return body.Description, time.Duration(body.Parameters.RetryAfter) * time.Second
}

// call invokes a method and decodes its result, unless that is nil.
func (b *bot) call(ctx context.Context, method string, params, result any) error {
	response := struct {
		OK     bool `json:"ok"`
		Result any  `json:"result"`
	}{Result: result}
	call := rest.Call{Method: http.MethodPost, Path: "/" + method, Body: params}
	if poll, ok := params.(pollParams); ok {
		call.Timeout = time.Duration(poll.Timeout)*time.Second + pollMargin
	}
	err := b.api.Do(ctx, call, &response)
	if err == nil && !response.OK {
		err = errors.New("the response is not Telegram's; check `pin`")
	}
	if err != nil {
		return fmt.Errorf("telegram %s: %w", method, err)
	}
	return nil
}

func (b *bot) identify(ctx context.Context) (user, error) {
	return b.self.Get(func(self *user) error { return b.call(ctx, "getMe", struct{}{}, self) })
}

// Probe does not poll, since that would oust a running agent.
func (b *bot) Probe(ctx context.Context) error {
	if _, err := b.identify(ctx); err != nil {
		return err
	}
	for _, room := range b.rooms {
		if err := b.call(ctx, "getChat", destinationOf(room, ""), nil); err != nil {
			return fmt.Errorf("room %s: %w; add the bot to that group, or have that user message it first", room, err)
		}
	}
	return nil
}

type destination struct {
	Chat  int64 `json:"chat_id"`
	Topic int64 `json:"message_thread_id,omitempty"`
}

// destinationOf reads a room, and a ReplyTo of the form message/topic.
func destinationOf(room, to string) destination {
	_, topic, _ := strings.Cut(to, "/")
	return destination{Chat: number(room), Topic: number(topic)}
}

// number reads an id, and is zero if there is none.
func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

type outgoing struct {
	destination
	Text     string   `json:"text"`
	Entities []entity `json:"entities,omitempty"`
	Reply    quote    `json:"reply_parameters,omitzero"`
	Preview  struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

type quote struct {
	Message       int64 `json:"message_id"`
	EvenIfDeleted bool  `json:"allow_sending_without_reply"`
}

type entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

func (b *bot) Send(ctx context.Context, reply adapters.Reply) error {
	message := outgoing{destination: destinationOf(reply.Room, reply.To), Text: reply.Text, Entities: muteMentions(reply.Text)}
	message.Preview.Disabled = true
	if id, _, _ := strings.Cut(reply.To, "/"); id != "" {
		message.Reply = quote{Message: number(id), EvenIfDeleted: true}
	}
	return b.call(ctx, "sendMessage", message, nil)
}

var mention = regexp.MustCompile(`\B@\w+`)

// maxEntities is how many entities of a message Telegram honours.
const maxEntities = 100

// muteMentions marks each @name as code. Telegram finds mentions even in plain text,
// but not inside code.
func muteMentions(text string) []entity {
	var entities []entity
	offset, counted := 0, 0
	for _, at := range mention.FindAllStringIndex(text, -1) {
		offset += len(utf16.Encode([]rune(text[counted:at[0]])))
		counted = at[0]
		next := entity{Type: "code", Offset: offset, Length: at[1] - at[0]}
		if len(entities) < maxEntities {
			entities = append(entities, next)
		} else { // the last entity grows to cover the rest
			last := &entities[maxEntities-1]
			last.Length = next.Offset + next.Length - last.Offset
		}
	}
	return entities
}

func (b *bot) Working(ctx context.Context, event adapters.Event) {
	params := struct {
		destination
		Action string `json:"action"`
	}{destinationOf(event.Room, event.ReplyTo), "typing"}
	service.KeepTyping(ctx, 4*time.Second, func() error { return b.call(ctx, "sendChatAction", params, nil) })
}
