package irc

import (
	"strings"

	"github.com/ergochat/irc-go/ircfmt"
	"github.com/ergochat/irc-go/ircmsg"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

// translate reads a PRIVMSG.
func (s *session) translate(m ircmsg.Message) service.Message {
	nick, text := m.Nick(), param(m, 1)
	sender := fold(nick)
	if !s.config.TrustNicks {
		_, account := m.GetTag("account")
		if sender = guest + sender; account != "" {
			sender = fold(account)
		}
	}
	event := adapters.Event{Sender: sender, Room: fold(param(m, 0)), ReplyTo: nick}
	if event.Room == fold(s.nick) {
		event.Room, event.Direct = sender, true
	}
	event.Conversation = event.Room
	message := service.Message{
		Event: event,
		Bot:   m.HasTag("bot") || m.HasTag("draft/bot") || m.HasTag("inspircd.org/bot") || fold(nick) == fold(s.nick) || !name.MatchString(nick),
	}
	if strings.HasPrefix(text, "\x01") {
		return message // a CTCP request has nothing to answer
	}
	message.Text = ircfmt.Strip(text)
	if at := strings.IndexAny(message.Text, ":, "); at > 0 && s.answersTo(strings.TrimPrefix(message.Text[:at], "@")) {
		message.Text, message.Addressed = strings.TrimSpace(message.Text[at+1:]), true
	}
	return message
}

// answersTo accepts the configured nick too, which people go on using while the bot has a stand-in.
func (s *session) answersTo(nick string) bool {
	return fold(nick) == fold(s.nick) || fold(nick) == fold(s.config.Nick)
}
