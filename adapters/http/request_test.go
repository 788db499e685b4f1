package http_test

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	adapter "github.com/bulkhead/bulkhead/adapters/http"
)

type args = map[string]string

func TestRequests(t *testing.T) {
	for _, test := range []struct {
		name, operation string
		args            args
		want            string
	}{
		{"path and query", `call = "GET /a/{n}?x=1"
			params = { n = "integer", q = "text", state = { one_of = ["open"], optional = true } }
			fixed = { limit = 5, tag = ["a", "b"] }`,
			args{"n": "7", "q": "a&b=c"}, "GET /api/a/7?limit=5&q=a%26b%3Dc&tag=a&tag=b&x=1"},
		{"slot in a query value", `call = "GET /search?q={words}+repo:shop&page={page}"
			params = { words = "text", page = { type = "integer", optional = true } }`,
			args{"words": "{page}"}, "GET /api/search?q=%7Bpage%7D+repo%3Ashop"},
		{"action suffix", `call = "DELETE /jobs/{id}.json"
			params = { id = "text" }`, args{"id": "7:cancel 100%"}, "DELETE /api/jobs/7%3Acancel%20100%25.json"},
		{"unescaped declared path", `call = "GET /my café"`, nil, "GET /api/my%20caf%C3%A9"},
		{"typed JSON", `call = "PATCH /a"
			params = { n = "integer", on = "boolean", x = "number", "fields.summary" = "text" }
			fixed = { fields = { project = "SHOP" }, labels = [3] }`,
			args{"n": "9007199254740993", "on": "true", "x": "1.5", "fields.summary": `","admin":"1`, "labels": "9"},
			`PATCH /api/a application/json {"fields":{"project":"SHOP","summary":"\",\"admin\":\"1"},"labels":[3],"n":9007199254740993,"on":true,"x":1.5}`},
		{"form", `call = "PUT /a"
			body = "form"
			params = { text = "text" }
			fixed = { draft = true }`,
			args{"text": "x&draft=false"}, "PUT /api/a application/x-www-form-urlencoded draft=true&text=x%26draft%3Dfalse"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t, serving("", ""))
			if _, err := s.open(t, "[operations.op]\n"+test.operation).Perform(t.Context(), adapters.Call{Operation: "op", Args: test.args}); err != nil {
				t.Fatal(err)
			}
			r := s.last()
			if got := strings.TrimSpace(strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.body}, " ")); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAuthAndBarePin(t *testing.T) {
	for table, want := range map[string]string{
		``:                                       "/feed/ Bearer " + token,
		`auth = "Authorization: token {secret}"`: "/feed/ token " + token,
		`auth = "?key={secret}"`:                 "/feed/?key=" + token + " ",
		`auth = "basic bot:{secret}"`:            "/feed/ Basic Ym90OnRyYWNrZXItdG9rZW4tMDEyMzQ1Njc4OQ==",
		`poll.call = "GET ?feed=rss2"`:           "/feed/?feed=rss2 Bearer " + token,
	} {
		s := newSite(t, serving("", ""))
		a := adaptertest.Fixture{Pin: s.URL + "/feed/", Secret: token, Table: table}.Open(t, adapter.New)
		if _, err := a.Perform(t.Context(), adapters.Call{Operation: "read"}); err != nil {
			t.Fatal(err)
		}
		if got := s.last().RequestURI + " " + s.last().Header.Get("Authorization"); got != want {
			t.Errorf("%s: got %q, want %q", table, got, want)
		}
	}
}

const slotted = `[operations.op]
call = "POST /repos/{name}/issues?state=open&q={query}"
params = { name = "text", query = "text", body = "text" }
fixed = { draft = true }`

var escapes = []string{"", ".", "..", "a/b", `a\b`, "%2e%2E", "a%2Fb", "a%252fb", "..;x", " .. ", "a\nb", "%00", "%zz%2f"}

func TestPathValuesThatWouldLeaveAreRejected(t *testing.T) {
	s := newSite(t, serving("", ""))
	a := s.open(t, slotted)
	for _, value := range escapes {
		call := adapters.Call{Operation: "op", Args: args{"name": value, "query": "", "body": ""}}
		_, performed := a.Perform(t.Context(), call)
		for _, err := range []error{performed, a.(adapters.Checker).Check(call)} {
			if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.Rejected {
				t.Errorf("%q: got %v, want a rejection", value, err)
			}
		}
	}
	if len(s.seen()) > 0 {
		t.Errorf("%s was sent", s.last().RequestURI)
	}
}

