//go:build linux

// Package bench measures whole fleets of the real binaries, confined and with every
// write synced. Each benchmark reports its figure beside its floor from the same run.
package bench

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

var must = fleettest.Must

func TestMain(m *testing.M) {
	if telegram := os.Getenv(bareBotEnv); telegram != "" {
		fmt.Fprintln(os.Stderr, bareBot(telegram, os.Args[1], os.Args[2]))
		os.Exit(1)
	}
	fleettest.Main(m)
}

func echo(_ context.Context, request modeltest.Request) modeltest.Reply {
	return modeltest.Text("re: " + request.Message)
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// procField returns the first number after a label in a file of /proc/PID.
func procField(b *testing.B, pid int, file, label string) float64 {
	b.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	must(b, err)
	match := regexp.MustCompile(`(?m)^` + label + `\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		b.Fatalf("%s of process %d has no %s", file, pid, label)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(b, err)
	return value
}

// pss returns the proportional set size of processes, in MiB.
func pss(b *testing.B, pids ...int) (total float64) {
	for _, pid := range pids {
		total += procField(b, pid, "smaps_rollup", "Pss:") / 1024
	}
	return total
}

// cpu returns the processor time that the threads of processes have used.
func cpu(b *testing.B, pids ...int) (total time.Duration) {
	for _, pid := range pids {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		must(b, err)
		for _, thread := range threads {
			total += time.Duration(procField(b, pid, "task/"+thread.Name()+"/schedstat", ""))
		}
	}
	return total
}

// processes returns the supervisor and its agents, all of which must be running and confined.
func processes(b *testing.B, f *fleettest.Fleet) []int {
	pids := []int{f.PID()}
	for _, agent := range f.Agents() {
		if agent.State != "running" || !agent.Confined || agent.Restarts > 0 {
			b.Fatalf("not running, confined and never restarted: %+v", agent)
		}
		pids = append(pids, agent.PID)
	}
	return pids
}

// awaitLog waits until the supervisor has logged text for the nth time.
func awaitLog(b *testing.B, f *fleettest.Fleet, text string, n int) {
	b.Helper()
	for deadline := time.Now().Add(10 * time.Minute); strings.Count(f.Log(), text) < n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("the supervisor never logged %q", text)
		}
	}
}
