// Package mastodon speaks the Mastodon API of one instance, by polling for mentions.
//
// Its rooms are the visibilities "public" and "unlisted"; an account stands for private
// mentions. A reply is never wider than the post that it answers. Mastodon has no switch
// for mentions or link previews, so both are broken up in the text itself.
package mastodon

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/split"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	defaultCharacters = 500
	leastCharacters   = 200
	// mentionRoom is kept free for "@name ". A mention's domain does not count.
	mentionRoom = 66

	public   = "public"
	unlisted = "unlisted"
	direct   = "direct"

	accountPattern = `[\w.-]{1,64}@[\w.-]+(?::\d+)?`
)

var accountID = regexp.MustCompile(`^` + accountPattern + `$`)

func fold(id string) string { return strings.ToLower(strings.TrimPrefix(id, "@")) }

// Kind describes Mastodon. Polls and posts together stay under 300 calls in 5 minutes.
var Kind = service.Kind{
	Name:   "mastodon",
	Scheme: "http",
	Secret: "an access token from Preferences > Development",
	User:   service.ID{Pattern: accountID, Fold: fold, About: "an account with its domain, such as alice@example.org"},
	Room: service.ID{
		Pattern: regexp.MustCompile(`^(?:public|unlisted|` + accountPattern + `)$`),
		Fold:    fold,
		About:   `"public", "unlisted", or an account with its domain, such as alice@example.org`,
	},
	Complete: func(config *service.Config) error {
		config.MaxCharacters = cmp.Or(config.MaxCharacters, defaultCharacters)
		if config.MaxCharacters < leastCharacters {
			return service.BadSetting("max_characters", "`max_characters` must be at least %d; use the instance's limit, usually %d", leastCharacters, defaultCharacters)
		}
		return nil
	},
	Pace: service.Pace{Every: 1500 * time.Millisecond},
	Split: func(config service.Config, text string) []string {
		return split.Limit{Max: config.MaxCharacters - mentionRoom, Cost: defusedLength}.Markdown(text)
	},
	Open: open,
}

var mentionSign = regexp.MustCompile(`\B@`)

// defuse puts an invisible joiner after an @ that could start a mention, and writes
// links as https[:]//, which the instance neither links nor fetches.
func defuse(text string) string {
	text = mentionSign.ReplaceAllString(text, "$0\u2060")
	return strings.NewReplacer("://", "[:]//", "\x00", " ").Replace(text)
}

func defusedLength(r rune) int {
	if r == '@' || r == '/' {
		return 2
	}
	return 1
}

type client struct {
	api      *rest.Client
	config   service.Config
	instance service.Memo[instance]
	polls    *rate.Limiter
}

type instance struct {
	Self          account `json:"-"`
	Domain        string  `json:"domain"`
	Configuration struct {
		Statuses struct {
			MaxCharacters int `json:"max_characters"`
		} `json:"statuses"`
	} `json:"configuration"`
}

type account struct {
	ID   string `json:"id"`
	Acct string `json:"acct"` // has no domain for a local account
	Bot  bool   `json:"bot"`
}

type refusal struct {
	Error string `json:"error"`
}

func open(_ context.Context, config service.Config, surface adapters.Surface) service.Service {
	api := &rest.Client{Endpoint: surface.Endpoint, Auth: rest.Authorization("Bearer"), Base: rest.Base(config.Pin, "/api"), Explain: explain}
	return &client{api: api, config: config, polls: service.Pace{Every: 4 * time.Second, Burst: 5}.Limiter()}
}

func explain(failed *pinned.Error) (reason string, delay time.Duration) {
	reset, err := time.Parse(time.RFC3339, failed.Header.Get("X-RateLimit-Reset"))
	if err == nil && failed.Status == http.StatusTooManyRequests {
		delay = time.Until(reset)
	}
	return rest.Body[refusal](failed).Error, delay
}

func (c *client) identify(ctx context.Context) (instance, error) {
	return c.instance.Get(func(into *instance) error {
		if err := c.api.Do(ctx, rest.Call{Path: "/v1/accounts/verify_credentials"}, &into.Self); err != nil {
			return err
		}
		return c.api.Do(ctx, rest.Call{Path: "/v2/instance"}, into)
	})
}

func (c *client) Probe(ctx context.Context) error {
	home, err := c.identify(ctx)
	if err != nil {
		return err
	}
	if most := home.Configuration.Statuses.MaxCharacters; most > 0 && most < c.config.MaxCharacters {
		return fmt.Errorf("this instance allows %d characters a post; set `max_characters` to that", most)
	}
	if _, err := c.mentions(ctx, "min_id", ""); err != nil {
		return fmt.Errorf("%w; the token needs the scope read:notifications", err)
	}
	return nil
}

type outgoing struct {
	Status     string `json:"status"`
	Visibility string `json:"visibility"`
	InReplyTo  string `json:"in_reply_to_id,omitempty"`
}

// Send reads a ReplyTo of the form "post account".
func (c *client) Send(ctx context.Context, reply adapters.Reply) error {
	parent, recipient, _ := strings.Cut(reply.To, " ")
	post := outgoing{Status: defuse(reply.Text), Visibility: reply.Room, InReplyTo: parent}
	if reply.Room != public && reply.Room != unlisted {
		post.Visibility, recipient = direct, reply.Room
	}
	if accountID.MatchString(recipient) {
		post.Status = "@" + recipient + " " + post.Status
	}
	call := rest.Call{Method: http.MethodPost, Path: "/v1/statuses", Header: http.Header{"Idempotency-Key": {reply.Key}}, Body: &post}
	err := c.api.DoDeduplicated(ctx, call)
	if rest.Status(err) == http.StatusNotFound && parent != "" && post.Visibility == direct {
		post.InReplyTo = "" // the question was deleted, and the answer is still private
		return c.api.DoDeduplicated(ctx, call)
	}
	return err
}
