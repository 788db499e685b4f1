//go:build linux

package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// BenchmarkRestart restarts an agent with a million episodes, and one with ten thousand.
func BenchmarkRestart(b *testing.B) {
	for b.Loop() {
		youngTime, youngMemory := measureRestart(b, 10_000)
		oldTime, oldMemory := measureRestart(b, 1_000_000)
		b.ReportMetric(float64(oldTime.Milliseconds()), "ms/restart")
		b.ReportMetric(float64(oldTime)/float64(youngTime), "×time")
		b.ReportMetric(oldMemory/youngMemory, "×memory")
	}
}

func measureRestart(b *testing.B, episodes int) (time.Duration, float64) {
	f := fleettest.New(b, "version = 1\nmodels.main.api = \"keyword\"\n"+
		"agents.desk = { run = \"agent-chat\", pin = \"terminal\", model = \"main\" }\n").Start()
	defer f.Stop()
	f.Do("stop", "desk")
	writeEpisodes(b, f.Path("data/agents/desk"), episodes)
	var times []time.Duration
	var peaks []float64
	for range 15 {
		began := time.Now()
		f.Do("start", "desk")
		times = append(times, time.Since(began))
		desk := f.Agent("desk")
		fleettest.Equal(b, "the state and the tokens", fmt.Sprint(desk.State, desk.TokensToday), fmt.Sprint("running", episodes/4))
		peaks = append(peaks, procField(b, desk.PID, "status", "VmHWM:"))
		f.Do("stop", "desk")
	}
	return median(times), median(peaks)
}

// writeEpisodes logs chat turns over fifty conversations, with checkpoints when the
// runtime would take them and none at the end, as after a crash.
func writeEpisodes(b *testing.B, dir string, episodes int) {
	root, err := os.OpenRoot(dir)
	must(b, err)
	defer root.Close()
	log, err := journal.Open(root)
	must(b, err)
	var entries []journal.Entry
	for n := range episodes / 4 {
		id, text := journal.Derive(fmt.Sprint(n)), fmt.Sprintf("This is message %d, of about the usual length for a chat.", n)
		task := journal.TaskID{Turn: id, Key: id}
		entries = append(entries,
			journal.Entry{Trace: id, Text: text, Change: &journal.Received{Event: journal.Event{ID: id, Trace: id, Source: journal.FromChat, Conversation: fmt.Sprint(n % 50)}}},
			journal.Entry{Trace: id, Text: text, Change: &journal.Decided{Turn: id, Stage: journal.Final, Tokens: 1, Outcome: "ok", Actions: []journal.Action{{Key: id, Kind: journal.Reply}}}},
			journal.Entry{Trace: id, Change: &journal.Attempted{TaskID: task}},
			journal.Entry{Trace: id, Change: &journal.Settled{TaskID: task, State: bus.Done}})
		if len(entries) < 200 {
			continue
		}
		_, err := log.Commit(entries...)
		must(b, err)
		if entries = nil; log.CheckpointDue() {
			must(b, log.Checkpoint())
		}
	}
	must(b, log.Close())
	var owner syscall.Stat_t
	must(b, syscall.Stat(dir, &owner))
	must(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
}

// BenchmarkLongRun compares an agent and the supervisor after 100,000 turns with
// themselves after 10,000. Every tenth turn asks another agent.
func BenchmarkLongRun(b *testing.B) {
	for b.Loop() {
		// Goroutines are counted in a crash dump, so each length needs a run of its own.
		short, long := measureRun(b, 10_000), measureRun(b, 100_000)
		b.ReportMetric(long.agentMiB/short.agentMiB, "×agent-memory")
		b.ReportMetric(long.supervisorMiB/short.supervisorMiB, "×supervisor-memory")
		b.ReportMetric(long.goroutines/short.goroutines, "×goroutines")
		b.ReportMetric(long.files/short.files, "×files")
	}
}

type footprint struct{ agentMiB, supervisorMiB, goroutines, files float64 }

func measureRun(b *testing.B, turns int) (after footprint) {
	model := modeltest.Start(b, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if strings.HasSuffix(request.Message, "0.") && len(request.Results) == 0 && slices.Contains(request.Tools, "publish_notes") {
			return modeltest.Calling("publish_notes", "text", request.Message)
		}
		return echo(ctx, request)
	})
	f := fleettest.New(b, fmt.Sprintf(`version = 1
models.main = { api = "openai", url = %q, name = "instant" }
[agents.desk]
run = "agent-chat"
pin = "terminal"
model = "main"
reads = ["library.answers"]
topics.notes.about = "A question"
limits = { tokens_per_day = 1_000_000_000, context_tokens = 2048 }
[agents.library]
run = "agent-workspace"
pin = "notes"
model = "main"
reads = ["desk.notes"]
limits = { tokens_per_day = 1_000_000_000 }
`, model.URL))
	f.Write("notes/note.md", "A note.\n")
	defer f.Start().Stop()
	const batch = 1000
	var agent, supervisor []float64
	pid := f.Agent("desk").PID
	for n := 1; n <= turns; n++ {
		if f.Type(fmt.Sprintf("message %d.", n)); n%batch == 0 {
			f.AwaitOutput(fmt.Sprintf("re: message %d.", n))
			agent, supervisor = append(agent, pss(b, pid)), append(supervisor, pss(b, f.PID()))
		}
	}
	after.agentMiB, after.supervisorMiB = median(agent[len(agent)-5:]), median(supervisor[len(supervisor)-5:])
	for _, pid := range processes(b, f) {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		must(b, err)
		after.files += float64(len(open))
	}
	must(b, syscall.Kill(pid, syscall.SIGQUIT))
	f.Await("desk", "a restart", func(agent fleettest.Agent) bool { return agent.Restarts > 0 })
	after.goroutines = float64(strings.Count(f.Stored("data/logs"), "\ngoroutine "))
	if after.goroutines == 0 {
		b.Fatal("the agent left no dump of its goroutines")
	}
	return after
}
