package daemon_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const patience = time.Minute

// The puppet's own calls.
const (
	feel    wire.Method[wire.Health, wire.Health]     = "feel"
	publish wire.Method[string, wire.None]            = "publish"
	read    wire.Method[string, string]               = "read"
	refuse  wire.Method[wire.None, wire.None]         = "refuse"
	echo    wire.Method[wire.Decision, wire.Decision] = "echo"
	self    wire.Method[wire.None, view]              = "self"
)

type view struct {
	Config      wire.Config
	Environment []string
}

// runPuppet is the lines of an agent's table that name the puppet's binary.
var runPuppet string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "puppet")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "puppet")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./testdata/puppet")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		panic(err)
	}
	runPuppet = fmt.Sprintf("run = %q\nsha256 = \"%x\"\n", path, sha256.Sum256(binary))
	m.Run()
}

// puppet is an agent's table. Its pin is never dialled.
func puppet(name string, settings ...string) string {
	table := fmt.Sprintf("[agents.%s]\n%s%s\n", name, runPuppet, strings.Join(settings, "\n"))
	if !strings.Contains(table, "pin =") {
		table += "pin = \"https://example.invalid\"\n"
	}
	return table
}

// rig is a fleet file and a client for it. Its data directory has a path too long for a socket.
type rig struct {
	*testing.T
	*control.Client
	file, data string

	in   *os.File
	stop func() error // ends the run, if it has not ended, and returns its result
	done chan struct{}
}

func newRig(t *testing.T, tables ...string) *rig {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	must(t, os.Mkdir(dir, 0o755))
	r := &rig{T: t, file: filepath.Join(dir, "fleet.toml"), data: filepath.Join(dir, "data")}
	r.write(tables...)
	r.Client = get(control.Open(r.file))(t)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) write(tables ...string) {
	must(r.T, os.WriteFile(r.file, []byte("version = 1\n"+strings.Join(tables, "\n")), 0o600))
}

func (r *rig) open() (*daemon.Daemon, error) {
	in, feed, err := os.Pipe()
	must(r.T, err)
	out, log := get(os.Create(r.file+".out"))(r.T), get(os.Create(r.file+".log"))(r.T)
	r.Cleanup(func() { feed.Close(); in.Close(); out.Close(); log.Close() })
	r.in = feed
	return daemon.Open(r.Context(), r.file, daemon.Options{In: in, Out: out, Err: log})
}

// run returns once every agent has come up or failed once.
func (r *rig) run() *rig {
	r.Close()
	d := get(r.open())(r.T)
	stopListening := get(control.Listen(d))(r.T)
	ctx, cancel := context.WithCancel(r.Context())
	var result error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result = d.Run(ctx)
		stopListening()
		d.Close()
	}()
	r.done, r.stop = done, sync.OnceValue(func() error { cancel(); <-done; return result })
	r.Cleanup(func() { cancel(); <-done })
	r.awaitLog("the fleet is running")
	return r
}

func (r *rig) text(suffix string) string { return string(get(os.ReadFile(r.file + suffix))(r.T)) }

func (r *rig) say(text string) { get(io.WriteString(r.in, text))(r.T) }

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never saw %s; the log:\n%s", what, r.text(".log"))
		}
	}
}

func (r *rig) awaitLog(words string) {
	r.Helper()
	r.await(words, func() bool { return strings.Contains(r.text(".log"), words) })
}

func (r *rig) awaitEnd() error {
	select {
	case <-r.done:
	case <-time.After(patience):
		r.Fatal("the run did not end")
	}
	return r.stop()
}

func (r *rig) status(name string) daemon.AgentStatus {
	r.Helper()
	agents := get(r.Status(r.Context()))(r.T).Agents
	at := slices.IndexFunc(agents, func(a daemon.AgentStatus) bool { return a.Name == name })
	if at < 0 {
		r.Fatalf("%s is not in the status", name)
	}
	return agents[at]
}

func (r *rig) act(name string, action daemon.Action) {
	r.Helper()
	must(r.T, r.Act(r.Context(), name, action))
}

func call[In, Out any](r *rig, name string, method wire.Method[In, Out], in In) Out {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return get(method.Call(ctx, r.Agent(name), in))(r.T)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one with %q", err, words)
	}
}