// staysPut sends value in every slot, and fails if the request has another shape
// than the declared one. It reports whether the value was accepted.
func staysPut(t rapid.TB, s *site, a adapters.Adapter, value string) bool {
	sent := len(s.seen())
	if _, err := a.Perform(context.Background(), adapters.Call{Operation: "op", Args: args{"name": value, "query": value, "body": value}}); err != nil {
		if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.Rejected || len(s.seen()) != sent {
			t.Fatalf("%q: %v", value, err)
		}
		return false
	}
	r := s.last()
	if r.URL.Path != "/api/repos/"+value+"/issues" {
		t.Fatalf("%q arrived as %q", value, r.URL.Path)
	}
	for decoded, err := r.URL.Path, error(nil); err == nil; decoded, err = url.PathUnescape(decoded) {
		if path.Clean(decoded) != decoded || strings.Count(decoded, "/") != 4 {
			t.Fatalf("%q can decode to %q", value, decoded)
		}
		if !strings.Contains(decoded, "%") {
			break
		}
	}
	if want := (url.Values{"state": {"open"}, "q": {value}}).Encode(); r.URL.Query().Encode() != want {
		t.Fatalf("%q gave the query %s", value, r.URL.RawQuery)
	}
	var body map[string]any
	if err := json.Unmarshal([]byte(r.body), &body); err != nil || !maps.Equal(body, map[string]any{"draft": true, "body": string([]rune(value))}) {
		t.Fatalf("%q gave the body %s", value, r.body)
	}
	return true
}

func TestValuesStayPut(t *testing.T) {
	s := newSite(t, serving("", ""))
	a := s.open(t, slotted)
	piece := rapid.SampledFrom([]string{".", "/", "%", "25", "2e", "2f", "?", "&", "=", "#", ";", "+", " ", `"`, "{query}", "a", "é"})
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		if staysPut(t, s, a, strings.Join(rapid.SliceOfN(rapid.OneOf(piece, piece, rapid.StringN(1, 2, -1)), 0, 6).Draw(t, "pieces"), "")) {
			accepted++
		}
	})
	if accepted == 0 {
		t.Error("no value was accepted, so nothing was shown")
	}
}

func FuzzValuesStayPut(f *testing.F) {
	for _, seed := range append([]string{"shop", "a?b#c", "100%", "\xff"}, escapes...) {
		f.Add(seed)
	}
	s := newSite(f, serving("", ""))
	a := s.open(f, slotted)
	f.Fuzz(func(t *testing.T, value string) { staysPut(t, s, a, value[:min(len(value), 1000)]) })
}

func TestFailures(t *testing.T) {
	elsewhere := newSite(t, serving("", ""))
	for status, want := range map[int][2]adapters.Outcome{ // a read, then a change
		http.StatusMovedPermanently:    {adapters.Rejected, adapters.Rejected},
		http.StatusFound:               {adapters.Rejected, adapters.Unknown},
		http.StatusUnprocessableEntity: {adapters.Rejected, adapters.Rejected},
		http.StatusTooManyRequests:     {adapters.TryAgain, adapters.TryAgain},
		http.StatusBadGateway:          {adapters.TryAgain, adapters.Unknown},
	} {
		a := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"message":"title is required","trace":"`+strings.Repeat("é", 5000)+`"}`)
		}).open(t, `operations = { get.call = "GET /a", post.call = "POST /a" }`)
		for i, name := range []string{"get", "post"} {
			_, err := a.Perform(t.Context(), adapters.Call{Operation: name})
			outcome, after := adapters.OutcomeOf(err)
			if outcome != want[i] || outcome == adapters.TryAgain && after != 7*time.Second {
				t.Fatalf("%s with %d: %s after %v, want %s", name, status, outcome, after, want[i])
			}
			if !strings.Contains(err.Error(), "title is required") || len(err.Error()) > 800 {
				t.Errorf("%s with %d: %v", name, status, err)
			}
		}
	}
	if len(elsewhere.seen()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestChangeSucceedsWhateverItsResponse(t *testing.T) {
	a := newSite(t, serving("application/json", `{"id":`)).open(t, `operations.post.call = "POST /a"`)
	result, err := a.Perform(t.Context(), adapters.Call{Operation: "post"})
	if err != nil || result.Receipt != "POST /a" || !strings.Contains(result.Text, "malformed JSON") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestProbe(t *testing.T) {
	const change = `operations.post.call = "POST /a"` + "\n"
	for _, test := range []struct {
		table  string
		status int
		path   string
		says   string
	}{
		{change, http.StatusNotFound, "/api", ""},
		{change, http.StatusUnauthorized, "/api", "check the agent's secret"},
		{change + `operations.read.call = "GET /b"`, http.StatusNotFound, "/api/b", "operation read"},
		{`poll.call = "GET /c"`, http.StatusOK, "/api/c", ""},
		{`poll = { call = "GET /c", id = "number" }`, http.StatusOK, "/api/c", `no item has the id field "number"`},
	} {
		s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, `{"message":"outside text"}`)
		})
		said := ""
		if err := s.open(t, test.table).(adapters.Prober).Probe(t.Context()); err != nil {
			said = err.Error()
		}
		if (said == "") != (test.says == "") || !strings.Contains(said, test.says) || strings.Contains(said, "outside text") {
			t.Errorf("%s with %d: said %q, want %q", test.table, test.status, said, test.says)
		}
		if r := s.last(); r.Method != http.MethodGet || r.URL.Path != test.path {
			t.Errorf("%s: probed with %s %s", test.table, r.Method, r.URL.Path)
		}
	}
}
