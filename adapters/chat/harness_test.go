package chat_test

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat"
	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/pinned"
)

// token is the secret of every fake service.
const (
	token    = faketelegram.Token
	tokenEnv = "CHAT_TEST_TOKEN"
)

func TestMain(m *testing.M) {
	if err := os.Setenv(tokenEnv, token); err != nil {
		panic(err)
	}
	m.Run()
}

func settings(pin, table string, hasSecret bool) adapters.Settings {
	kind := adapters.PinURL
	if pin == "terminal" {
		kind = adapters.PinTerminal
	}
	return adapters.Settings{Pin: pin, PinKind: kind, HasSecret: hasSecret, Decode: func(into any) error { return strict.Decode([]byte(table), into) }}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type chatAdapter interface {
	adapters.Adapter
	adapters.Source
	adapters.Replier
	adapters.Prober
}

// agent plays the runtime. Its cursor survives a restart.
type agent struct {
	chatAdapter
	t         *testing.T
	settings  adapters.Settings
	surface   adapters.Surface
	stop      context.CancelFunc
	cursor    string
	strangers []string
	// seen, if it is not nil, drops an event that comes again, as the runtime does.
	seen map[string]bool
}

func startAgent(t *testing.T, settings adapters.Settings, surface adapters.Surface) *agent {
	a := &agent{t: t, settings: settings, surface: surface, stop: func() {}}
	a.restart()
	return a
}

func (a *agent) restart() {
	a.t.Helper()
	a.stop()
	ctx, stop := context.WithCancel(a.t.Context())
	a.chatAdapter, a.stop = must(chat.New(a.settings)).(chatAdapter), stop
	if err := a.Open(ctx, a.surface); err != nil {
		a.t.Fatal(err)
	}
}

// next takes one batch.
func (a *agent) next(ctx context.Context) ([]adapters.Event, error) {
	batch, err := a.Next(ctx, a.cursor)
	if err == nil {
		a.cursor, a.strangers = batch.Cursor, append(a.strangers, batch.Strangers...)
	}
	return slices.DeleteFunc(batch.Events, func(event adapters.Event) bool {
		again := a.seen[event.ID]
		if a.seen != nil {
			a.seen[event.ID] = true
		}
		return again
	}), err
}

// listen returns all that is heard in two minutes. It is for use under synctest.
func (a *agent) listen() []adapters.Event {
	a.t.Helper()
	ctx, cancel := context.WithCancel(a.t.Context())
	defer time.AfterFunc(2*time.Minute, cancel).Stop()
	var heard []adapters.Event
	for {
		events, err := a.next(ctx)
		heard = append(heard, events...)
		if ctx.Err() != nil {
			return heard
		}
		if err != nil {
			a.t.Fatal(err)
		}
	}
}

// hear waits for events, and fails unless they have exactly these texts.
func (a *agent) hear(want ...string) []adapters.Event {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), 2*time.Minute)
	defer cancel()
	var heard []adapters.Event
	for len(heard) < len(want) {
		events, err := a.next(ctx)
		if err != nil {
			a.t.Fatalf("heard %q, want %q: %v", texts(heard), want, err)
		}
		heard = append(heard, events...)
	}
	equal(a.t, texts(heard), want...)
	return heard
}

// nextError returns the first error of Next, and any events before it.
func (a *agent) nextError() ([]adapters.Event, error) {
	ctx, cancel := context.WithTimeout(a.t.Context(), 2*time.Minute)
	defer cancel()
	var heard []adapters.Event
	for {
		events, err := a.next(ctx)
		if heard = append(heard, events...); err != nil {
			return heard, err
		}
	}
}

func replyTo(event adapters.Event, text string) adapters.Reply {
	key := make([]byte, 16)
	must(rand.Read(key))
	return adapters.Reply{Room: event.Room, To: event.ReplyTo, Text: text, Key: hex.EncodeToString(key)}
}

func (a *agent) answer(event adapters.Event, text string) {
	a.t.Helper()
	for _, part := range a.Split(text) {
		if err := a.Reply(a.t.Context(), replyTo(event, part)); err != nil {
			a.t.Fatal(err)
		}
	}
}

func texts(events []adapters.Event) []string {
	var texts []string
	for _, event := range events {
		texts = append(texts, event.Text)
	}
	return texts
}

func equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func wantOutcome(t *testing.T, err error, want adapters.Outcome) {
	t.Helper()
	if got, _ := adapters.OutcomeOf(err); err == nil || got != want {
		t.Fatalf("got %v (%s), want an error that is %s", err, got, want)
	}
}

// pipes is a listener in memory, which lets synctest run a server on its clock.
type pipes struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func newPipes(t *testing.T) pipes { return pipes{make(chan net.Conn), t.Context().Done()} }

func (pipes) Addr() net.Addr { return &net.UnixAddr{} }
func (pipes) Close() error   { return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) dial(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// startHTTP starts an agent whose pin is served by handler.
func startHTTP(t *testing.T, handler http.Handler, table string) *agent {
	const pin = "http://chat.test"
	listener, server := newPipes(t), &http.Server{Handler: handler}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { server.Close() })
	endpoint := must(pinned.New(pinned.Config{URL: pin, Secret: must(pinned.SecretFromEnv(tokenEnv)), Dial: listener.dial}))
	return startAgent(t, settings(pin, table, true), adapters.Surface{Endpoint: endpoint})
}

// object is JSON as a fake reads and writes it, with no type shared with the client.
type object = map[string]any

func respond(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client may leave at any time
}

func decode(r *http.Request) object {
	var body object
	_ = json.NewDecoder(r.Body).Decode(&body) // a missing body is refused for what it lacks
	return body
}

// field returns the string at a path in some JSON, or "".
func field(value any, path ...string) string {
	for _, key := range path {
		parent, _ := value.(object)
		value = parent[key]
	}
	text, _ := value.(string)
	return text
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}
