package http_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	adapter "github.com/bulkhead/bulkhead/adapters/http"
)

const token = "tracker-token-0123456789"

// received is a request as a service saw it.
type received struct {
	*http.Request
	body string
}

// site serves whatever its handler does, and records the requests.
type site struct {
	*httptest.Server
	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []received
}

func newSite(t testing.TB, handler http.HandlerFunc) *site {
	s := &site{handler: handler}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		s.mu.Lock()
		s.requests = append(s.requests, received{r, string(body)})
		handler := s.handler
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) set(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

func (s *site) seen() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *site) last() received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

func (s *site) open(t testing.TB, table string) adapters.Adapter {
	return adaptertest.Fixture{Pin: s.URL + "/api", Table: table}.Open(t, adapter.New)
}

func serving(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

type issue struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
	key   string
}

// tracker lists issues newest first, two to a page, and honours idempotency keys.
type tracker struct {
	mu     sync.Mutex
	issues []issue
	// notModified counts its 304 responses.
	notModified int
}

func (k *tracker) add(title, key string) issue {
	k.mu.Lock()
	defer k.mu.Unlock()
	if at := slices.IndexFunc(k.issues, func(i issue) bool { return key != "" && i.key == key }); at >= 0 {
		return k.issues[at]
	}
	k.issues = slices.Insert(k.issues, 0, issue{len(k.issues) + 1, title, key})
	return k.issues[0]
}

func (k *tracker) count(marker string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(k.issues), func(i issue) bool { return !strings.Contains(i.Title, marker) }))
}

func (k *tracker) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		var posted issue
		_ = json.NewDecoder(r.Body).Decode(&posted)
		_ = json.NewEncoder(w).Encode(k.add(posted.Title, r.Header.Get("Idempotency-Key")))
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	etag := fmt.Sprintf(`"%d"`, len(k.issues))
	if r.Header.Get("If-None-Match") == etag {
		k.notModified++
		w.WriteHeader(http.StatusNotModified)
		return
	}
	from, _ := strconv.Atoi(r.URL.Query().Get("from"))
	if from+2 < len(k.issues) {
		w.Header().Set("Link", fmt.Sprintf(`</api/issues>; rel="first", </api/issues?from=%d>; rel="next"`, from+2))
	}
	w.Header().Set("ETag", etag)
	_ = json.NewEncoder(w).Encode(k.issues[from:min(from+2, len(k.issues))])
}

func TestConformance(t *testing.T) {
	for name, idempotency := range map[string]string{"plain": "", "idempotent": `idempotency = "Idempotency-Key"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			adaptertest.Run(t, adapter.New, func(t *testing.T) adaptertest.Fixture {
				k := &tracker{}
				return adaptertest.Fixture{
					Pin: newSite(t, k.serve).URL + "/api", Secret: token,
					Table: `auth = "?token={secret}"
						poll = { call = "GET /issues", every = "100ms" }
						operations.list.call = "GET /issues"
						[operations.create]
						call = "POST /issues"
						params = { title = "text" }
						` + idempotency,
					Read: adapters.Call{Operation: "list"},
					Change: func(text string) adapters.Call {
						return adapters.Call{Operation: "create", Args: map[string]string{"title": text}}
					},
					Count: k.count,
					Emit:  func(text string) { k.add(text, "") },
				}
			})
		})
	}
}
