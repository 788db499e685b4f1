// Package faketelegram is a stand-in for the Telegram Bot API, for tests.
//
// It keeps the documented rules that a client can get wrong: the token in the path,
// acknowledgement by offset, one poller at a time, 4,096 UTF-16 units a message and
// the sending rates. It knows getMe, getChat, getUpdates, sendMessage and
// sendChatAction, and takes JSON bodies only.
package faketelegram

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// The bot's identity.
const (
	Token    = "7000000001:AAFakeTokenOnlyForTests_0123456789ab"
	BotID    = 7000000001
	Username = "bulkhead_bot"
)

// patience is how long a Wait method waits before it fails the test.
const patience = 2 * time.Minute

// Server is one bot's view of Telegram. It is an [http.Handler].
type Server struct {
	// URL is the pin. Only [Start] sets it.
	URL string

	t      testing.TB
	closed chan struct{}

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced at every change
	updates   []update      // not yet acknowledged
	updateID  int64
	messageID int64
	poller    int // the number of the latest getUpdates call
	sent      []Sent
	calls     map[string]int
	faults    map[string][]Fault
	unlimited bool
	throttled int
	overall   *rate.Limiter
	chats     map[int64]*rate.Limiter
}

// New makes a server that does not listen.
func New(t testing.TB) *Server {
	s := &Server{
		t: t, closed: make(chan struct{}), changed: make(chan struct{}), updateID: 1000,
		calls: map[string]int{}, faults: map[string][]Fault{},
		overall: rate.NewLimiter(30, 30), chats: map[int64]*rate.Limiter{},
	}
	t.Cleanup(func() { close(s.closed) })
	return s
}

// Start makes a server that listens on loopback until the test ends.
func Start(t testing.TB) *Server {
	listener := httptest.NewUnstartedServer(nil)
	t.Cleanup(listener.Close) // runs after New's cleanup has ended the long polls
	s := New(t)
	listener.Config.Handler = s
	listener.Start()
	s.URL = listener.URL
	return s
}

// Calls returns how many requests for a method, such as "getUpdates", have arrived.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// WaitCalls waits until n requests for a method have arrived.
func (s *Server) WaitCalls(method string, n int) {
	s.t.Helper()
	if !s.await(func() bool { return s.calls[method] >= n }) {
		s.t.Fatalf("got %d calls of %s, want %d", s.Calls(method), method, n)
	}
}

// await reports whether done, which runs under the lock, became true in time.
func (s *Server) await(done func() bool) bool {
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-deadline.C:
			return false
		}
	}
}

// notify wakes all who wait. The caller holds the lock.
func (s *Server) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// answer is the envelope of every response.
type answer struct {
	OK          bool           `json:"ok"`
	Result      any            `json:"result,omitempty"`
	Code        int            `json:"error_code,omitempty"`
	Description string         `json:"description,omitempty"`
	Parameters  map[string]int `json:"parameters,omitempty"`
}

func success(result any) answer { return answer{OK: true, Result: result} }

func failure(code int, description string) answer {
	return answer{Code: code, Description: http.StatusText(code) + ": " + description}
}

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if !a.OK {
		w.WriteHeader(a.Code)
	}
	_ = json.NewEncoder(w).Encode(a) // a client may leave at any time
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	method, authorised := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	if !authorised {
		failure(http.StatusUnauthorized, "wrong token").write(w)
		return
	}
	act := func() answer { return s.call(r, method, body) }
	if fault := s.nextFault(method); fault != nil {
		fault(exchange{w: w, r: r, act: act, closed: s.closed})
		return
	}
	act().write(w)
}

func (s *Server) call(r *http.Request, method string, body []byte) answer {
	switch method {
	case "getMe":
		return success(user{ID: BotID, IsBot: true, FirstName: "Bulkhead", Username: Username})
	case "getChat":
		return decoded(body, func(m Sent) answer { return success(chatOf(m.Chat)) })
	case "getUpdates":
		return decoded(body, func(p poll) answer { return s.getUpdates(r.Context(), p) })
	case "sendMessage":
		return decoded(body, s.sendMessage)
	case "sendChatAction":
		return success(true)
	default:
		return failure(http.StatusNotFound, "method not found")
	}
}

func decoded[T any](body []byte, handle func(T) answer) answer {
	var params T
	if err := json.NewDecoder(bytes.NewReader(body)).Decode(&params); err != nil {
		return failure(http.StatusBadRequest, err.Error())
	}
	return handle(params)
}
