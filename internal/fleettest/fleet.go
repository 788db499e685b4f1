package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/episodes"
)

// Fleet is a folder with a fleet file, and the supervisor that runs in it.
type Fleet struct {
	// Dir holds fleet.toml, and is where commands run.
	Dir string
	// Env is the whole environment of each command.
	Env []string

	t       testing.TB
	bin     string
	running *process
	log     lockedBuffer // what every run wrote to standard error
	out     lockedBuffer // and to standard output
}

// New makes a folder with the given fleet file, or with none if it is empty.
func New(t testing.TB, fleetFile string, env ...string) *Fleet {
	t.Helper()
	f := &Fleet{t: t, bin: Bin(t), Dir: t.TempDir(), Env: append([]string{"TZ=UTC", "GORACE=atexit_sleep_ms=0"}, env...)}
	if fleetFile != "" {
		f.Write("fleet.toml", fleetFile)
	}
	t.Cleanup(f.finish)
	return f
}

// Path returns the absolute path of a file in the fleet's folder.
func (f *Fleet) Path(name string) string { return filepath.Join(f.Dir, name) }

// Write saves a file that the agents' user can read.
func (f *Fleet) Write(name, content string) {
	f.t.Helper()
	Must(f.t, os.MkdirAll(filepath.Dir(f.Path(name)), 0o755))
	Must(f.t, os.WriteFile(f.Path(name), []byte(content), 0o644))
}

// Read returns a file of the fleet's folder.
func (f *Fleet) Read(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(f.Path(name))
	Must(f.t, err)
	return string(content)
}

// Edit replaces text in the fleet file.
func (f *Fleet) Edit(old, replacement string) {
	f.t.Helper()
	file := f.Read("fleet.toml")
	Contains(f.t, file, old)
	f.Write("fleet.toml", strings.ReplaceAll(file, old, replacement))
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (f *Fleet) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(f.bin, program), args...)
	command.Dir, command.Env = f.Dir, f.Env
	return command
}

// Exec runs one of the project's programs to its end.
func (f *Fleet) Exec(stdin, program string, args ...string) Result {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := f.command(ctx, program, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			f.t.Fatal(err)
		}
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: command.ProcessState.ExitCode()}
}

// Try runs a supervisor command, whatever comes of it.
func (f *Fleet) Try(args ...string) Result {
	f.t.Helper()
	return f.Exec("", "supervisor", args...)
}

// Do runs a supervisor command that must succeed, and returns its output.
func (f *Fleet) Do(args ...string) string {
	f.t.Helper()
	result := f.Try(args...)
	if result.Status != 0 {
		f.t.Fatalf("supervisor %s: exit status %d\n%s%s", strings.Join(args, " "), result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// JSON runs a supervisor command with --json, and decodes its output.
func JSON[T any](f *Fleet, args ...string) (decoded T) {
	f.t.Helper()
	Must(f.t, json.Unmarshal([]byte(f.Do(append(args, "--json")...)), &decoded))
	return decoded
}

// Episodes returns an agent's log, which must verify.
func (f *Fleet) Episodes(agent string) (records []episodes.Record) {
	f.t.Helper()
	root, err := os.OpenRoot(f.Path("data/agents/" + agent + "/episodes"))
	Must(f.t, err)
	defer root.Close()
	view, err := episodes.Inspect(root)
	Must(f.t, err)
	for record, err := range view.Read(episodes.Position{}) {
		Must(f.t, err)
		records = append(records, record)
	}
	return records
}

// Stored returns the bytes of every file under a folder, such as "data".
func (f *Fleet) Stored(dir string) string {
	f.t.Helper()
	var all strings.Builder
	Must(f.t, filepath.WalkDir(f.Path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			all.Write(content)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return all.String()
}

func (f *Fleet) finish() {
	if f.running != nil {
		f.Stop()
	}
	stderr := f.Log() + f.Stored("data/logs")
	if strings.Contains(stderr, "DATA RACE") {
		f.t.Error("the race detector fired")
	}
	if f.t.Failed() {
		f.t.Logf("standard error of the supervisor and the agents:\n%s", stderr[max(0, len(stderr)-20_000):])
	}
}
