package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

// rig is a fleet in one process, on a fake clock. Its logs are real files.
type rig struct {
	*testing.T
	bus *memoryBus
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, bus: newMemoryBus()}) })
}

// pass lets time go by, and then waits for all work to come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// rest lets the runtime's own short waits pass, such as for a shared sync.
func rest() { pass(100 * time.Millisecond) }

// member is one agent of a rig. It outlives the agent's restarts.
type member struct {
	rig     *rig
	config  wire.Config
	dir     string
	adapter adapters.Adapter
	mux     wire.Mux

	mu       sync.Mutex
	script   script
	requests []model.Request
}

type script func(context.Context, model.Request) (model.Reply, error)

func (r *rig) add(name string, adapter adapters.Adapter, think script, options ...func(*wire.Config)) *member {
	m := &member{rig: r, dir: r.TempDir(), adapter: adapter, script: think, config: wire.Config{
		Name: name, Pin: "https://" + name + ".example", PinKind: adapters.PinURL, Role: "Be the " + name + ".",
		Limits: wire.Limits{
			TokensPerDay: 1_000_000, Steps: 8, Hops: 8, Wait: 15 * time.Minute, ContextTokens: 8192,
			ApprovalWait: 24 * time.Hour, LessonsPerDay: 20,
		},
	}}
	if think != nil {
		m.config.Model = &wire.Model{API: "scripted"}
	}
	for _, option := range options {
		option(&m.config)
	}
	m.start()
	r.Cleanup(func() {
		m.stop()
		if !slices.Contains(m.problems(), wire.LogDamaged) {
			live := m.storedState()
			must(r.T, os.RemoveAll(filepath.Join(m.dir, "checkpoint.json")))
			same(r.T, "the state that the log alone gives", m.storedState(), live)
		}
	})
	return m
}

// storedState returns the state that the agent would start with.
func (m *member) storedState() string {
	root, err := os.OpenRoot(m.dir)
	must(m.rig.T, err)
	defer root.Close()
	log, err := journal.Open(root)
	must(m.rig.T, err)
	defer log.Close()
	return journal.View(log, func(s *journal.State) string {
		encoded, err := json.Marshal(s)
		must(m.rig.T, err)
		return string(encoded)
	})
}

func asks(topic string, answerers ...string) func(*wire.Config) {
	return func(config *wire.Config) {
		config.Topics = append(config.Topics, wire.Topic{Name: topic, About: "About " + topic, Answerers: answerers})
		for _, agent := range answerers {
			reads(agent + ".answers")(config)
		}
	}
}

func reads(subjects ...string) func(*wire.Config) {
	return func(config *wire.Config) {
		for _, subject := range subjects {
			agent, topic, _ := strings.Cut(subject, ".")
			config.Reads = append(config.Reads, wire.Read{Agent: agent, Topic: topic})
		}
	}
}

func (m *member) start() {
	m.rig.Helper()
	m.mux = newService(func(adapters.Settings) (adapters.Adapter, error) { return m.adapter, nil }, outside{
		home:    func() (*os.Root, error) { return os.OpenRoot(m.dir) },
		surface: func(wire.Config, pinned.Secret) (adapters.Surface, error) { return adapters.Surface{}, nil },
		model:   func(wire.Model, pinned.Secret) (model.Model, error) { return m, nil },
		bus:     func(_ context.Context, name string) (messenger, error) { return busConn{m.rig.bus, name}, nil },
	}).mux()
	invoke(m, wire.Start, m.config)
	synctest.Wait()
}

func (m *member) stop() {
	invoke(m, wire.Stop, wire.None{})
}

func (m *member) restart() {
	m.stop()
	m.start()
}

// crash restarts the agent on its directory as it is at this moment, so that nothing
// that it writes while stopping survives.
func (m *member) crash() {
	m.rig.Helper()
	rest()
	image := m.rig.TempDir()
	must(m.rig.T, os.CopyFS(image, os.DirFS(m.dir)))
	m.stop()
	m.dir = image
	m.start()
}

