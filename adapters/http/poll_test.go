package http_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	adapter "github.com/bulkhead/bulkhead/adapters/http"
)

// watcher plays the runtime for a polling adapter.
type watcher struct {
	t *testing.T
	adaptertest.Fixture
	surface adapters.Surface
	adapter adapters.Adapter
	cursor  string
	ids     []string
}

// watch opens an adapter, and takes its baseline.
func watch(t *testing.T, f adaptertest.Fixture) *watcher {
	t.Helper()
	w := &watcher{t: t, Fixture: f, surface: f.Surface(t)}
	w.restart()
	w.expect()
	return w
}

func (s *site) watch(t *testing.T, table string) *watcher {
	t.Helper()
	return watch(t, adaptertest.Fixture{Pin: s.URL + "/api", Table: "[poll]\ncall = 'GET /issues?state=open'\nevery = '100ms'\n" + table})
}

func (w *watcher) open() (err error) {
	if w.adapter, err = adapter.New(w.Settings()); err != nil {
		return err
	}
	return w.adapter.Open(w.t.Context(), w.surface)
}

func (w *watcher) restart() {
	w.t.Helper()
	if err := w.open(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *watcher) next() (adapters.Batch, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	return w.adapter.(adapters.Source).Next(ctx, w.cursor)
}

// expect takes a batch whose events end in these texts, and have new ids.
func (w *watcher) expect(endings ...string) {
	w.t.Helper()
	batch, err := w.next()
	if err != nil || !slices.EqualFunc(batch.Events, endings, func(e adapters.Event, end string) bool { return strings.HasSuffix(e.Text, end) }) {
		w.t.Fatalf("got %+v, %v; want %q", batch.Events, err, endings)
	}
	for _, event := range batch.Events {
		if slices.Contains(w.ids, event.ID) {
			w.t.Fatalf("the id %s is used again", event.ID)
		}
		w.ids = append(w.ids, event.ID)
	}
	w.cursor = batch.Cursor
}

// expectQuiet lets the site answer three more requests, which must raise nothing.
func (w *watcher) expectQuiet(s *site) {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	until := len(s.seen()) + 4
	go func() {
		for len(s.seen()) < until && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	if batch, err := w.adapter.(adapters.Source).Next(ctx, w.cursor); err == nil || ctx.Err() == nil {
		w.t.Fatalf("got %+v, %v; want nothing", batch, err)
	}
}

func listOf(ids ...int) http.HandlerFunc {
	var items []string
	for _, id := range ids {
		items = append(items, fmt.Sprintf(`{"id":%d}`, id))
	}
	return serving("application/json", "["+strings.Join(items, ",")+"]")
}

func TestPollPagesAndIsQuietWhenUnchanged(t *testing.T) {
	t.Parallel()
	k := &tracker{}
	k.add("old", "")
	s := newSite(t, k.serve)
	w := s.watch(t, "")
	for _, title := range []string{"a", "b", "c", "d", "e"} {
		k.add(title, "")
	}
	w.expect("a", "b", "c", "d", "e")
	if query := s.last().URL.RawQuery; query != "from=4&state=open" {
		t.Errorf("the last page was asked for with %q", query)
	}
	w.expectQuiet(s)
	before, _ := w.surface.Private.Stat("poll.json")
	w.restart()
	w.expectQuiet(s)
	after, _ := w.surface.Private.Stat("poll.json")
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.notModified < 3 || !os.SameFile(before, after) {
		t.Errorf("%d responses were 304, and the file was kept: %t", k.notModified, os.SameFile(before, after))
	}
}

func TestPollSendsLastModified(t *testing.T) {
	t.Parallel()
	const date = "Tue, 01 Dec 2026 09:00:00 GMT"
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", date)
		listOf(1)(w, r)
	})
	s.watch(t, "").expectQuiet(s)
	if got := s.last().Header.Get("If-Modified-Since"); got != date {
		t.Errorf("If-Modified-Since was %q", got)
	}
}

func TestNextLinksStayInside(t *testing.T) {
	elsewhere := newSite(t, listOf())
	for link, want := range map[string]int{ // how many pages are read
		"?page=2":                            2, // and then it links to itself
		elsewhere.URL + "/api/issues?page=2": 2,
		"/repositories/42/issues?page=2":     2,
		elsewhere.URL + "/other?page=2":      1,
		"/api/admin?page=2":                  1,
		"/api/issues/../admin?page=2":        1,
		"/api/issues/7?page=2":               1,
	} {
		for setting, body := range map[string]string{"": `{"all":[{"id":1}]}`, "next = 'links.next'": `{"all":[{"id":1}],"links":{"next":"` + link + `"}}`} {
			s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
				if setting == "" {
					w.Header().Set("Link", "<"+link+">; rel=next")
				}
				serving("application/json", body)(w, r)
			})
			s.watch(t, "items = 'all'\n"+setting)
			if len(s.seen()) != want || s.last().URL.Path != "/api/issues" || len(elsewhere.seen()) > 0 {
				t.Errorf("%s %s: %d requests, the last for %s", link, setting, len(s.seen()), s.last().RequestURI)
			}
		}
	}
}

func TestOldItemThatMovesUpIsNotNew(t *testing.T) {
	window := func(ids ...int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", `<?page=2>; rel="next"`)
			listOf(ids...)(w, r)
		}
	}
	s := newSite(t, window(9, 8, 7))
	w := s.watch(t, "pages = 1")
	s.set(window(10, 9, 6))
	w.expect("id: 10")
}

func TestItemThatReturnsIsNotNew(t *testing.T) {
	s := newSite(t, listOf(1, 2))
	w := s.watch(t, "")
	s.set(listOf(2, 3, 4))
	w.expect("id: 3", "id: 4")
	w.restart()
	s.set(listOf(1, 2, 5, 5))
	w.expect("id: 5")
}

