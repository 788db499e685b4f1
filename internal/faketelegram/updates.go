package faketelegram

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"
)

// Message is something that is said to the bot.
type Message struct {
	From int64
	Chat int64 // zero is the private chat with From; a negative id is a group
	Text string
	At   time.Time // zero is now

	Bot       bool  // the sender is a bot
	Edit      bool  // it is a new version of an earlier message
	Photo     bool  // it is a photo, and Text its caption
	Topic     int64 // the forum topic
	RepliesTo int64 // the id of the user whose message it answers, such as BotID
}

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message,omitempty"`
	Edited  *message `json:"edited_message,omitempty"`
}

type message struct {
	ID      int64    `json:"message_id"`
	From    user     `json:"from"`
	Chat    chat     `json:"chat"`
	Date    int64    `json:"date"`
	Text    string   `json:"text,omitempty"`
	Caption string   `json:"caption,omitempty"`
	Photo   []photo  `json:"photo,omitempty"`
	Thread  int64    `json:"message_thread_id,omitempty"`
	InTopic bool     `json:"is_topic_message,omitempty"`
	Parent  *message `json:"reply_to_message,omitempty"`
}

type user struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	Username  string `json:"username,omitempty"`
}

type chat struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

type photo struct {
	FileID string `json:"file_id"`
}

func chatOf(id int64) chat {
	if id < 0 {
		return chat{ID: id, Type: "supergroup"}
	}
	return chat{ID: id, Type: "private"}
}

// Say sends text to the bot in a user's private chat, and returns the message's id.
func (s *Server) Say(from int64, text string) int64 {
	return s.Inject(Message{From: from, Text: text})
}

// Inject sends any message to the bot, and returns its id.
func (s *Server) Inject(m Message) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messageID++
	s.updateID++
	sent := &message{
		ID: s.messageID, From: user{ID: m.From, IsBot: m.Bot, FirstName: "Someone"},
		Chat: chatOf(cmp.Or(m.Chat, m.From)), Date: cmp.Or(m.At, time.Now()).Unix(),
		Text: m.Text, Thread: m.Topic, InTopic: m.Topic != 0,
	}
	if m.Photo {
		sent.Text, sent.Caption, sent.Photo = "", m.Text, []photo{{FileID: "photo"}}
	}
	if m.RepliesTo != 0 {
		sent.Parent = &message{ID: 1, From: user{ID: m.RepliesTo, IsBot: m.RepliesTo == BotID}, Chat: sent.Chat}
	}
	if m.Edit {
		s.updates = append(s.updates, update{ID: s.updateID, Edited: sent})
	} else {
		s.updates = append(s.updates, update{ID: s.updateID, Message: sent})
	}
	s.notify()
	return sent.ID
}

// RestartIDs makes update ids start low again, as they may after a silent week.
func (s *Server) RestartIDs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updates, s.updateID = nil, 0
}

// Unacknowledged returns how many updates Telegram would still deliver.
func (s *Server) Unacknowledged() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.updates)
}

// WaitAcknowledged waits until the bot has acknowledged every update.
func (s *Server) WaitAcknowledged() {
	s.t.Helper()
	if !s.await(func() bool { return len(s.updates) == 0 }) {
		s.t.Fatalf("%d updates were not acknowledged", s.Unacknowledged())
	}
}

type poll struct {
	Offset  int64 `json:"offset"`
	Limit   int   `json:"limit"`
	Timeout int   `json:"timeout"`
}

func (s *Server) getUpdates(ctx context.Context, p poll) answer {
	timeout := time.NewTimer(time.Duration(p.Timeout) * time.Second)
	defer timeout.Stop()
	s.mu.Lock()
	s.poller++
	me := s.poller
	s.updates = slices.DeleteFunc(s.updates, func(u update) bool { return u.ID < p.Offset })
	s.notify()
	s.mu.Unlock()
	for {
		s.mu.Lock()
		ousted, changed := s.poller != me, s.changed
		ready := slices.Clone(s.updates[:min(len(s.updates), cmp.Or(p.Limit, 100), 100)])
		s.mu.Unlock()
		if ousted {
			return failure(http.StatusConflict, "terminated by other getUpdates request")
		}
		if len(ready) > 0 {
			return success(ready)
		}
		select {
		case <-changed:
			continue
		case <-timeout.C:
		case <-ctx.Done():
		case <-s.closed:
		}
		return success([]update{})
	}
}