// rewind restarts the agent on a log that ends with its first record of a kind.
func (m *member) rewind(kind string) {
	m.rig.Helper()
	m.stop()
	records := m.records()
	end := records[slices.IndexFunc(records, func(record episodes.Record) bool { return record.Kind == kind })].After
	must(m.rig.T, os.Truncate(filepath.Join(m.dir, "episodes", end.File), end.Offset))
	m.start()
}

func (m *member) records() (records []episodes.Record) {
	m.rig.Helper()
	root, err := os.OpenRoot(filepath.Join(m.dir, "episodes"))
	must(m.rig.T, err)
	defer root.Close()
	view, err := episodes.Inspect(root)
	must(m.rig.T, err)
	for record, err := range view.Read(episodes.Position{}) {
		must(m.rig.T, err)
		records = append(records, record)
	}
	return records
}

func (m *member) write(name, content string) {
	must(m.rig.T, os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600))
}

func invoke[In, Out any](m *member, method wire.Method[In, Out], in In) Out {
	m.rig.Helper()
	out, err := method.Call(context.Background(), m.mux, in)
	must(m.rig.T, err)
	return out
}

func (m *member) health() wire.Health {
	rest()
	return invoke(m, wire.Status, wire.None{})
}

func (m *member) problems() (codes []wire.Code) {
	for _, problem := range m.health().Problems {
		codes = append(codes, problem.Code)
	}
	return codes
}

func (m *member) warnings(code wire.Code) (count int) {
	for _, warning := range m.health().Warnings {
		if warning.Code == code {
			count++
		}
	}
	return count
}

func (m *member) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	m.mu.Lock()
	m.requests = append(m.requests, request)
	think := m.script
	m.mu.Unlock()
	return think(ctx, request)
}

func (m *member) thinks(think script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = think
}

func (m *member) asked() []model.Request {
	rest()
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func messageOf(request model.Request) string {
	texts := request.Event.Texts()
	if len(texts) == 0 {
		return ""
	}
	return texts[len(texts)-1].Raw()
}

// resultsOf returns the texts of the latest step's results.
func resultsOf(request model.Request) string {
	var texts []string
	for _, exchange := range request.Steps[len(request.Steps)-1] {
		for _, text := range exchange.Result.Texts() {
			if !strings.HasPrefix(text.Raw(), mark) {
				texts = append(texts, text.Raw())
			}
		}
	}
	return strings.Join(texts, " + ")
}

func says(text string) model.Reply { return model.Reply{Text: untrusted.New(text), Tokens: 100} }

func calling(name, args string) model.Call {
	return model.Call{Name: untrusted.New(name), Args: untrusted.New(args)}
}

func echoes(_ context.Context, request model.Request) (model.Reply, error) {
	return says("re: " + messageOf(request)), nil
}

// uses calls tools with the message as their text, and then reports the results.
func uses(tools ...string) script {
	return func(_ context.Context, request model.Request) (model.Reply, error) {
		if len(request.Steps) > 0 {
			return says("got: " + resultsOf(request)), nil
		}
		args, err := json.Marshal(map[string]string{"text": messageOf(request)})
		reply := says("")
		for _, tool := range tools {
			reply.Calls = append(reply.Calls, calling(tool, string(args)))
		}
		return reply, err
	}
}

func failsWith(err error) script {
	return func(context.Context, model.Request) (model.Reply, error) { return model.Reply{}, err }
}

func hangs(ctx context.Context, _ model.Request) (model.Reply, error) {
	<-ctx.Done()
	return model.Reply{}, &pinned.Error{Fault: pinned.Lost, Err: ctx.Err()}
}

func status(code int, retryAfter time.Duration) error {
	return &pinned.Error{Fault: pinned.BadStatus, Status: code, RetryAfter: retryAfter}
}

var errLost = &pinned.Error{Fault: pinned.Lost, Err: errors.New("the connection was reset")}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in:\n%s", part, text)
		}
	}
}
