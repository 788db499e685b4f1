package launch_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAgentIsNotRootAndHasOnlyItsSecrets(t *testing.T) {
	t.Setenv("SIBLING_TOKEN", "not yours")
	got := call(t, whoAmI, start(t, launch.Spec{PinSecret: "pin", ModelSecret: "model"}), wire.None{})
	if want := []string{wire.PinSecretEnv + "=pin", wire.ModelSecretEnv + "=model"}; !slices.Equal(got.Env, want) {
		t.Errorf("environment = %q, want %q", got.Env, want)
	}
	if got.UID == 0 || got.GID == 0 {
		t.Errorf("the agent runs as %d:%d", got.UID, got.GID)
	}
	if env := call(t, whoAmI, start(t, launch.Spec{}), wire.None{}).Env; len(env) > 0 {
		t.Errorf("an agent with no secrets has the environment %q", env)
	}
}

func TestRootMustNameAnotherUser(t *testing.T) {
	spec := filled(t, launch.Spec{})
	spec.UID = 0
	p, err := launch.Start(t.Context(), spec)
	if err == nil {
		p.Kill()
	}
	if refused := err != nil; refused != (os.Geteuid() == 0) {
		t.Errorf("as user %d, Start with no user gave %v", os.Geteuid(), err)
	}
}

func TestOwnDirectoryWorksUnderALongPrivatePath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long name ", 20), "agents", "desk")
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "kept"), []byte("restored by the operator"), 0o600))
	if got := call(t, keepFiles, start(t, launch.Spec{Dir: dir}), wire.None{}); got != "kept" {
		t.Errorf("read back %q", got)
	}
}

func TestHandoverPassesOverLinks(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	must(t, errors.Join(os.WriteFile(outside, nil, 0o600), os.Symlink(outside, dir+"/soft"), os.Link(outside, dir+"/hard")))
	start(t, launch.Spec{Dir: dir})
	if owner := ownerOf(t, outside); owner != os.Geteuid() {
		t.Errorf("a linked file now belongs to %d", owner)
	}
}

// An ordinary user hands nothing over, and may keep an agent's directory elsewhere.
func TestRootFollowsNoLinkToAnAgentsDirectory(t *testing.T) {
	for _, link := range []string{"agents", "agents/desk"} {
		data, outside := t.TempDir(), t.TempDir()
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(data, link)), 0o700))
		must(t, errors.Join(os.Mkdir(outside+"/desk", 0o755), os.Symlink(outside, filepath.Join(data, link))))
		p, err := launch.Start(t.Context(), filled(t, launch.Spec{Dir: data + "/agents/desk"}))
		if err == nil {
			p.Kill()
		}
		if refused := err != nil && strings.Contains(err.Error(), "is a link"); refused != (os.Geteuid() == 0) {
			t.Errorf("as user %d, a link at %s gave %v", os.Geteuid(), link, err)
		}
		if owner := ownerOf(t, outside+"/desk"); owner != os.Geteuid() {
			t.Errorf("a link at %s gave its target to %d", link, owner)
		}
	}
}

func TestWritableSubfolderIsCreatedAndWatched(t *testing.T) {
	folder := t.TempDir()
	must(t, os.Chmod(folder, 0o755))
	p := start(t, launch.Spec{Folder: folder, Writable: []string{"inbox"}})
	if got := call(t, takeNote, p, "inbox/today.md"); got != "today.md" {
		t.Errorf("the watch saw %q", got)
	}
	if text, err := os.ReadFile(filepath.Join(folder, "inbox/today.md")); string(text) != "note" {
		t.Errorf("the note holds %q, %v", text, err)
	}
	start(t, launch.Spec{Folder: folder, Writable: []string{".", "inbox/2026/may"}})
	if info, err := os.Stat(folder + "/inbox/2026/may"); err != nil || !info.IsDir() {
		t.Errorf("a nested subfolder: %v", err)
	}
}

func TestWritableSubfolderIsNeverALink(t *testing.T) {
	for _, target := range []string{t.TempDir(), ".", "docs"} {
		folder := t.TempDir()
		must(t, errors.Join(os.Chmod(folder, 0o755), os.Mkdir(folder+"/docs", 0o755), os.Symlink(target, folder+"/inbox")))
		for _, writable := range []string{"inbox", "inbox/new"} {
			p, err := launch.Start(t.Context(), filled(t, launch.Spec{Folder: folder, Writable: []string{writable}}))
			if err == nil {
				p.Kill()
			}
			if err == nil || !strings.Contains(err.Error(), "inbox is a link") {
				t.Errorf("%s, by a link to %s: got %v", writable, target, err)
			}
		}
	}
}

