package launch_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAgentsDieWithAKilledSupervisor(t *testing.T) {
	if os.Getenv("BE_THE_SUPERVISOR") != "" {
		fmt.Println(start(t, launch.Spec{}).PID())
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	supervisor := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	supervisor.Env = append(os.Environ(), "BE_THE_SUPERVISOR=1")
	_, err := supervisor.StdinPipe()
	must(t, err)
	output, err := supervisor.StdoutPipe()
	must(t, err)
	must(t, supervisor.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(output), &pid)
	must(t, err)

	must(t, syscall.Kill(pid, syscall.SIGSTOP)) // so that it cannot leave of its own accord
	must(t, supervisor.Process.Kill())
	_ = supervisor.Wait()
	eventually(t, "the agent has gone", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		return err != nil || bytes.Contains(status, []byte("(zombie)"))
	})
}

func TestAgentOutlivesTheThreadThatAskedForIt(t *testing.T) {
	spec := filled(t, launch.Spec{})
	var p *launch.Process
	var err error
	var thread int
	var asked sync.WaitGroup
	for thread = os.Getpid(); thread == os.Getpid(); asked.Wait() { // the main thread never ends
		asked.Go(func() {
			runtime.LockOSThread()
			if thread = syscall.Gettid(); thread != os.Getpid() {
				p, err = launch.Start(t.Context(), spec)
			}
		})
	}
	must(t, err)
	defer p.Kill()
	eventually(t, "the thread has ended", func() bool {
		_, err := os.Stat(fmt.Sprintf("/proc/self/task/%d", thread))
		return err != nil
	})
	call(t, whoAmI, p, wire.None{})
}

func TestAgentInheritsNoStrayFile(t *testing.T) {
	stray := filepath.Join(t.TempDir(), "stray")
	fd, err := syscall.Open(stray, syscall.O_CREAT|syscall.O_RDWR, 0o600)
	must(t, err)
	defer syscall.Close(fd)
	must(t, syscall.Dup3(fd, 200, 0))
	defer syscall.Close(200)
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", start(t, launch.Spec{}).PID()))
	if len(links) == 0 {
		t.Fatal("the agent's files cannot be listed")
	}
	for _, link := range links {
		if target, _ := os.Readlink(link); target == stray || strings.Contains(target, "landlock") || strings.Contains(target, "memfd") {
			t.Errorf("the agent holds %s", target)
		}
	}
}

func TestNothingIsLeftOpenAfterAnAgentEnds(t *testing.T) {
	open := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	start(t, launch.Spec{}).Kill()
	files, goroutines := open(), runtime.NumGoroutine()
	for range 10 {
		start(t, launch.Spec{Dir: t.TempDir()}).Kill()
	}
	eventually(t, "files and goroutines are released", func() bool { return open() <= files && runtime.NumGoroutine() <= goroutines })
}

func TestUnreadableFolderIsExplained(t *testing.T) {
	folder := t.TempDir()
	must(t, os.Chmod(folder, 0o600))
	defer func() { must(t, os.Chmod(folder, 0o700)) }()
	_, err := launch.Start(t.Context(), filled(t, launch.Spec{Folder: folder}))
	if err == nil || !strings.Contains(err.Error(), "permission denied") || !strings.Contains(err.Error(), "folder") {
		t.Errorf("got %v", err)
	}
}

func TestLoadRefusesWhatCannotRunConfined(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700))
	if _, err := launch.Load(path, ""); err == nil || !strings.Contains(err.Error(), "a script cannot be an agent") {
		t.Errorf("a script gave %v", err)
	}
}

// BenchmarkIdleAgents reports what the supervisor itself holds for each of many agents.
func BenchmarkIdleAgents(b *testing.B) {
	const agents = 100
	usage := func() (kib, threads float64) {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		tasks, _ := os.ReadDir("/proc/self/task")
		return float64(stats.HeapAlloc+stats.StackInuse) / 1024, float64(len(tasks))
	}
	start(b, launch.Spec{}).Kill()
	for b.Loop() {
		kibBefore, threadsBefore := usage()
		var running []*launch.Process
		for range agents {
			running = append(running, start(b, launch.Spec{}))
		}
		kib, threads := usage()
		b.ReportMetric((kib-kibBefore)/agents, "KiB/agent")
		b.ReportMetric((threads-threadsBefore)/agents, "threads/agent")
		for _, p := range running {
			p.Kill()
		}
	}
}
