//go:build real

package chat_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

// lab is a folder in which real servers run. They refuse to be root, so under root they
// are nobody.
type lab struct {
	t   *testing.T
	dir string
}

func newLab(t *testing.T) lab {
	dir := must(os.MkdirTemp("", "chat"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	return lab{t, dir}
}

func (l lab) write(name, text string) string {
	path := filepath.Join(l.dir, name)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", l.dir)), 0o644); err != nil {
		l.t.Fatal(err)
	}
	return path
}

// program returns the real path of a program.
func (l lab) program(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		l.t.Fatalf("%v; run .ci/install-chat-servers and put /opt/bulkhead-test/bin on PATH", err)
	}
	return must(filepath.EvalSymlinks(path))
}

// run starts a server, which lasts until the test ends or stop is called.
func (l lab) run(name string, args ...string) (stop func()) {
	var output strings.Builder
	server := exec.Command(l.program(name), args...)
	server.Dir, server.Stdout, server.Stderr = l.dir, &output, &output
	if os.Getuid() == 0 {
		server.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if err := server.Start(); err != nil {
		l.t.Fatal(err)
	}
	stop = func() {
		_ = server.Process.Kill() // it may have ended already
		_ = server.Wait()
	}
	l.t.Cleanup(func() {
		if stop(); l.t.Failed() {
			l.t.Logf("%s said:\n%s", name, output.String())
		}
	})
	return stop
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func dialPort(port int) pinned.Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	}
}

func awaitPort(t *testing.T, port int) {
	t.Helper()
	eventually(t, func() error {
		conn, err := dialPort(port)(t.Context())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func startReal(t *testing.T, scheme string, port int, secret string, roots []byte, table string) *agent {
	config := pinned.Config{URL: fmt.Sprintf("%s://127.0.0.1:%d", scheme, port), Dial: dialPort(port), Roots: roots}
	if secret != "" {
		t.Setenv("CHAT_REAL_SECRET", secret)
		config.Secret = must(pinned.SecretFromEnv("CHAT_REAL_SECRET"))
	}
	return startAgent(t, settings(config.URL, table, secret != ""), adapters.Surface{Endpoint: must(pinned.New(config))})
}
