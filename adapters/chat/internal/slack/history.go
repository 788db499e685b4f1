package slack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/rest"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

const (
	// watched is how many of a room's latest messages have their threads read. History
	// omits replies, and shows only the time of each thread's last one.
	watched = 100
	// maxPages bounds one catching up with a room, a thread or the list of direct chats.
	maxPages = 100
	// maxDirects is the most direct chats that are polled.
	maxDirects = 500
	// listEvery is how often new direct chats are looked for.
	listEvery = 10 * time.Second
)

type state struct {
	Team  string        `json:"team"`
	Marks service.Marks `json:"marks"`
}

type message struct {
	TS          string     `json:"ts"`
	Thread      string     `json:"thread_ts"`
	LatestReply string     `json:"latest_reply"`
	User        string     `json:"user"`
	ParentUser  string     `json:"parent_user_id"`
	BotID       string     `json:"bot_id"`
	Subtype     string     `json:"subtype"`
	Text        string     `json:"text"`
	Files       []struct{} `json:"files"`
}

type listing struct {
	Messages []message `json:"messages"`
	Channels []struct {
		ID   string `json:"id"`
		User string `json:"user"`
	} `json:"channels"`
	Metadata struct {
		Next string `json:"next_cursor"`
	} `json:"response_metadata"`
}

func (a *app) Fetch(ctx context.Context, from service.Position) (service.Page, error) {
	self, err := a.identify(ctx)
	if err != nil {
		return service.Page{}, err
	}
	at, err := service.StateOf[state](from)
	if err != nil {
		return service.Page{}, err
	}
	start := a.timestamp(from.Since)
	if at.Team != self.Team {
		at = state{Team: self.Team}
	}
	strangers, err := a.refreshDirects(ctx)
	if err != nil || len(strangers) > 0 {
		return service.Page{Strangers: strangers}, err
	}
	a.markRooms(&at, start)
	page, err := a.round.Poll(ctx, a.polled(), func(room string) (service.Page, error) {
		return a.read(ctx, self, room, at.Marks)
	})
	if err != nil {
		return page, err
	}
	return page.At(at)
}

// timestamp returns a local time as Slack writes it. It errs early.
func (a *app) timestamp(local time.Time) string {
	return strconv.FormatInt(a.api.ServerTime(local).Unix(), 10) + ".000000"
}

// markRooms gives a mark to each channel, each listed user and each direct chat. A user
// who first writes during a stop is so caught up with, and one who is newly listed is not.
func (a *app) markRooms(at *state, start string) {
	rooms := slices.Concat(a.channels(), a.config.Users)
	marks := at.Marks.For(rooms, start)
	if anyone, open := marks[service.Everyone]; open {
		others := slices.DeleteFunc(a.polled(), func(room string) bool { return slices.Contains(rooms, room) })
		maps.Copy(marks, at.Marks.For(others, anyone))
	}
	at.Marks = marks
}

// channels returns the listed rooms that are not direct chats.
func (a *app) channels() []string {
	return slices.DeleteFunc(slices.Clone(a.config.Rooms), userID.MatchString)
}

func (a *app) polled() []string {
	users := slices.DeleteFunc(slices.Sorted(maps.Keys(a.directs)), func(user string) bool { return !a.config.Hears(user) })
	return append(a.channels(), users[:min(len(users), maxDirects)]...)
}

// refreshDirects returns the unlisted users whose direct chats it has not seen before.
func (a *app) refreshDirects(ctx context.Context) ([]string, error) {
	if time.Since(a.listedAt) < listEvery {
		return nil, nil
	}
	directs, err := a.listDirects(ctx)
	if err != nil {
		return nil, err
	}
	var strangers []string
	for user := range directs {
		if a.directs[user] == "" && !a.config.Hears(user) {
			strangers = append(strangers, user)
		}
	}
	a.directs, a.listedAt = directs, time.Now()
	return strangers, nil
}

