// Package adaptertest is the conformance suite that every adapter passes.
//
// A test describes a fake service as a [Fixture] and calls [Run]. The suite plays
// the runtime: it restarts the adapter, repeats its calls, and stands between it
// and a service on loopback to lose, stall and forge responses. It knows no
// protocol, so it cannot tell whether the fake is true to the real service.
package adaptertest

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/pinned"
)

// Fixture is an agent's settings, and a way to act on and observe its fake service.
// Every text that the suite makes starts with a marker: one word of lower-case
// letters and digits.
type Fixture struct {
	Pin      string // a loopback URL without TLS, a folder, or "terminal"
	Secret   string // the value that the fake expects, if any
	Table    string // the agent's adapter table, as TOML
	Writable []string

	TerminalIn  io.Reader
	TerminalOut io.Writer

	// Read is a call that changes nothing and succeeds. An adapter with such an
	// operation needs it.
	Read adapters.Call
	// Change returns a call that adds text to the service, once more each time that
	// it is performed. An adapter with a changing operation needs it. For a chat, the
	// suite replies in the first room instead.
	Change func(text string) adapters.Call
	// Count says how many changes or replies holding marker have reached the service,
	// which must record one before it answers. It is called from any goroutine.
	Count func(marker string) int
	// Emit makes something happen outside, so that the adapter raises an event whose
	// text holds the marker. An adapter with events needs it.
	Emit func(text string)
	// NoHistory says that the service keeps nothing for a client that is away, as IRC
	// does not. The adapter is then not restarted between events.
	NoHistory bool
}

// Settings returns what the runtime would give the adapter's constructor, with a
// send rate that keeps no test waiting.
func (f Fixture) Settings() adapters.Settings {
	kind := adapters.PinFolder
	if f.Pin == string(adapters.PinTerminal) {
		kind = adapters.PinTerminal
	} else if strings.Contains(f.Pin, "://") {
		kind = adapters.PinURL
	}
	return adapters.Settings{
		Pin: f.Pin, PinKind: kind, HasSecret: f.Secret != "", Writable: f.Writable, SendsPerSecond: 1000,
		Decode: func(into any) error { return strict.Decode([]byte(f.Table), into) },
	}
}

// Surface returns what the runtime would give Open, with an empty private folder.
func (f Fixture) Surface(t testing.TB) adapters.Surface {
	t.Helper()
	return f.surface(t, f.dial)
}

// Open returns an adapter that is open until the test ends.
func (f Fixture) Open(t testing.TB, newAdapter adapters.New) adapters.Adapter {
	t.Helper()
	adapter, err := newAdapter(f.Settings())
	if err != nil {
		t.Fatalf("making the adapter: %v", err)
	}
	if err := adapter.Open(t.Context(), f.Surface(t)); err != nil {
		t.Fatalf("opening the adapter: %v", err)
	}
	return adapter
}

func (f Fixture) surface(t testing.TB, dial pinned.Dialer) adapters.Surface {
	t.Helper()
	surface := adapters.Surface{Private: openRoot(t, t.TempDir())}
	switch f.Settings().PinKind {
	case adapters.PinTerminal:
		surface.TerminalIn, surface.TerminalOut = f.TerminalIn, f.TerminalOut
	case adapters.PinFolder:
		surface.Folder, surface.FolderPath = openRoot(t, f.Pin), f.Pin
	case adapters.PinURL:
		var err error
		// The endpoint's own time limit must not pass for cancellation.
		config := pinned.Config{URL: f.Pin, Secret: f.secret(t), Dial: dial, Timeout: 10 * time.Minute}
		if surface.Endpoint, err = pinned.New(config); err != nil {
			t.Fatalf("the fixture's pin: %v", err)
		}
	}
	return surface
}

func (f Fixture) dial(ctx context.Context) (net.Conn, error) {
	address, _, err := pinned.Address(f.Pin)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// secret goes through the environment, the only source of one. The variable's name
// is unique, so that tests can run in parallel.
func (f Fixture) secret(t testing.TB) pinned.Secret {
	t.Helper()
	if f.Secret == "" {
		return pinned.Secret{}
	}
	name := "ADAPTERTEST_" + rand.Text()
	if err := os.Setenv(name, f.Secret); err != nil {
		t.Fatalf("the fixture's secret: %v", err)
	}
	t.Cleanup(func() { _ = os.Unsetenv(name) })
	secret, err := pinned.SecretFromEnv(name)
	if err != nil {
		t.Fatalf("the fixture's secret: %v", err)
	}
	return secret
}

func openRoot(t testing.TB, path string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return root
}
