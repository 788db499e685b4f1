package chat_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const matrixBot = "@bot:chat.test"

// matrixFake has the bot in every room already, and forgets transaction ids at once, as
// a restarted server may. A token is a position in events.
type matrixFake struct {
	ledger
	events  []object
	changed chan struct{}
}

func newMatrix(*testing.T) fake { return &matrixFake{changed: make(chan struct{})} }

func (f *matrixFake) say(s said) string {
	f.Lock()
	defer f.Unlock()
	content := object{"msgtype": "m.text", "body": s.text}
	switch {
	case s.bot:
		content["msgtype"] = "m.notice"
	case s.attachment:
		content["msgtype"] = "m.image"
	case s.edit:
		content["m.relates_to"] = object{"rel_type": "m.replace", "event_id": "$0"}
	}
	if s.addressed {
		content["m.mentions"] = object{"user_ids": []string{matrixBot}}
	}
	return f.add(cmp.Or(s.room, "!"+s.from), s.from, s.age, content)
}

func (f *matrixFake) add(room, sender string, age time.Duration, content object) string {
	id := "$" + strconv.Itoa(len(f.events))
	f.events = append(f.events, object{
		"event_id": id, "type": "m.room.message", "room_id": room, "sender": sender,
		"origin_server_ts": time.Now().Add(-age).UnixMilli(), "content": content,
	})
	close(f.changed)
	f.changed = make(chan struct{})
	return id
}

func (f *matrixFake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, body := strings.TrimPrefix(r.URL.Path, "/_matrix/client/v3"), decode(r)
	if path == "/sync" {
		f.awaitNews(r)
	}
	f.Lock()
	defer f.Unlock()
	room, action, _ := strings.Cut(strings.TrimPrefix(path, "/rooms/"), "/")
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token:
		respond(w, http.StatusUnauthorized, object{"errcode": "M_UNKNOWN_TOKEN"})
	case path == "/account/whoami":
		respond(w, http.StatusOK, object{"user_id": matrixBot})
	case path == "/sync":
		respond(w, http.StatusOK, f.sync(position(r, "since", 0)))
	case action == "members":
		respond(w, http.StatusOK, members(room))
	case action == "messages":
		respond(w, http.StatusOK, f.messages(room, position(r, "to", 0), position(r, "from", len(f.events))))
	case strings.HasPrefix(action, "send/"):
		f.send(w, room, body)
	case strings.HasPrefix(action, "state/"):
		respond(w, http.StatusNotFound, object{"errcode": "M_NOT_FOUND"})
	default:
		respond(w, http.StatusOK, object{})
	}
}

func position(r *http.Request, name string, otherwise int) int {
	if n, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return n
	}
	return otherwise
}

func (f *matrixFake) awaitNews(r *http.Request) {
	f.Lock()
	quiet, changed := position(r, "since", -1) == len(f.events), f.changed
	f.Unlock()
	if quiet {
		select {
		case <-changed:
		case <-r.Context().Done():
		case <-time.After(time.Duration(position(r, "timeout", 0)) * time.Millisecond):
		}
	}
}

// latest returns, oldest first, a room's last n events in a range, and where they start.
func (f *matrixFake) latest(room string, from, to, n int) (events []object, start int) {
	for start = to; start > from && len(events) < n; start-- {
		if f.events[start-1]["room_id"] == room {
			events = slices.Insert(events, 0, f.events[start-1])
		}
	}
	return events, start
}

func (f *matrixFake) sync(since int) object {
	rooms := object{}
	for _, e := range f.events[since:] {
		events, start := f.latest(field(e, "room_id"), since, len(f.events), 10)
		rooms[field(e, "room_id")] = object{"timeline": object{"events": events, "limited": start > since, "prev_batch": strconv.Itoa(start)}}
	}
	return object{"next_batch": strconv.Itoa(len(f.events)), "rooms": object{"join": rooms}}
}

func (f *matrixFake) messages(room string, from, to int) object {
	events, start := f.latest(room, from, to, 100)
	slices.Reverse(events)
	if start > from {
		return object{"chunk": events, "end": strconv.Itoa(start)}
	}
	return object{"chunk": events}
}

func members(room string) object {
	users := []string{matrixBot, matrixNet.alice, matrixNet.bob}
	if strings.HasPrefix(room, "!@") {
		users = []string{matrixBot, room[1:]}
	}
	var chunk []object
	for _, user := range users {
		chunk = append(chunk, object{"state_key": user, "content": object{"membership": "join"}})
	}
	return object{"chunk": chunk}
}

func (f *matrixFake) send(w http.ResponseWriter, room string, content object) {
	if !f.allowPost("all", 11, 55*time.Second) {
		respond(w, http.StatusTooManyRequests, object{"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 7000})
		return
	}
	if len(must(json.Marshal(content))) > 64000 {
		respond(w, http.StatusRequestEntityTooLarge, object{"errcode": "M_TOO_LARGE"})
		return
	}
	id := f.add(room, matrixBot, 0, content)
	mentions, stated := content["m.mentions"].(object)
	f.accept(post{
		room: room, parent: field(content, "m.relates_to", "m.in_reply_to", "event_id"), text: field(content, "body"),
		pings:    !stated || len(mentions) > 0 || content["msgtype"] != "m.notice",
		previews: strings.Contains(field(content, "body"), "https://") && !strings.Contains(field(content, "formatted_body"), "<code>https://"),
	})
	respond(w, http.StatusOK, object{"event_id": id})
}
