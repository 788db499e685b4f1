package chat_test

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const discordBot = "900"

type discordFake struct {
	ledger
	channels map[string][]object // oldest first; a direct chat's id is 7 and the user's
	lastID   int64
	nonces   map[string]time.Time
	typing   int
}

func newDiscord(*testing.T) fake {
	return &discordFake{channels: map[string][]object{"500": nil, "509": nil}, nonces: map[string]time.Time{}}
}

func (f *discordFake) say(s said) string {
	f.Lock()
	defer f.Unlock()
	if s.edit {
		return "" // an edit keeps its id, so polling never shows it
	}
	m := object{"type": 0, "content": s.text, "author": object{"id": s.from, "bot": s.bot}, "referenced_message": nil}
	if s.addressed {
		m["content"], m["mentions"] = "<@"+discordBot+"> "+s.text, []object{{"id": discordBot}}
	}
	if s.attachment {
		m["attachments"] = []object{{"filename": "a.png"}}
	}
	return f.add(cmp.Or(s.room, "7"+s.from), s.age, m)
}

func (f *discordFake) add(channel string, age time.Duration, m object) string {
	f.lastID = max(f.lastID+1, (time.Now().Add(-age).UnixMilli()-1420070400000)<<22)
	m["id"] = strconv.FormatInt(f.lastID, 10)
	f.channels[channel] = append(f.channels[channel], m)
	return field(m, "id")
}

func (f *discordFake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	path, body := strings.TrimPrefix(r.URL.Path, "/api/v10"), decode(r)
	channel, action, _ := strings.Cut(strings.TrimPrefix(path, "/channels/"), "/")
	_, exists := f.channels[channel]
	posting := r.Method == http.MethodPost && action == "messages"
	switch {
	case r.Header.Get("Authorization") != "Bot "+token, !strings.HasPrefix(r.UserAgent(), "DiscordBot ("):
		respond(w, http.StatusUnauthorized, object{"message": "401: Unauthorized"})
	case !f.allow("all", 50, time.Second), posting && !f.allowPost(channel, 5, 5*time.Second):
		respond(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": 7.25})
	case path == "/users/@me":
		respond(w, http.StatusOK, object{"id": discordBot, "bot": true})
	case path == "/users/@me/channels":
		respond(w, http.StatusOK, object{"id": "7" + field(body, "recipient_id")})
	case !exists && !strings.HasPrefix(channel, "7"):
		respond(w, http.StatusForbidden, object{"message": "Missing Access"})
	case action == "typing":
		f.typing++
		w.WriteHeader(http.StatusNoContent)
	case posting:
		f.create(w, channel, body)
	default:
		after := must(strconv.ParseInt(r.URL.Query().Get("after"), 10, 64))
		later := slices.DeleteFunc(slices.Clone(f.channels[channel]), func(m object) bool {
			return must(strconv.ParseInt(field(m, "id"), 10, 64)) <= after
		})
		later = later[:min(len(later), 100)]
		slices.Reverse(later)
		respond(w, http.StatusOK, later)
	}
}

func (f *discordFake) create(w http.ResponseWriter, channel string, body object) {
	text, nonce := field(body, "content"), field(body, "nonce")
	if utf8.RuneCountInString(text) > 2000 || len(nonce) > 25 {
		respond(w, http.StatusBadRequest, object{"message": "Invalid Form Body"})
		return
	}
	if body["enforce_nonce"] != true || time.Since(f.nonces[nonce]) > 2*time.Minute {
		f.nonces[nonce] = time.Now()
		f.add(channel, 0, object{"content": text, "author": object{"id": discordBot, "bot": true}})
		allowed, _ := body["allowed_mentions"].(object)
		parse, limited := allowed["parse"].([]any)
		f.accept(post{
			room: strings.TrimPrefix(channel, "7"), parent: field(body, "message_reference", "message_id"), text: text,
			pings: !limited || len(parse) > 0 || allowed["replied_user"] == true, previews: body["flags"] != 4.0,
		})
	}
	respond(w, http.StatusOK, object{})
}
