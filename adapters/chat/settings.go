package chat

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/discord"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/irc"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/mastodon"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/matrix"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/slack"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/telegram"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/terminal"
)

// maxListed is the most users, and the most rooms, that can be listed. A position in
// each must fit in one cursor.
const maxListed = 500

// networked lists the services that are reached at a URL.
var networked = []service.Kind{telegram.Kind, slack.Kind, matrix.Kind, mastodon.Kind, discord.Kind, irc.Kind}

// table is the agent's adapter table. An id is a string, or a number without quotes.
type table struct {
	Service       string `toml:"service"`
	Users         []any  `toml:"users"`
	Rooms         []any  `toml:"rooms"`
	Team          string `toml:"team"`
	Nick          string `toml:"nick"`
	Account       string `toml:"account"`
	TrustNicks    bool   `toml:"trust_nicks"`
	MaxCharacters int    `toml:"max_characters"`
}

func configure(settings adapters.Settings) (service.Kind, service.Config, error) {
	var t table
	if err := settings.Decode(&t); err != nil {
		return service.Kind{}, service.Config{}, err
	}
	kind, err := chooseKind(settings, t.Service)
	if err != nil {
		return kind, service.Config{}, err
	}
	config := service.Config{
		Pin: settings.Pin, HasSecret: settings.HasSecret,
		Team: t.Team, Nick: t.Nick, Account: t.Account, TrustNicks: t.TrustNicks, MaxCharacters: t.MaxCharacters,
	}
	var badUsers, badRooms error
	config.Users, badUsers = parseIDs("users", t.Users, kind.User)
	config.Rooms, badRooms = parseIDs("rooms", t.Rooms, kind.Room)
	faults := []error{badUsers, badRooms, t.checkOwners(kind.Name)}
	if kind.Secret != "" && !settings.HasSecret {
		faults = append(faults, &adapters.SettingError{
			Key:     []string{"secret"},
			Problem: fmt.Sprintf("%s needs %s; put it in an environment variable and name that in `secret`", kind.Name, kind.Secret),
		})
	}
	if kind.Complete != nil {
		faults = append(faults, kind.Complete(&config))
	}
	return kind, config, errors.Join(faults...)
}

func chooseKind(settings adapters.Settings, name string) (service.Kind, error) {
	if settings.PinKind == adapters.PinTerminal {
		if name != "" && name != terminal.Kind.Name {
			return service.Kind{}, badPin("the pin is the terminal but the service is %q; set the pin to that service's URL", name)
		}
		return terminal.Kind, nil
	}
	pin, err := url.Parse(settings.Pin)
	if settings.PinKind != adapters.PinURL || err != nil {
		return service.Kind{}, badPin(`a chat is pinned to "terminal" or to a URL such as https://api.telegram.org`)
	}
	var names []string
	for _, kind := range networked {
		names = append(names, kind.Name)
		speaks := strings.TrimSuffix(pin.Scheme, "s") == kind.Scheme
		switch {
		case kind.Name == name && !speaks:
			return kind, badPin("%s needs a pin that starts with %ss://", name, kind.Scheme)
		case kind.Name == name, name == "" && speaks && kind.Implied != nil && kind.Implied(pin.Hostname()):
			return kind, nil
		}
	}
	choices := strings.Join(names, ", ")
	if name == "" {
		return service.Kind{}, service.BadSetting("service", "the pin does not say which chat service this is; set `service` to one of %s", choices)
	}
	return service.Kind{}, service.BadSetting("service", "no service called %q is reached at a URL; use one of %s", name, choices)
}

func badPin(format string, args ...any) error {
	return &adapters.SettingError{Key: []string{"pin"}, Problem: fmt.Sprintf(format, args...)}
}

// checkOwners refuses a key that belongs to another service, since it would do nothing.
func (t table) checkOwners(name string) error {
	var faults []error
	for _, key := range []struct {
		name, owner string
		set         bool
	}{
		{"team", "slack", t.Team != ""},
		{"nick", "irc", t.Nick != ""},
		{"account", "irc", t.Account != ""},
		{"trust_nicks", "irc", t.TrustNicks},
		{"max_characters", "mastodon", t.MaxCharacters != 0},
	} {
		if key.set && key.owner != name {
			faults = append(faults, service.BadSetting(key.name, "`%s` is a setting of %s, not of %s; remove it", key.name, key.owner, name))
		}
	}
	return errors.Join(faults...)
}

func parseIDs(key string, values []any, shape service.ID) ([]string, error) {
	if len(values) > maxListed {
		return nil, service.BadSetting(key, "`%s` has %d entries and the limit is %d; divide them among several agents", key, len(values), maxListed)
	}
	var ids []string
	for _, value := range values {
		id, _ := value.(string)
		if number, ok := value.(int64); ok {
			id = strconv.FormatInt(number, 10)
		}
		id = shape.Normal(id)
		if everyone := key == "users" && id == service.Everyone; !everyone && !shape.Matches(id) {
			return nil, service.BadSetting(key, "%q in `%s` is not %s", fmt.Sprint(value), key, shape.About)
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