func TestMemoryIsBounded(t *testing.T) {
	t.Parallel()
	span := func(from int) (ids []int) {
		for id := range 6000 {
			ids = append(ids, from+id)
		}
		return ids
	}
	s := newSite(t, listOf(span(1)...))
	w := s.watch(t, "")
	for _, ids := range [][]int{span(10_000), {20_000}} {
		s.set(listOf(ids...))
		batch, err := w.next()
		if w.cursor = batch.Cursor; err != nil || len(batch.Events) != len(ids) {
			t.Fatalf("got %d events, %v", len(batch.Events), err)
		}
	}
	var file struct{ Former []string }
	data, _ := w.surface.Private.ReadFile("poll.json")
	if err := json.Unmarshal(data, &file); err != nil || len(file.Former) != 10_000 {
		t.Errorf("%d items are remembered, %v", len(file.Former), err)
	}
}

func TestFeedWithoutIDs(t *testing.T) {
	entry := func(title, text string) string {
		return "<item><link>https://example.org/changes</link><title>" + title + "</title><description>" + text + "</description></item>"
	}
	s := newSite(t, serving("text/xml", rss("", entry("1.0", "first"))))
	w := s.watch(t, "")
	s.set(serving("text/html", "<p>Back soon"))
	if _, err := w.next(); err == nil || !strings.Contains(err.Error(), "no longer") {
		t.Fatalf("a maintenance page gave %v", err)
	}
	s.set(serving("text/xml", rss("", entry("1.2", "third")+entry("1.1", "second")+entry("1.0", "edited"))))
	w.expect("second", "third")
}

func TestSingleDocumentRaisesEachChange(t *testing.T) {
	t.Parallel()
	status := func(state string, at int) http.HandlerFunc {
		return serving("application/json", fmt.Sprintf(`{"id":1,"state":%q,"at":%d}`, state, at))
	}
	s := newSite(t, status("up", 0))
	w := s.watch(t, "fields = ['state']")
	for at, state := range []string{"down", "up", "down"} {
		s.set(status(state, at))
		w.expect("state: " + state)
	}
	s.set(status("down", 9))
	w.expectQuiet(s)
}

func TestCommentIDHidesNoIssue(t *testing.T) {
	s := newSite(t, listOf(1))
	w := s.watch(t, `[operations]
		comment.call = "POST /issues/1/comments"
		reopen = { call = "PATCH /issues/{n}", params.n = "integer" }`)
	for name, body := range map[string]string{"comment": `{"id":2}`, "reopen": `{"issue":{"id":3}}`} {
		s.set(serving("application/json", body))
		if _, err := w.adapter.Perform(t.Context(), adapters.Call{Operation: name, Args: args{"n": "3"}}); err != nil {
			t.Fatal(err)
		}
	}
	w.restart()
	s.set(listOf(3, 2, 1))
	w.expect("id: 2")
}

func TestPollReportsFailureAndRecovery(t *testing.T) {
	s := newSite(t, listOf(1))
	w := s.watch(t, "")
	s.set(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "9")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := w.next()
	if outcome, after := adapters.OutcomeOf(err); outcome != adapters.TryAgain || after != 9*time.Second {
		t.Fatalf("got %s after %v", outcome, after)
	}
	s.set(listOf(1))
	w.expect()
}

func TestNewBaseline(t *testing.T) {
	s := newSite(t, listOf(1))
	w := s.watch(t, "")
	s.set(listOf(2))
	w.Table = strings.Replace(w.Table, "state=open", "state=all", 1)
	w.restart()
	w.expect()

	s.set(listOf(3))
	if err := w.surface.Private.Remove("poll.json"); err != nil {
		t.Fatal(err)
	}
	w.restart()
	w.expect()
	s.set(listOf(4))
	w.expect("id: 4")
}

func TestANewPinRepeatsNoEvent(t *testing.T) {
	t.Parallel()
	s := newSite(t, listOf(1))
	w := s.watch(t, "")
	s.set(listOf(2, 1))
	w.expect("id: 2")
	w.expectQuiet(s)
	w.Pin, w.cursor = s.URL+"/moved", "" // the runtime keeps a cursor for each pin
	w.restart()
	w.expect()
}

func TestAStandInPageIsNoBaseline(t *testing.T) {
	t.Parallel()
	standIn := serving("text/html", "<p>Back soon")
	s := newSite(t, standIn)
	w := s.watch(t, "")
	s.set(listOf(2, 1))
	w.expect()
	s.set(listOf(3, 2, 1))
	w.expect("id: 3")

	for _, empty := range []http.HandlerFunc{listOf(), serving("text/plain", "")} {
		s.set(empty)
		w.expectQuiet(s)
	}
	s.set(standIn)
	if _, err := w.next(); err == nil || !strings.Contains(err.Error(), "no longer") {
		t.Fatalf("after an empty list, a maintenance page gave %v", err)
	}
	s.set(listOf(4))
	w.expect("id: 4")
}

func TestUnreadableMemoryIsRefusedAndKept(t *testing.T) {
	w := newSite(t, listOf(1)).watch(t, "")
	for content, says := range map[string]string{`{"version":2,"pages":7}`: "upgrade", `{"version":1,"pa`: "damaged"} {
		if err := w.surface.Private.WriteFile("poll.json", []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := w.open()
		if kept, _ := w.surface.Private.ReadFile("poll.json"); err == nil || !strings.Contains(err.Error(), says) || string(kept) != content {
			t.Errorf("%s: got %v, and the file holds %s", content, err, kept)
		}
	}
}
