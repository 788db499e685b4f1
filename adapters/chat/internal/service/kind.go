package service

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
)

// Kind is what is known of a service before it is opened.
type Kind struct {
	Name   string
	Scheme string // of the pin, without TLS: http or irc
	// Implied reports whether a pin's host is enough to choose this service. It may be nil.
	Implied func(host string) bool
	Secret  string // what the secret must be; empty if none is required

	User, Room ID
	// Complete checks the service's own settings and fills in defaults. It may be nil.
	Complete func(*Config) error

	Pace       Pace                   // of all sends
	RoomPace   func(room string) Pace // of the sends to one room; may be nil
	Repeatable bool
	Split      func(config Config, text string) []string
	// Open touches nothing outside. Work that the service starts ends with ctx.
	Open func(ctx context.Context, config Config, surface adapters.Surface) Service
}

// Config is the checked settings of an agent.
type Config struct {
	Roster
	Pin       string
	HasSecret bool

	Team          string // Slack
	Nick, Account string // IRC
	TrustNicks    bool   // IRC
	MaxCharacters int    // Mastodon
}

// BadSetting is a fault in one key of the adapter table.
func BadSetting(key, format string, args ...any) error {
	return &adapters.SettingError{Key: []string{"adapter", key}, Problem: fmt.Sprintf(format, args...)}
}

// ID is the shape of a user's or a room's id.
type ID struct {
	Pattern *regexp.Regexp
	About   string              // completes "... is not", and says where to find one
	Fold    func(string) string // gives the one form of an id that has several; may be nil
}

// Normal returns the form in which ids are compared.
func (i ID) Normal(id string) string {
	id = strings.TrimSpace(id)
	if i.Fold != nil {
		return i.Fold(id)
	}
	return id
}

// Matches reports whether id has the shape.
func (i ID) Matches(id string) bool { return i.Pattern.MatchString(id) }

// Everyone in Users stands for any user.
const Everyone = "*"

// Roster is who is heard, and where.
type Roster struct{ Users, Rooms []string }

// Hears reports whether a user is listed.
func (r Roster) Hears(user string) bool {
	return slices.Contains(r.Users, user) || slices.Contains(r.Users, Everyone)
}

// Lists reports whether a room is listed.
func (r Roster) Lists(room string) bool { return slices.Contains(r.Rooms, room) }

// Unlisted returns the ids that must be listed before an event is heard.
func (r Roster) Unlisted(event adapters.Event) []string {
	var ids []string
	if !r.Hears(event.Sender) {
		ids = append(ids, event.Sender)
	}
	if !event.Direct && !r.Lists(event.Room) {
		ids = append(ids, event.Room)
	}
	return ids
}

// Pace is a rate limit. The zero Pace is none.
type Pace struct {
	Every time.Duration
	Burst int // zero is one
}

// Limiter returns a new limiter that keeps the pace.
func (p Pace) Limiter() *rate.Limiter { return rate.NewLimiter(rate.Every(p.Every), max(p.Burst, 1)) }
