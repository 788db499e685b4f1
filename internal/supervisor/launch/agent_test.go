package launch_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The test binary is also the agent, with these calls.
const (
	whoAmI    wire.Method[wire.None, identity] = "who"
	keepFiles wire.Method[wire.None, string]   = "files"
	takeNote  wire.Method[string, string]      = "note"
	echoLine  wire.Method[int, wire.None]      = "echo"
	fetch     wire.Method[[]byte, string]      = "fetch"
	printText wire.Method[string, wire.None]   = "print"
	exitWith  wire.Method[int, wire.None]      = "exit"
)

const (
	nobody   = 65534
	patience = time.Minute
)

type identity struct {
	UID, GID int
	Env      []string
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], wire.AgentArg) {
		wire.Serve(agentCalls())
		return
	}
	os.Exit(m.Run())
}

func agentCalls() wire.Mux {
	mux := wire.Mux{}
	whoAmI.Handle(mux, func(context.Context, wire.None) (identity, error) {
		return identity{os.Getuid(), os.Getgid(), os.Environ()}, nil
	})
	keepFiles.Handle(mux, useOwnDirectory)
	takeNote.Handle(mux, writeAndWatch)
	fetch.Handle(mux, fetchPin)
	echoLine.Handle(mux, func(_ context.Context, n int) (wire.None, error) {
		in, out, err := wire.Terminal()
		if err == nil {
			_, err = io.CopyN(out, in, int64(n))
		}
		return wire.None{}, err
	})
	printText.Handle(mux, func(_ context.Context, text string) (wire.None, error) {
		_, err := fmt.Fprint(os.Stderr, text)
		return wire.None{}, err
	})
	exitWith.Handle(mux, func(_ context.Context, status int) (wire.None, error) {
		os.Exit(status)
		return wire.None{}, nil
	})
	return mux
}

func useOwnDirectory(context.Context, wire.None) (string, error) {
	root, err := os.OpenRoot(".")
	if err != nil {
		return "", err
	}
	if err := root.MkdirAll("a/b", 0o700); err != nil {
		return "", err
	}
	file, err := root.Create("a/b/new")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString("kept and cut")
	err = errors.Join(err, file.Truncate(4), file.Sync(), file.Close(), root.Rename("a/b/new", "kept"), root.RemoveAll("a"))
	text, readErr := root.ReadFile("kept")
	return string(text), errors.Join(err, readErr)
}

func writeAndWatch(_ context.Context, name string) (string, error) {
	root, path, err := wire.Folder()
	if err != nil {
		return "", err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return "", err
	}
	defer watcher.Close()
	if err := errors.Join(watcher.Add(filepath.Join(path, filepath.Dir(name))), root.WriteFile(name, []byte("note"), 0o666)); err != nil {
		return "", err
	}
	return filepath.Base((<-watcher.Events).Name), nil
}

func fetchPin(_ context.Context, certificate []byte) (string, error) {
	roots := x509.NewCertPool()
	if parsed, err := x509.ParseCertificate(certificate); err == nil {
		roots.AddCert(parsed)
	}
	client := http.Client{Transport: &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return wire.Dial(ctx, wire.RoutePin) },
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2: true,
	}}
	response, err := client.Get("https://127.0.0.1/")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Proto + " " + string(body), err
}

var self = sync.OnceValues(func() (*launch.Binary, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return launch.Load(path, "")
})

func filled(t testing.TB, spec launch.Spec) launch.Spec {
	t.Helper()
	if spec.Binary == nil {
		var err error
		if spec.Binary, err = self(); err != nil {
			t.Fatal(err)
		}
	}
	spec.UID, spec.GID = nobody, nobody
	return spec
}

func start(t testing.TB, spec launch.Spec) *launch.Process {
	t.Helper()
	p, err := launch.Start(t.Context(), filled(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func call[In, Out any](t testing.TB, method wire.Method[In, Out], p *launch.Process, in In) Out {
	t.Helper()
	out, err := method.Call(t.Context(), p, in)
	if err != nil {
		t.Fatalf("%s: %v %s", method, err, refusal(err))
	}
	return out
}

func refusal(err error) string {
	if refused, ok := errors.AsType[*wire.Refusal](err); ok {
		return refused.Text
	}
	return ""
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ownerOf(t *testing.T, path string) int {
	t.Helper()
	var stat syscall.Stat_t
	must(t, syscall.Stat(path, &stat))
	return int(stat.Uid)
}

// bareRun times the agent with no supervisor, so it exits where it would shake hands.
func bareRun(b *testing.B, path string) time.Duration {
	began := time.Now()
	if output, _ := exec.Command(path, wire.AgentArg).CombinedOutput(); !strings.Contains(string(output), "no connection") {
		b.Fatalf("the bare run printed %q", output)
	}
	return time.Since(began)
}
