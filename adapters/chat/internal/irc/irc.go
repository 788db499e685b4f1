// Package irc speaks IRC to one server, with TLS and SASL PLAIN.
//
// A sender is known by the account that the server vouches for, unless the operator
// chooses to trust nicks. IRC keeps no history: what is said while the agent is
// disconnected, or just before it is killed, is lost.
package irc

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ergochat/irc-go/ircmsg"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/split"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	// maxBytes leaves room in a 512-byte line for the longest target and nick allowed
	// here, and for the source that the server adds.
	maxBytes = 300

	// guest goes before the nick of a sender who has no account.
	guest = "guest:"

	namePattern    = "[A-Za-z\\[\\]\\\\`_^{|}][\\w\\[\\]\\\\`^{|}-]{0,31}"
	channelPattern = `[#&][^\x00-\x20,\x7f]{1,49}`
)

var name = regexp.MustCompile(`^` + namePattern + `$`)

// fold lowers ASCII letters only, which every server treats alike. Folding more would
// let a different account pass for a listed one.
func fold(id string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, id)
}

func isChannel(target string) bool {
	return strings.HasPrefix(target, "#") || strings.HasPrefix(target, "&")
}

// Kind describes IRC.
var Kind = service.Kind{
	Name:    "irc",
	Scheme:  "irc",
	Implied: func(string) bool { return true },
	User:    service.ID{Pattern: regexp.MustCompile(`^(?:` + guest + `)?` + namePattern + `$`), Fold: fold, About: "an IRC account name or nick"},
	Room: service.ID{
		Pattern: regexp.MustCompile(`^(?:` + channelPattern + `|` + namePattern + `)$`),
		Fold:    fold,
		About:   `an IRC channel such as "#team", or a user`,
	},
	Complete: complete,
	Pace:     service.Pace{Every: 2 * time.Second, Burst: 5},
	Split:    func(_ service.Config, text string) []string { return lines(text) },
	Open: func(ctx context.Context, config service.Config, surface adapters.Surface) service.Service {
		return &client{life: ctx, config: config, endpoint: surface.Endpoint, queue: service.NewQueue(), dialling: make(chan struct{}, 1)}
	},
}

func complete(config *service.Config) error {
	switch {
	case !name.MatchString(config.Nick):
		return service.BadSetting("nick", "set `nick` to the bot's name: up to 32 letters, digits, - and _, starting with a letter")
	case config.Account != "" && !config.HasSecret:
		return service.BadSetting("account", "`account` needs a password; put it in an environment variable and name that in `secret`")
	}
	config.Account = cmp.Or(config.Account, config.Nick)
	return nil
}

// oneLine turns every control character into a space. They end lines, and start CTCP
// requests and colours.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func lines(text string) []string {
	var parts []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(oneLine(line), " ")
		parts = append(parts, split.Limit{Max: maxBytes, Cost: utf8.RuneLen}.Plain(line)...)
	}
	return parts
}

type client struct {
	life     context.Context
	config   service.Config
	endpoint *pinned.Endpoint
	queue    *service.Queue

	dialling chan struct{} // a lock on current that a context can give up on
	current  *session
}

// connect returns the live session, and makes one if need be.
func (c *client) connect(ctx context.Context) (*session, error) {
	select {
	case c.dialling <- struct{}{}:
		defer func() { <-c.dialling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.current != nil && c.current.life.Err() == nil {
		return c.current, nil
	}
	s, err := register(ctx, c.endpoint, c.config)
	if err != nil {
		return nil, err
	}
	s.start(c.life, c.queue)
	c.current = s
	return s, nil
}

func (c *client) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	s, err := c.connect(ctx)
	if err != nil || from.Recovering {
		return service.Page{}, err
	}
	return c.queue.Fetch(ctx, s.life, from)
}

// Probe logs in and leaves, without joining a channel.
func (c *client) Probe(ctx context.Context) error {
	s, err := register(ctx, c.endpoint, c.config)
	if err != nil {
		return err
	}
	defer s.conn.Close()
	ctx, cancel := context.WithTimeout(ctx, quitTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = s.conn.Close() })
	// The nick is taken until the server hangs up, and the agent may be about to start.
	for err = s.write("QUIT"); err == nil; {
		_, err = s.read()
	}
	return nil
}

// Send reads a ReplyTo that is the sender's nick.
func (c *client) Send(ctx context.Context, reply adapters.Reply) error {
	s, err := c.connect(ctx)
	if err != nil {
		return service.Unsent(err)
	}
	target, text := reply.Room, oneLine(reply.Text)
	switch {
	case !isChannel(target):
		target = cmp.Or(reply.To, reply.Room)
		if err := s.checkOwner(ctx, target, reply.Room); err != nil {
			return service.Unsent(err)
		}
	case reply.To != "":
		text = reply.To + ": " + text
	case strings.IndexAny(text, "!.`") == 0:
		text = "\u200b" + text // or a channel's services would take it for a command
	}
	if isChannel(target) {
		if err := s.join(ctx, target); err != nil {
			return service.Unsent(err)
		}
	}
	answers, err := s.exchange(ctx, ircmsg.MakeMessage(nil, "", "PRIVMSG", target, text))
	if err != nil {
		return err
	}
	return refusalOf(target, answers)
}

// refusalOf returns the first error reply that is about target.
func refusalOf(target string, answers []ircmsg.Message) error {
	for _, m := range answers {
		refuses := strings.IndexAny(m.Command, "45") == 0 || m.Command == errTargetUnlisted
		if refuses && fold(param(m, 1)) == fold(target) {
			return adapters.Reject(fmt.Errorf("the server refused %s with %s: %.200q", target, m.Command, last(m)))
		}
	}
	return nil
}

func (c *client) Working(ctx context.Context, event adapters.Event) {
	s, err := c.connect(ctx)
	if err != nil || !s.offered["message-tags"] {
		return
	}
	target := event.Room
	if event.Direct {
		target = event.ReplyTo
	}
	service.KeepTyping(ctx, 5*time.Second, func() error {
		return s.send(ircmsg.MakeMessage(map[string]string{"+typing": "active"}, "", "TAGMSG", target))
	})
}
