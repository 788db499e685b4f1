package adaptertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

const token = "board-token-0123456789"

type post struct{ Text, Key string }

// newBoard serves a list of posts, and ignores a post whose key it already has.
func newBoard(t *testing.T) Fixture {
	var mu sync.Mutex
	var posts []post
	add := func(p post) {
		mu.Lock()
		defer mu.Unlock()
		if p.Key == "" || !slices.ContainsFunc(posts, func(old post) bool { return old.Key == p.Key }) {
			posts = append(posts, p)
		}
	}
	all := func() []post {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(posts)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_ = json.NewEncoder(w).Encode(all())
			return
		}
		text, _ := io.ReadAll(r.Body)
		add(post{string(text), r.URL.Query().Get("key")})
	}))
	t.Cleanup(server.Close)
	return Fixture{
		Pin: server.URL, Secret: token, Read: adapters.Call{Operation: "list"},
		Change: func(text string) adapters.Call {
			return adapters.Call{Operation: "post", Args: map[string]string{"text": text}}
		},
		Count: func(marker string) int {
			return len(slices.DeleteFunc(all(), func(p post) bool { return !strings.Contains(p.Text, marker) }))
		},
		Emit: func(text string) { add(post{Text: text}) },
	}
}

// board is a sound adapter, unless it has a flaw.
type board struct {
	flaw     string
	endpoint *pinned.Endpoint
	offered  atomic.Int64
}

func withFlaw(flaw string) adapters.New {
	return func(settings adapters.Settings) (adapters.Adapter, error) {
		if err := settings.Decode(&struct{}{}); err != nil && flaw != "ignores its table" {
			return nil, err
		}
		b := &board{flaw: flaw}
		if strings.HasPrefix(flaw, "chat") {
			return chatBoard{b}, nil
		}
		return b, nil
	}
}

func (b *board) Describe() adapters.Description {
	return adapters.Description{Events: true, Operations: []adapters.Operation{
		{Name: "list", About: "List the posts"},
		{Name: "post", About: "Add a post", Changes: true, Repeatable: b.flaw != "retries by itself"},
		{Name: map[bool]string{true: "Wipe All", false: "wipe"}[b.flaw == "misnames an operation"], About: "Wipe", Changes: true},
	}}
}

func (b *board) Open(ctx context.Context, surface adapters.Surface) (err error) {
	if b.endpoint = surface.Endpoint; b.flaw == "needs the network to open" {
		_, err = b.do(ctx, pinned.Request{})
	}
	return err
}

func (b *board) do(ctx context.Context, request pinned.Request) (*pinned.Response, error) {
	if b.flaw == "ignores cancellation" {
		ctx = context.WithoutCancel(ctx)
	}
	response, err := b.endpoint.Do(ctx, request)
	if err != nil && b.flaw == "quotes its secret" {
		err = fmt.Errorf("with token %s: %w", token, err)
	}
	return response, err
}

func (b *board) Perform(ctx context.Context, call adapters.Call) (adapters.Result, error) {
	if call.Operation == "list" {
		_, err := b.do(ctx, pinned.Request{})
		return adapters.Result{}, err
	}
	text := call.Args["text"]
	switch {
	case b.flaw == "drops the key", b.flaw == "retries by itself":
		call.Key = ""
	case b.flaw == "uses the text as the key":
		call.Key = text
	case b.flaw == "never repeats" && call.Repeat:
		return adapters.Result{}, nil
	case b.flaw == "fails vaguely on a long text" && len(text) > 1000:
		return adapters.Result{}, errors.New("too long")
	}
	request := pinned.Request{Method: http.MethodPost, Query: map[string][]string{"key": {call.Key}}, Body: []byte(text)}
	_, err := b.do(ctx, request)
	if err != nil && b.flaw == "retries by itself" {
		_, err = b.do(ctx, request)
	} else if err != nil && b.flaw == "calls a loss a rejection" {
		err = adapters.Reject(err)
	}
	return adapters.Result{}, err
}

