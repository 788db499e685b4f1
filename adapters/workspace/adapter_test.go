package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
)

const patience = time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a workspace with a writable inbox, and the person who shares its folder.
type rig struct {
	*workspace
	t       testing.TB
	fixture adaptertest.Fixture
	surface adapters.Surface
	stop    func()
}

// newRig makes the folder. It does not start the adapter.
func newRig(t testing.TB, files map[string]string) *rig {
	r := &rig{t: t, fixture: adaptertest.Fixture{Pin: t.TempDir(), Writable: []string{"inbox"}}, stop: func() {}}
	check(t, os.Mkdir(r.path("inbox"), 0o755))
	for name, text := range files {
		r.save(name, text)
	}
	r.surface = r.fixture.Surface(t)
	t.Cleanup(func() { r.stop() })
	return r
}

// start stops any running adapter, and opens a new one on the same folders.
func (r *rig) start() *rig {
	r.t.Helper()
	r.stop()
	a, err := New(r.fixture.Settings())
	check(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	w := a.(*workspace)
	r.workspace, r.stop = w, func() { cancel(); <-w.keeper.stopped }
	check(r.t, w.Open(ctx, r.surface))
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.fixture.Pin, name) }

func (r *rig) save(name, text string) {
	r.t.Helper()
	check(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	check(r.t, os.WriteFile(r.path(name), []byte(text), 0o644))
}

func (r *rig) holds(name, want string) {
	r.t.Helper()
	if got, err := os.ReadFile(r.path(name)); string(got) != want || err != nil {
		r.t.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

// call takes the arguments as names and values in turn.
func call(operation string, args ...string) adapters.Call {
	c := adapters.Call{Operation: operation, Args: map[string]string{}, Key: version([]byte(rand.Text()))}
	for i := 0; i < len(args); i += 2 {
		c.Args[args[i]] = args[i+1]
	}
	return c
}

func (r *rig) do(c adapters.Call) adapters.Result {
	r.t.Helper()
	check(r.t, r.Check(c))
	result, err := r.Perform(r.t.Context(), c)
	check(r.t, err)
	return result
}

func (r *rig) search(query string) string {
	r.t.Helper()
	return r.do(call("search", "query", query)).Text
}

// refuses checks that a call is rejected, and that Check says so of a change.
func (r *rig) refuses(c adapters.Call, why string) {
	r.t.Helper()
	_, err := r.Perform(r.t.Context(), c)
	errs := []error{err}
	if _, changes := c.Args["text"]; changes {
		errs = append(errs, r.Check(c))
	}
	for _, err := range errs {
		if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.Rejected || !strings.Contains(err.Error(), why) {
			r.t.Errorf("%s %q: got %v (%s), want a rejection with %q", c.Operation, c.Args["path"], err, outcome, why)
		}
	}
}

// finds waits until a search starts with want.
func (r *rig) finds(query, want string) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if got := r.search(query); strings.HasPrefix(got, want) {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("search for %q gives %q, want %q", query, got, want)
		}
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	adaptertest.Run(t, New, func(t *testing.T) adaptertest.Fixture {
		r := newRig(t, nil)
		f := r.fixture
		f.Table, f.Read = "news = true", call("search", "query", "anything")
		f.Change = func(text string) adapters.Call { return call("append", "path", "inbox/notes.md", "text", text) }
		f.Emit = func(text string) { r.save(rand.Text()+".md", text) }
		f.Count = func(marker string) int {
			text, _ := os.ReadFile(r.path("inbox/notes.md"))
			return strings.Count(string(text), marker)
		}
		return f
	})
}

func TestChangesAreOfferedOnlyWithAWritableSubfolder(t *testing.T) {
	r := newRig(t, nil)
	r.fixture.Writable = nil
	d := r.start().Describe()
	if len(d.Operations) != 3 || d.Events {
		t.Errorf("described %+v", d)
	}
	r.refuses(call("append", "path", "inbox/a.md", "text", "x"), "read-only")
}

func TestBadSettings(t *testing.T) {
	for _, f := range []adaptertest.Fixture{
		{Pin: "terminal"},
		{Pin: t.TempDir(), Writable: []string{"../up"}},
		{Pin: t.TempDir(), Writable: []string{"/abs"}},
		{Pin: t.TempDir(), Writable: []string{".git/hooks"}},
		{Pin: t.TempDir(), Writable: []string{""}},
	} {
		if _, err := New(f.Settings()); !errors.As(err, new(*adapters.SettingError)) {
			t.Errorf("%s %q: %v", f.Pin, f.Writable, err)
		}
	}
}

func TestProbe(t *testing.T) {
	r := newRig(t, nil).start()
	check(t, r.Probe(t.Context()))
	check(t, os.Remove(r.path("inbox")))
	if err := r.Probe(t.Context()); err == nil || !strings.Contains(err.Error(), "inbox is missing") {
		t.Errorf("got %v", err)
	}
}
