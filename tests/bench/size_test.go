//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// idleFleet is a fleet at rest, and what it took to get there.
type idleFleet struct {
	startUp time.Duration
	mib     float64
	cpu     float64 // percent of one core
}

// measureIdle starts a ring of agents, by turns on a folder and on an HTTPS API. Each has
// a model, and reads its neighbour's news.
func measureIdle(b *testing.B, agents int) (idle idleFleet) {
	var file strings.Builder
	file.WriteString("version = 1\nmodels.main = { api = \"openai\", url = \"http://127.0.0.1:9/v1\", name = \"never-called\" }\n")
	for n := range agents {
		program, pin := "agent-workspace", "notes"
		if n%2 == 1 {
			program, pin = "agent-http", "https://127.0.0.1:9/never-called"
		}
		fmt.Fprintf(&file, "[agents.a%d]\nrun = %q\npin = %q\nmodel = \"main\"\nreads = [\"a%d.news\"]\n", n, program, pin, (n+1)%agents)
	}
	f := fleettest.New(b, file.String())
	f.Write("notes/note.md", "# A note\n\nWith some words in it.\n")
	began := time.Now()
	f.Launch()
	defer f.Stop()
	awaitLog(b, f, "the fleet is running", 1)
	idle.startUp = time.Since(began)
	pids := processes(b, f)

	// The window holds several rounds of health checks, and a minute's housekeeping.
	const settle, window = 20 * time.Second, time.Minute
	time.Sleep(settle)
	before := cpu(b, pids...)
	time.Sleep(window)
	idle.cpu = 100 * float64(cpu(b, pids...)-before) / float64(window)
	idle.mib = pss(b, pids...)
	processes(b, f)
	return idle
}

// BenchmarkIdleFleet measures a fleet of 100 agents, the supervisor included.
func BenchmarkIdleFleet(b *testing.B) {
	for b.Loop() {
		hundred := measureIdle(b, 100)
		b.ReportMetric(hundred.mib/100, "MiB/agent")
		b.ReportMetric(hundred.cpu, "%cpu")
		b.ReportMetric(hundred.startUp.Seconds(), "s/start")
	}
}

// BenchmarkThousandAgents compares a fleet of 1,000 agents with one of 100.
func BenchmarkThousandAgents(b *testing.B) {
	for b.Loop() {
		hundred, thousand := measureIdle(b, 100), measureIdle(b, 1000)
		b.ReportMetric(float64(thousand.startUp)/float64(hundred.startUp), "×start-1000")
		b.ReportMetric(thousand.mib/hundred.mib, "×memory-1000")
	}
}
