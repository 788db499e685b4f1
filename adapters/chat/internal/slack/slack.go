// Package slack speaks the Slack Web API for one workspace.
//
// It polls, because Slack's push channels are at other hosts. Nothing is read or sent
// until the token is known to belong to the pinned workspace. Slack cannot deduplicate
// a send, and its Web API has no typing indicator.
package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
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

// maxCharacters is the size of a message once it is escaped.
const maxCharacters = 4000

var (
	teamID = regexp.MustCompile(`^T[A-Z0-9]{2,20}$`)
	userID = regexp.MustCompile(`^[UW][A-Z0-9]{2,20}$`)

	escaper   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	unescaper = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

// Kind describes Slack.
var Kind = service.Kind{
	Name:    "slack",
	Scheme:  "http",
	Implied: func(host string) bool { return host == "slack.com" },
	Secret:  "the app's bot token (xoxb-...)",
	User:    service.ID{Pattern: userID, About: `a Slack member id such as U012AB3CD; see "Copy member ID" in the profile`},
	Room: service.ID{
		Pattern: regexp.MustCompile(`^[CGUW][A-Z0-9]{2,20}$`),
		About:   "a Slack channel id such as C012AB3CD, which is in the channel's details, or a member id",
	},
	Complete: func(config *service.Config) error {
		if !teamID.MatchString(config.Team) {
			return service.BadSetting("team", "set `team` to the workspace's id, such as T012AB3CD; it follows /client/ in Slack's address in a browser")
		}
		return nil
	},
	RoomPace: func(string) service.Pace { return service.Pace{Every: time.Second} },
	Split: func(_ service.Config, text string) []string {
		return split.Limit{Max: maxCharacters, Cost: escapedLength}.Markdown(text)
	},
	Open: open,
}

func escapedLength(r rune) int {
	if strings.ContainsRune("&<>", r) {
		return len("&amp;")
	}
	return 1
}

type app struct {
	api    *rest.Client
	config service.Config
	self   service.Memo[identity]
	reads  *rate.Limiter // of history and replies, which allow 50 calls a minute

	round    service.Round
	directs  map[string]string // user to channel
	listedAt time.Time         // when directs was fetched
}

type identity struct {
	Team string `json:"team_id"`
	User string `json:"user_id"`
}

func open(_ context.Context, config service.Config, surface adapters.Surface) service.Service {
	api := &rest.Client{
		Endpoint: surface.Endpoint, Auth: rest.Authorization("Bearer"), Base: rest.Base(config.Pin, "/api"),
		Explain: func(failed *pinned.Error) (string, time.Duration) { return rest.Body[verdict](failed).Error, 0 },
	}
	return &app{api: api, config: config, reads: service.Pace{Every: time.Minute / 48}.Limiter()}
}

// verdict is in every response. Slack refuses with status 200.
type verdict struct {
	OK     bool   `json:"ok"`
	Error  string `json:"error"`
	Needed string `json:"needed"`
}

// err gives a refusal the status that it stands for, from which follow its outcome
// and the remedy that the operator is shown.
func (v verdict) err() error {
	status, remedy := http.StatusBadRequest, ""
	switch v.Error {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		status, remedy = http.StatusUnauthorized, "; check the token that `secret` names"
	case "missing_scope":
		status, remedy = http.StatusForbidden, fmt.Sprintf("; give the app the scope %.100q and reinstall it", v.Needed)
	case "channel_not_found", "not_in_channel":
		status, remedy = http.StatusNotFound, "; check the id, and invite the app to the channel"
	case "ratelimited", "rate_limited", "service_unavailable":
		status = http.StatusServiceUnavailable
	case "internal_error", "fatal_error", "":
		status = http.StatusInternalServerError
	}
	return &pinned.Error{Fault: pinned.BadStatus, Status: status, Err: fmt.Errorf("%.100q%s", v.Error, remedy)}
}

func (a *app) call(ctx context.Context, call rest.Call, result any) error {
	var body json.RawMessage
	var said verdict
	err := a.api.Do(ctx, call, &body)
	if err == nil && (json.Unmarshal(body, &said) != nil || !said.OK) {
		err = said.err()
	}
	if err == nil && result != nil {
		err = json.Unmarshal(body, result)
	}
	if err != nil {
		return fmt.Errorf("slack %s: %w", strings.TrimPrefix(call.Path, "/"), err)
	}
	return nil
}

func (a *app) identify(ctx context.Context) (identity, error) {
	return a.self.Get(func(self *identity) error {
		if err := a.call(ctx, rest.Call{Method: http.MethodPost, Path: "/auth.test"}, self); err != nil {
			return err
		}
		if self.Team != a.config.Team {
			return &pinned.Error{Fault: pinned.Refused, Err: fmt.Errorf(
				"the token belongs to workspace %.30q, not %s; correct `team` or the token", self.Team, a.config.Team)}
		}
		return nil
	})
}

func (a *app) Probe(ctx context.Context) error {
	if _, err := a.identify(ctx); err != nil {
		return err
	}
	if _, err := a.listDirects(ctx); err != nil {
		return err
	}
	for _, room := range a.channels() {
		if err := a.call(ctx, rest.Call{Path: "/conversations.history", Query: url.Values{"channel": {room}, "limit": {"1"}}}, nil); err != nil {
			return fmt.Errorf("room %s: %w", room, err)
		}
	}
	return nil
}

type outgoing struct {
	Channel     string `json:"channel"` // a member's id stands for the direct chat
	Text        string `json:"text"`
	Thread      string `json:"thread_ts,omitempty"`
	Parse       string `json:"parse"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func (a *app) Send(ctx context.Context, reply adapters.Reply) error {
	if _, err := a.identify(ctx); err != nil {
		return service.Unsent(err)
	}
	message := outgoing{Channel: reply.Room, Text: escaper.Replace(reply.Text), Thread: reply.To, Parse: "none"}
	return a.call(ctx, rest.Call{Method: http.MethodPost, Path: "/chat.postMessage", Body: message}, nil)
}
