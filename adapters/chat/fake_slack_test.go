package chat_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type slackFake struct {
	ledger
	channels map[string][]object // oldest first, with replies
	clock    int64               // the latest timestamp, in microseconds
}

func newSlack(*testing.T) fake {
	return &slackFake{channels: map[string][]object{"C001": nil, "C009": nil}}
}

func (f *slackFake) say(s said) string {
	f.Lock()
	defer f.Unlock()
	m := object{"user": s.from, "text": strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(s.text)}
	if s.addressed {
		m["text"] = "<@UBOT> " + field(m, "text")
	}
	if s.bot {
		m["bot_id"] = "B002"
	}
	if s.edit {
		m["subtype"] = "message_changed"
	}
	if s.attachment {
		m["subtype"], m["files"] = "file_share", []object{{"id": "F1"}}
	}
	return cmp.Or(s.thread, f.add(cmp.Or(s.room, "D"+s.from), s.thread, s.age, m))
}

func (f *slackFake) add(channel, thread string, age time.Duration, m object) string {
	f.clock = max(f.clock+1, time.Now().Add(-age).UnixMicro())
	ts := fmt.Sprintf("%010d.%06d", f.clock/1e6, f.clock%1e6)
	m["ts"] = ts
	for _, parent := range f.channels[channel] {
		if parent["ts"] == thread {
			parent["thread_ts"], parent["latest_reply"] = thread, ts
			m["thread_ts"], m["parent_user_id"] = thread, parent["user"]
		}
	}
	f.channels[channel] = append(f.channels[channel], m)
	return ts
}

func (f *slackFake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	method, body := strings.TrimPrefix(r.URL.Path, "/api/"), decode(r)
	if method == "chat.postMessage" && !f.allowPost(field(body, "channel"), 2, 2*time.Second) ||
		method != "chat.postMessage" && !f.allow(method, 50, time.Minute) {
		w.Header().Set("Retry-After", "7")
		respond(w, http.StatusTooManyRequests, object{"ok": false, "error": "ratelimited"})
		return
	}
	var result object
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token:
		result = object{"error": "invalid_auth"}
	case method == "auth.test":
		result = object{"team_id": "T001", "user_id": "UBOT"}
	case method == "users.conversations":
		result = f.directs()
	case method == "conversations.history", method == "conversations.replies":
		result = f.history(r)
	case method == "chat.postMessage":
		result = f.postMessage(body)
	default:
		result = object{"error": "unknown_method"}
	}
	result["ok"] = result["error"] == nil
	respond(w, http.StatusOK, result)
}

func (f *slackFake) directs() object {
	var channels []object
	for id := range f.channels {
		if user, ok := strings.CutPrefix(id, "D"); ok {
			channels = append(channels, object{"id": id, "user": user})
		}
	}
	return object{"channels": channels}
}

// history gives a channel newest first without replies, or a thread oldest first.
func (f *slackFake) history(r *http.Request) object {
	query := r.URL.Query()
	messages, exists := f.channels[query.Get("channel")]
	if !exists {
		return object{"error": "not_in_channel"}
	}
	thread := query.Get("ts")
	messages = slices.DeleteFunc(slices.Clone(messages), func(m object) bool {
		if thread == "" {
			return m["parent_user_id"] != nil
		}
		return m["ts"] != thread && (m["thread_ts"] != thread || field(m, "ts") <= query.Get("oldest"))
	})
	if thread == "" {
		slices.Reverse(messages)
	}
	from, _ := strconv.Atoi(query.Get("cursor"))
	to := min(len(messages), from+must(strconv.Atoi(query.Get("limit"))))
	result := object{"messages": messages[from:to]}
	if to < len(messages) {
		result["response_metadata"] = object{"next_cursor": strconv.Itoa(to)}
	}
	return result
}

func (f *slackFake) postMessage(body object) object {
	room, text, thread := field(body, "channel"), field(body, "text"), field(body, "thread_ts")
	if utf8.RuneCountInString(text) > 4000 {
		return object{"error": "msg_too_long"}
	}
	channel := room
	if strings.HasPrefix(room, "U") {
		channel = "D" + room
	}
	ts := f.add(channel, thread, 0, object{"user": "UBOT", "bot_id": "B001", "text": text})
	f.accept(post{
		room: room, parent: thread, text: strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace(text),
		pings:    strings.Contains(text, "<") || body["link_names"] != nil || body["parse"] == "full",
		previews: body["unfurl_links"] != false || body["unfurl_media"] != false,
	})
	return object{"ts": ts}
}
