package absence

import (
	"flag"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
)

var update = flag.Bool("update", false, "rewrite the lists in testdata/deps")

func bannedFunctions(t *testing.T, binary string) []string {
	file, err := os.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	linked, err := audit.ReadLinked(file)
	if err != nil {
		t.Fatal(err)
	}
	return linked.Banned()
}

// Dependencies import os/exec and the like. This shows that the linker kept none of it.
func TestOnlyTheSupervisorLinksBannedFunctions(t *testing.T) {
	dir := t.TempDir()
	goTool(t, "build", "-trimpath", "-ldflags=-s -w", "-o", dir, "./cmd/...")
	for name := range load(t, "./cmd/...") {
		banned := bannedFunctions(t, filepath.Join(dir, path.Base(name)))
		if name == "cmd/supervisor" && !slices.Contains(banned, "syscall.forkExec") {
			t.Errorf("the check misses that the supervisor starts processes; it found %q", banned)
		} else if name != "cmd/supervisor" && len(banned) > 0 {
			t.Errorf("%s links %q", name, banned)
		}
	}
}

// dependencies lists the packages from other modules. The standard library's vary with Go's version.
func dependencies(t *testing.T, program string) string {
	names := strings.Fields(goTool(t, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{$.ImportPath}}{{end}}{{end}}", "./"+program))
	slices.Sort(names)
	return strings.Join(names, "\n") + "\n"
}

func changes(t *testing.T, list, program string) string {
	committed, _ := os.ReadFile(list) // a missing list differs from any
	return udiff.Unified(list, program, string(committed), dependencies(t, program))
}

func TestDependencies(t *testing.T) {
	for program := range load(t, "./cmd/...") {
		list := filepath.Join("testdata", "deps", path.Base(program)+".txt")
		if *update {
			if err := os.WriteFile(list, []byte(dependencies(t, program)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := changes(t, list, program); diff != "" {
			t.Errorf("review this, then run `go test ./tests/absence -run TestDependencies -update`:\n%s", diff)
		}
	}
}

func TestListsCatchANewDependency(t *testing.T) {
	if diff := changes(t, "testdata/deps/agent-chat.txt", "cmd/supervisor"); !strings.Contains(diff, "+github.com/nats-io/nats-server/v2/server\n") {
		t.Errorf("an agent that linked the message server would show as:\n%s", diff)
	}
}