func (b *board) Next(ctx context.Context, cursor string) (adapters.Batch, error) {
	response, err := b.do(ctx, pinned.Request{})
	if err != nil {
		return adapters.Batch{}, err
	}
	var posts []post
	if err := json.Unmarshal(response.Body, &posts); err != nil {
		return adapters.Batch{}, err
	}
	from, _ := strconv.Atoi(cursor)
	switch b.flaw {
	case "acknowledges early":
		from = int(b.offered.Swap(int64(len(posts))))
	case "replays the last event":
		from = max(0, from-1)
	}
	batch := adapters.Batch{Cursor: strconv.Itoa(len(posts))}
	for at, p := range posts[from:] {
		event := adapters.Event{ID: strconv.Itoa(from + at), Text: p.Text, Sender: "1", Room: "main", Conversation: "main"}
		switch {
		case b.flaw == "invents ids":
			event.ID = newKey()
		case b.flaw == "chat names no sender":
			event.Sender = ""
		case b.flaw == "chokes on a large event" && len(p.Text) > 1000:
			return adapters.Batch{}, errors.New("too large")
		}
		if p.Key == "" || b.flaw == "hears itself" {
			batch.Events = append(batch.Events, event)
		}
	}
	return batch, nil
}

type chatBoard struct{ *board }

func (chatBoard) Describe() adapters.Description {
	return adapters.Description{Events: true, Chat: &adapters.Chat{Service: "board", Rooms: []string{"main"}, Repeatable: true}}
}

func (c chatBoard) Split(text string) (parts []string) {
	for part := range slices.Chunk([]rune(text), 1000) {
		parts = append(parts, string(part))
	}
	if c.flaw == "chat cuts long replies" {
		return parts[:1]
	}
	return parts
}

func (c chatBoard) Reply(ctx context.Context, reply adapters.Reply) error {
	_, err := c.Perform(ctx, adapters.Call{Args: map[string]string{"text": reply.Text}, Key: reply.Key})
	return err
}

func (chatBoard) Working(context.Context, adapters.Event) {}

func TestSoundAdapterPasses(t *testing.T) {
	t.Parallel()
	Run(t, withFlaw(""), newBoard)
}

func TestSoundChatPasses(t *testing.T) {
	t.Parallel()
	Run(t, withFlaw("chat"), func(t *testing.T) Fixture {
		f := newBoard(t)
		f.Read, f.Change = adapters.Call{}, nil
		return f
	})
}

var flaws = []struct{ flaw, check, says string }{
	{"misnames an operation", "description", `"Wipe All"`},
	{"ignores its table", "settings", "unknown key"},
	{"needs the network to open", "settings", "while its service is down"},
	{"acknowledges early", "resume", "until its cursor comes back"},
	{"invents ids", "resume", "two IDs"},
	{"replays the last event", "resume", "came again"},
	{"chat names no sender", "resume", "a Sender"},
	{"hears itself", "own_changes", "own change"},
	{"drops the key", "repeated_keys", "once for one key"},
	{"uses the text as the key", "repeated_keys", "new effect"},
	{"never repeats", "repeated_keys", "must take effect"},
	{"calls a loss a rejection", "lost_response", `the outcome is "rejected"`},
	{"retries by itself", "lost_response", "made 2 times"},
	{"ignores cancellation", "cancellation", "once cancelled"},
	{"chokes on a large event", "oversized_event", "hold up"},
	{"fails vaguely on a long text", "oversized_text", "rejected with no effect"},
	{"chat cuts long replies", "oversized_text", "lost text"},
	{"quotes its secret", "secret", "gave away"},
}

func TestEachFlawIsCaught(t *testing.T) {
	t.Parallel()
	untried := slices.Clone(checks)
	var running sync.WaitGroup
	for _, test := range flaws {
		named := func(c check) bool { return c.name == test.check }
		untried = slices.DeleteFunc(untried, named)
		// Several of these only wait, so they run at once, however few the processors.
		running.Go(func() {
			t.Run(test.flaw, func(t *testing.T) {
				r, err := newRig(t, withFlaw(test.flaw), newBoard(t), 5*time.Second)
				if err != nil {
					t.Fatal(err)
				}
				c := checks[slices.IndexFunc(checks, named)]
				if err := c.run(r); !c.applies(r) || err == nil || !strings.Contains(err.Error(), test.says) {
					t.Errorf("%s gave %v, want an error that says %q", c.name, err, test.says)
				}
			})
		})
	}
	running.Wait()
	for _, c := range untried {
		t.Errorf("no flaw trips %s", c.name)
	}
}

func TestFixtureCannotOptOut(t *testing.T) {
	for field, remove := range map[string]func(*Fixture){
		"Emit":   func(f *Fixture) { f.Emit = nil },
		"Count":  func(f *Fixture) { f.Count = nil },
		"Change": func(f *Fixture) { f.Change = nil },
		"Read":   func(f *Fixture) { f.Read = adapters.Call{} },
	} {
		f := newBoard(t)
		remove(&f)
		if _, err := newRig(t, withFlaw(""), f, patience); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("without %s: got %v", field, err)
		}
	}
}