func TestTerminalPipesServeAgainAfterARestart(t *testing.T) {
	agentIn, typed, err := os.Pipe()
	must(t, err)
	shown, agentOut, err := os.Pipe()
	must(t, err)
	_, err = typed.WriteString("one\ntwo\n")
	must(t, err)
	for range 2 {
		p := start(t, launch.Spec{TerminalIn: agentIn, TerminalOut: agentOut})
		call(t, echoLine, p, 4)
		p.Kill()
	}
	agentOut.Close()
	if got, _ := io.ReadAll(shown); string(got) != "one\ntwo\n" {
		t.Errorf("the terminal showed %q", got)
	}
}

func TestTLSAndHTTP2RunOverTheRelay(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "pinned") }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	p := start(t, launch.Spec{Routes: dial.Routes{Pin: dial.Pin(server.Listener.Addr().String())}})
	defer p.Kill()
	if got := call(t, fetch, p, server.Certificate().Raw); got != "HTTP/2.0 pinned" {
		t.Errorf("got %q", got)
	}
	if _, err := fetch.Call(t.Context(), start(t, launch.Spec{}), nil); !strings.Contains(refusal(err), wire.DialNoRoute.Error()) {
		t.Errorf("with no route: %v %s", err, refusal(err))
	}
}

func TestStderrIsMaskedCountedAndBounded(t *testing.T) {
	const secret = "s3cret/with+signs"
	path := filepath.Join(t.TempDir(), "logs", "desk.stderr")
	p := start(t, launch.Spec{PinSecret: secret, Stderr: path})
	printed := 0
	for _, text := range []string{
		strings.Repeat("filler\n", launch.MaxStderrFile/2),
		"split " + secret[:6], secret[6:] + " in a URL " + url.QueryEscape(secret) + "\n",
		strings.Repeat("x", launch.MaxStderrLine-3) + secret + "\n", "the end",
	} {
		call(t, printText, p, text)
		printed += len(text)
	}
	_, err := exitWith.Call(t.Context(), p, 3)
	<-p.Done()
	if !errors.Is(err, wire.ErrGone) || p.Err().Error() != "exit status 3" || p.StderrBytes() != int64(printed) {
		t.Errorf("call: %v; exit: %v; counted %d of %d bytes", err, p.Err(), p.StderrBytes(), printed)
	}
	older, _ := os.ReadFile(path + ".1")
	newer, _ := os.ReadFile(path)
	if len(older) == 0 || max(len(older), len(newer)) > launch.MaxStderrFile {
		t.Errorf("the files hold %d and %d bytes", len(older), len(newer))
	}
	got := strings.ReplaceAll(string(older)+string(newer), "filler\n", "")
	if want := "split [masked] in a URL [masked]\n[a long line was left out]\nthe end"; got != want {
		t.Errorf("kept %q, want %q", got, want)
	}
}

func TestLoadChecksTheHashAndKeepsItsOwnCopy(t *testing.T) {
	original, err := self()
	must(t, err)
	code, err := os.ReadFile(original.Path)
	must(t, err)
	path := filepath.Join(t.TempDir(), "agent")
	must(t, os.WriteFile(path, code, 0o600))
	binary, err := launch.Load(path, strings.ToUpper(original.SHA256))
	must(t, err)
	defer binary.Close()

	must(t, os.WriteFile(path, []byte("swapped"), 0o600))
	call(t, whoAmI, start(t, launch.Spec{Binary: binary}), wire.None{})
	if _, err := launch.Load(path, original.SHA256); err == nil || !strings.Contains(err.Error(), "has sha256") {
		t.Errorf("a swapped binary gave %v", err)
	}
	if _, err := launch.Load(t.TempDir(), ""); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder gave %v", err)
	}
}

// BenchmarkStart compares a confined start, up to the first reply, with running the binary bare.
func BenchmarkStart(b *testing.B) {
	spec := filled(b, launch.Spec{})
	var floor float64
	for b.Loop() {
		p, err := launch.Start(b.Context(), spec)
		must(b, err)
		call(b, whoAmI, p, wire.None{})
		p.Kill()
		b.StopTimer()
		floor += bareRun(b, spec.Binary.Path).Seconds()
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/floor, "x-bare")
}
