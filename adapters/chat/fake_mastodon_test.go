package chat_test

import (
	"cmp"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type mastodonFake struct {
	ledger
	notifications []object // the id of each is its index plus 95, so that ids gain a digit
	keys          map[string]time.Time
}

func newMastodon(*testing.T) fake { return &mastodonFake{keys: map[string]time.Time{}} }

func (f *mastodonFake) say(s said) string {
	f.Lock()
	defer f.Unlock()
	if s.edit || (s.room != "" && !s.addressed) {
		return "" // neither is a mention
	}
	id := strconv.Itoa(len(f.notifications) + 95)
	status := object{
		"id": "s" + id, "visibility": cmp.Or(s.room, "direct"),
		"content": `<p><span class="h-card"><a href="https://chat.test/@bot" class="u-url mention">@<span>bot</span></a></span> ` +
			strings.ReplaceAll(html.EscapeString(s.text), "\n", "<br />") + "</p>",
	}
	if s.attachment {
		status["media_attachments"] = []object{{"type": "image"}}
	}
	f.notifications = append(f.notifications, object{
		"id": id, "type": "mention", "created_at": time.Now().Add(-s.age), "status": status,
		"account": object{"id": s.from, "acct": strings.TrimSuffix(s.from, "@chat.test"), "bot": s.bot},
	})
	return "s" + id
}

func (f *mastodonFake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	posting := r.URL.Path == "/api/v1/statuses"
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token:
		respond(w, http.StatusUnauthorized, object{"error": "The access token is invalid"})
	case posting && !f.allowPost("all", 10, 10*time.Second), !posting && !f.allow("all", 10, 10*time.Second):
		w.Header().Set("X-RateLimit-Reset", time.Now().Add(7*time.Second).UTC().Format("2006-01-02T15:04:05.000000Z"))
		respond(w, http.StatusTooManyRequests, object{"error": "Too many requests"})
	case r.URL.Path == "/api/v1/accounts/verify_credentials":
		respond(w, http.StatusOK, object{"id": "1", "acct": "bot"})
	case r.URL.Path == "/api/v2/instance":
		respond(w, http.StatusOK, object{"domain": "chat.test", "configuration": object{"statuses": object{"max_characters": 500}}})
	case posting:
		f.create(w, r.Header.Get("Idempotency-Key"), decode(r))
	default:
		respond(w, http.StatusOK, f.page(r))
	}
}

func (f *mastodonFake) page(r *http.Request) []object {
	query := r.URL.Query()
	limit := min(must(strconv.Atoi(query.Get("limit"))), 80)
	from, to := 0, len(f.notifications)
	if id, err := strconv.Atoi(query.Get("max_id")); err == nil {
		to = id - 95
	}
	if id, err := strconv.Atoi(query.Get("min_id")); err == nil {
		from = max(id-94, 0)
		to = min(to, from+limit)
	}
	page := slices.Clone(f.notifications[max(from, to-limit):to])
	slices.Reverse(page)
	return page
}

var (
	leadingMention = regexp.MustCompile(`^@(\w+)(@\S+) `)
	anyMention     = regexp.MustCompile(`(^|[^\w/])@\w`)
)

func (f *mastodonFake) create(w http.ResponseWriter, key string, body object) {
	text, room, counted := field(body, "status"), field(body, "visibility"), 0
	if to := leadingMention.FindStringSubmatch(text); to != nil {
		text, counted = text[len(to[0]):], len(to[0])-len(to[2])
		if room == "direct" {
			room = to[1] + to[2]
		}
	}
	if counted+utf8.RuneCountInString(text) > 500 {
		respond(w, http.StatusUnprocessableEntity, object{"error": "Validation failed: Text character limit of 500 exceeded"})
		return
	}
	if time.Since(f.keys[key]) > time.Hour {
		f.keys[key] = time.Now()
		f.accept(post{
			room: room, parent: field(body, "in_reply_to_id"), text: strings.NewReplacer("\u2060", "", "[:]", ":").Replace(text),
			pings: anyMention.MatchString(text), previews: strings.Contains(text, "://"),
		})
	}
	respond(w, http.StatusOK, object{})
}