func (a *app) listDirects(ctx context.Context) (map[string]string, error) {
	directs := map[string]string{}
	err := a.pages(ctx, "/users.conversations", url.Values{"types": {"im"}, "limit": {"999"}}, func(page listing) bool {
		for _, channel := range page.Channels {
			if channel.User != "USLACKBOT" {
				directs[channel.User] = channel.ID
			}
		}
		return true
	})
	return directs, err
}

// pages passes each page of a listing to take, until that returns false.
func (a *app) pages(ctx context.Context, path string, query url.Values, take func(listing) bool) error {
	for range maxPages {
		var page listing
		if err := a.reads.Wait(ctx); err != nil {
			return err
		}
		if err := a.call(ctx, rest.Call{Path: path, Query: query}, &page); err != nil {
			return err
		}
		if !take(page) || page.Metadata.Next == "" {
			break
		}
		query.Set("cursor", page.Metadata.Next)
	}
	return nil
}

// read returns a room's messages after its mark, and moves the mark.
func (a *app) read(ctx context.Context, self identity, room string, marks service.Marks) (service.Page, error) {
	found, newest, err := a.after(ctx, cmp.Or(a.directs[room], room), marks[room])
	if err != nil {
		return service.Page{}, fmt.Errorf("room %s: %w", room, err)
	}
	var page service.Page
	for _, m := range found {
		page.Messages = append(page.Messages, m.translate(self, room))
	}
	marks[room] = newest
	return page, nil
}

// after returns, in order, the messages and replies from mark up to newest, the last
// that history knew of. A later reply waits for the next poll, or one mark would not do.
func (a *app) after(ctx context.Context, channel, mark string) (found []message, newest string, err error) {
	asked := a.timestamp(time.Now())
	err = a.pages(ctx, "/conversations.history", url.Values{"channel": {channel}, "limit": {strconv.Itoa(watched)}}, func(page listing) bool {
		found = append(found, page.Messages...)
		return len(found) < watched || found[len(found)-1].TS > mark
	})
	if err != nil {
		return nil, "", err
	}
	newest = mark
	for i, parent := range slices.Clone(found) {
		// A reply that came after the first page may be newer than a message on no page.
		if i < watched || parent.LatestReply < asked {
			newest = max(newest, parent.TS, parent.LatestReply)
		}
		if parent.LatestReply <= mark {
			continue
		}
		query := url.Values{"channel": {channel}, "ts": {parent.TS}, "oldest": {mark}, "limit": {"200"}}
		err := a.pages(ctx, "/conversations.replies", query, func(page listing) bool {
			found = append(found, page.Messages...)
			return true
		})
		if err != nil {
			return nil, "", err
		}
	}
	found = slices.DeleteFunc(found, func(m message) bool { return m.TS <= mark || m.TS > newest })
	slices.SortFunc(found, func(a, b message) int { return cmp.Compare(a.TS, b.TS) })
	return slices.CompactFunc(found, func(a, b message) bool { return a.TS == b.TS }), newest, nil
}

func (m message) translate(self identity, room string) service.Message {
	mention := "<@" + self.User + ">"
	event := adapters.Event{
		ID:     room + "/" + m.TS,
		Text:   unescaper.Replace(strings.TrimSpace(strings.TrimPrefix(m.Text, mention))),
		Sender: m.User, Room: room, Conversation: room, Direct: userID.MatchString(room),
	}
	if inThread := m.Thread != "" && m.Thread != m.TS; inThread || !event.Direct {
		event.ReplyTo = cmp.Or(m.Thread, m.TS)
		event.Conversation += "/" + event.ReplyTo
	}
	spoken := slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message"}, m.Subtype)
	translated := service.Message{
		Event:     event,
		Bot:       m.BotID != "" || m.User == self.User || m.User == "" || !spoken,
		Addressed: strings.Contains(m.Text, mention) || m.ParentUser == self.User,
	}
	if len(m.Files) > 0 {
		translated.Attachment = "a file"
	}
	return translated
}
