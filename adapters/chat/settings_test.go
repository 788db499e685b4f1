package chat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/adapters/chat"
	"github.com/bulkhead/bulkhead/internal/strict"
)

const telegramPin = "https://api.telegram.org"

func TestSettingsThatAreUnderstood(t *testing.T) {
	for _, c := range []struct{ pin, table, want string }{
		{"terminal", "", "terminal [user] [user]"},
		{telegramPin, "", "telegram [] []"},
		{telegramPin, "users = [42, '42', ' 43 ', '*']\nrooms = [-1001234567890123]", "telegram [42 43 *] [-1001234567890123]"},
		{"https://slack.com/api", "team = 'T012'\nusers = ['U012']", "slack [U012] []"},
		{"https://discord.com", "users = [1234567890123456789]", "discord [1234567890123456789] []"},
		{"https://example.org", "service = 'mastodon'\nusers = ['@Al@Example.org']\nrooms = ['unlisted']", "mastodon [al@example.org] [unlisted]"},
		{"ircs://irc.example.org", ircTable, "irc [alice] [#team]"},
	} {
		got := must(chat.New(settings(c.pin, c.table, true))).Describe().Chat
		equal(t, []string{fmt.Sprint(got.Service, " ", got.Users, got.Rooms)}, c.want)
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	for _, c := range []struct{ pin, table, key, remedy string }{
		{"terminal", "service = 'telegram'", "pin", "that service's URL"},
		{"terminal", "users = ['42']", "adapter.users", "always heard"},
		{"https://example.org", "", "adapter.service", "telegram, slack"},
		{"https://example.org", "service = 'telegramm'", "adapter.service", "telegram, slack"},
		{"https://example.org", "service = 'irc'", "pin", "ircs://"},
		{telegramPin, "", "secret", "@BotFather"},
		{telegramPin, "users = ['@alice']", "adapter.users", "supervisor status"},
		{telegramPin, "users = [4.5]", "adapter.users", "number"},
		{telegramPin, "users = [" + strings.Repeat("1,", 501) + "]", "adapter.users", "limit is 500"},
		{telegramPin, "rooms = ['*']", "adapter.rooms", "chat's number"},
		{telegramPin, "nick = 'bot'", "adapter.nick", "setting of irc"},
		{"https://slack.com", "", "adapter.team", "workspace's id"},
		{"https://slack.com", "rooms = ['#general']", "adapter.rooms", "channel id"},
		{"https://example.org", "service = 'matrix'\nrooms = ['#team:example.org']", "adapter.rooms", "alias"},
		{"https://example.org", "service = 'mastodon'\nusers = ['alice']", "adapter.users", "with its domain"},
		{"https://example.org", "service = 'mastodon'\nmax_characters = 5", "adapter.max_characters", "at least"},
		{"ircs://example.org", `nick = "a\r\nQUIT"`, "adapter.nick", "letters"},
		{"ircs://example.org", "rooms = ['#a,#b']", "adapter.rooms", "channel"},
		{"ircs://example.org", "nick = 'bot'\naccount = 'bot'", "adapter.account", "password"},
	} {
		_, err := chat.New(settings(c.pin, c.table, false))
		found := false
		for _, fault := range strict.SettingErrors(err) {
			found = found || strings.Join(fault.Key, ".") == c.key && strings.Contains(fault.Problem, c.remedy)
		}
		if !found {
			t.Errorf("%s with %.60q: got %v, want %q at %s", c.pin, c.table, err, c.remedy, c.key)
		}
	}
}
