package faketelegram

import (
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"golang.org/x/time/rate"
)

const maxUnits = 4096

// Sent is a message that the bot sent and Telegram accepted.
type Sent struct {
	Chat      int64    `json:"chat_id"`
	Text      string   `json:"text"`
	Topic     int64    `json:"message_thread_id"`
	ParseMode string   `json:"parse_mode"`
	Entities  []Entity `json:"entities"`
	Reply     struct {
		MessageID int64 `json:"message_id"`
	} `json:"reply_parameters"`
	Preview struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	At time.Time `json:"-"`
}

// Entity marks a part of a message, in UTF-16 units.
type Entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

// Sent returns the messages accepted so far, oldest first.
func (s *Server) Sent() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

// WaitSent waits until at least n messages have been accepted, and returns them all.
func (s *Server) WaitSent(n int) []Sent {
	s.t.Helper()
	if !s.await(func() bool { return len(s.sent) >= n }) {
		s.t.Fatalf("want %d messages, got %+v", n, s.Sent())
	}
	return s.Sent()
}

// WaitText waits for a message that contains text, and returns the first.
func (s *Server) WaitText(text string) Sent {
	s.t.Helper()
	matches := func(m Sent) bool { return strings.Contains(m.Text, text) }
	if !s.await(func() bool { return slices.ContainsFunc(s.sent, matches) }) {
		s.t.Fatalf("want a message with %q, got %+v", text, s.Sent())
	}
	sent := s.Sent()
	return sent[slices.IndexFunc(sent, matches)]
}

// Unlimited lifts the rate limits, for a fleet that sets sends_per_second.
func (s *Server) Unlimited() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlimited = true
}

// Throttled returns how many messages were refused for passing a rate limit.
func (s *Server) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.throttled
}

func (s *Server) sendMessage(m Sent) answer {
	units := len(utf16.Encode([]rune(m.Text)))
	switch {
	case m.Chat == 0:
		return failure(http.StatusBadRequest, "chat not found")
	case strings.TrimSpace(m.Text) == "":
		return failure(http.StatusBadRequest, "message text is empty")
	case units > maxUnits:
		return failure(http.StatusBadRequest, "message is too long")
	case slices.ContainsFunc(m.Entities, func(e Entity) bool { return e.Offset+e.Length > units }):
		return failure(http.StatusBadRequest, "an entity ends after the text")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unlimited && !s.withinRate(m.Chat) {
		s.throttled++
		return tooMany(1)
	}
	m.At = time.Now()
	s.sent = append(s.sent, m)
	s.messageID++
	s.notify()
	return success(message{ID: s.messageID, From: user{ID: BotID, IsBot: true}, Chat: chatOf(m.Chat), Date: m.At.Unix(), Text: m.Text})
}

// withinRate allows 30 messages a second in all, one a second in a chat and 20 a
// minute in a group. Like Telegram, it lets a short burst pass.
func (s *Server) withinRate(chat int64) bool {
	if s.chats[chat] == nil {
		every := time.Second
		if chat < 0 {
			every = time.Minute / 20
		}
		s.chats[chat] = rate.NewLimiter(rate.Every(every), 3)
	}
	return s.chats[chat].Allow() && s.overall.Allow()
}

func tooMany(seconds int) answer {
	refusal := failure(http.StatusTooManyRequests, "retry later")
	refusal.Parameters = map[string]int{"retry_after": seconds}
	return refusal
}
