package absence

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/bulkhead/bulkhead/"
	root   = "../.."
)

// goTool runs go for one fixed target, so that results do not depend on the machine.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command("go", args...)
	command.Dir, command.Stderr = root, &stderr
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return string(output)
}

// graph maps each package to all that it depends on, directly or not. Our own lack the module's prefix.
type graph map[string][]string

func load(t *testing.T, pattern string) graph {
	g := graph{}
	for line := range strings.Lines(goTool(t, "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, pattern)) {
		names := strings.Fields(strings.ReplaceAll(line, module, ""))
		g[names[0]] = names[1:]
	}
	return g
}

// in reports whether a package matches any of the patterns, which are as for the go command.
func in(name, patterns string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "...")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

const surfaces = "adapters/chat... adapters/http... adapters/workspace..."

// layers is the order in which imports point. Smaller internal packages belong to whatever imports them.
var layers = []string{
	"cmd/...",
	"internal/supervisor/...",
	"agent",
	"internal/distill... internal/model...",
	surfaces + " adapters/adaptertest",
	"adapters",
	"bus episodes knowledge",
	"pinned untrusted",
}

var separations = []struct{ packages, never, reason string }{
	{"cmd/supervisor internal/supervisor/...", "episodes internal/journal", "the supervisor reads no episode log"},
	{"cmd/supervisor internal/supervisor/...", "agent internal/model internal/distill " + surfaces, "the supervisor holds no model and no adapter"},
	{"cmd/agent-... cmd/episodes", "internal/supervisor/... github.com/nats-io/nats-server/...", "only the supervisor starts processes and serves the bus"},
	{surfaces, "bus episodes knowledge internal/wire", "an adapter sees no bus, log or memory"},
	{"agent", surfaces, "the runtime holds no adapter of its own"},
	{"cmd/agent-chat adapters/chat...", "adapters/http... adapters/workspace...", "one adapter for each agent"},
	{"cmd/agent-http adapters/http...", "adapters/chat... adapters/workspace...", "one adapter for each agent"},
	{"cmd/agent-workspace adapters/workspace...", "adapters/chat... adapters/http...", "one adapter for each agent"},
	{"bus", "episodes knowledge", "each library is usable alone"},
	{"episodes", "bus knowledge", "each library is usable alone"},
	{"knowledge", "bus episodes", "each library is usable alone"},
	{"internal/supervisor/launch/launcher", "os time fmt", "the launcher must be initialised before the rest of the supervisor"},
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return in(name, layer) })
}

func (g graph) faults() []string {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(g)) {
		for _, dependency := range g[name] {
			if below := layerOf(dependency); below >= 0 && below < layerOf(name) {
				faults = append(faults, fmt.Sprintf("%s depends on %s: imports point down the layers", name, dependency))
			}
			for _, rule := range separations {
				if in(name, rule.packages) && in(dependency, rule.never) {
					faults = append(faults, fmt.Sprintf("%s depends on %s: %s", name, dependency, rule.reason))
				}
			}
		}
	}
	return faults
}

func TestImportGraph(t *testing.T) {
	g := load(t, "./...")
	for _, fault := range g.faults() {
		t.Error(fault)
	}
	for _, rule := range separations {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(g)), func(name string) bool { return in(name, rule.packages) }) {
			t.Errorf("no package is %s any more; update the rule", rule.packages)
		}
	}
}

func TestImportGraphCatchesEachFault(t *testing.T) {
	if faults := (graph{"untrusted": {"agent"}, "agent": {"untrusted"}}).faults(); len(faults) != 1 {
		t.Errorf("an upward import gave %q", faults)
	}
	example := func(patterns string) string { return strings.TrimSuffix(strings.Fields(patterns)[0], "...") }
	for _, rule := range separations {
		if faults := (graph{example(rule.packages): {example(rule.never)}}).faults(); !strings.Contains(fmt.Sprint(faults), rule.reason) {
			t.Errorf("%s: got %q", rule.reason, faults)
		}
	}
}
