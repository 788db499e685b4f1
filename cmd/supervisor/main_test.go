package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTranscripts runs the real binaries, since the supervisor finds the agents beside itself.
func TestTranscripts(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", bin, ".", "../agent-chat", "../agent-http", "../agent-workspace")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, output)
	}
	server := httptest.NewServer(http.HandlerFunc(serveSample))
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("BIN", bin)
			env.Setenv("SERVER", server.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "expand": expand, "hash": hash},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
	})
}

// serveSample is an API and a model server that want the key "right-key".
func serveSample(w http.ResponseWriter, r *http.Request) {
	switch key := r.Header.Get("Authorization"); {
	case key != "Bearer right-key":
		http.Error(w, "not accepted: "+key, http.StatusUnauthorized)
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"OK"}}]}`)
	default:
		fmt.Fprint(w, `[{"id":1}]`)
	}
}

// exits STATUS ARG... runs the supervisor and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("supervisor", args[1:]...)
	status := 0
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// expand FILE fills in the environment variables that a file names.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// hash VARIABLE FILE sets a variable to a file's SHA-256.
func hash(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(args[1])))))
}
