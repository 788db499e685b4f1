package fleettest

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

type process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	ended   chan struct{}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Agent is what `status --json` says of one agent.
type Agent struct {
	Name, State, Reason string
	PID, Restarts       int
	Confined            bool
	Backlog, Approvals  int
	Reminders           int
	TokensToday         int `json:"tokens_today"`
	Strangers           []string
	Problems, Warnings  []struct{ Code, Cause, Remedy string }
	Stuck               []struct{ ID, Kind string }
}

// Launch begins `supervisor run`, and does not wait for the agents.
func (f *Fleet) Launch(args ...string) {
	f.t.Helper()
	command := f.command(context.Background(), "supervisor", append([]string{"run"}, args...)...)
	command.Stdout, command.Stderr = &f.out, &f.log
	stdin, err := command.StdinPipe()
	Must(f.t, err)
	Must(f.t, command.Start())
	running := &process{command: command, stdin: stdin, ended: make(chan struct{})}
	f.running = running
	go func() {
		_ = command.Wait() // the status is read from ProcessState
		close(running.ended)
	}()
}

// Start begins `supervisor run`, and waits until every agent is up.
func (f *Fleet) Start(args ...string) *Fleet {
	f.t.Helper()
	f.Launch(args...)
	Eventually(f.t, "the agents to start", func() bool {
		select {
		case <-f.running.ended:
			f.running = nil
			f.t.Fatal("the supervisor has exited")
		default:
		}
		return !slices.ContainsFunc(f.Agents(), func(agent Agent) bool { return agent.State != "running" && agent.State != "degraded" })
	})
	return f
}

// PID returns the supervisor's process id.
func (f *Fleet) PID() int { return f.running.command.Process.Pid }

// Stop ends the supervisor in order, which must give the exit status 0.
func (f *Fleet) Stop() {
	f.t.Helper()
	if status := f.end(syscall.SIGTERM); status != 0 {
		f.t.Errorf("the supervisor's exit status is %d", status)
	}
}

// Kill ends the supervisor with SIGKILL.
func (f *Fleet) Kill() { f.end(syscall.SIGKILL) }

func (f *Fleet) end(signal syscall.Signal) int {
	running := f.running
	f.running = nil
	_ = running.command.Process.Signal(signal) // it may have ended already
	late := time.AfterFunc(Patience, func() { _ = running.command.Process.Signal(syscall.SIGQUIT) })
	defer late.Stop()
	<-running.ended
	return running.command.ProcessState.ExitCode()
}

// KillAgent ends one of this fleet's agents with SIGKILL, and waits for its successor.
func (f *Fleet) KillAgent(name string) {
	f.t.Helper()
	pid := f.Await(name, "a process", func(agent Agent) bool { return agent.PID > 0 }).PID
	Must(f.t, syscall.Kill(pid, syscall.SIGKILL))
	f.Await(name, "a restart", func(agent Agent) bool {
		return agent.PID != pid && (agent.State == "running" || agent.State == "degraded")
	})
}

// Agents returns the status of every agent.
func (f *Fleet) Agents() []Agent {
	f.t.Helper()
	return JSON[struct{ Agents []Agent }](f, "status").Agents
}

// Agent returns the status of one agent.
func (f *Fleet) Agent(name string) Agent {
	f.t.Helper()
	agents := f.Agents()
	at := slices.IndexFunc(agents, func(agent Agent) bool { return agent.Name == name })
	if at < 0 {
		f.t.Fatalf("status lists no agent %s", name)
	}
	return agents[at]
}

// Await waits until an agent's status is as wanted, and returns it.
func (f *Fleet) Await(name, what string, wanted func(Agent) bool) (agent Agent) {
	f.t.Helper()
	Eventually(f.t, what+" of "+name, func() bool {
		agent = f.Agent(name)
		return wanted(agent)
	})
	return agent
}

// Type gives a line to the terminal agent.
func (f *Fleet) Type(line string) {
	f.t.Helper()
	_, err := io.WriteString(f.running.stdin, line+"\n")
	Must(f.t, err)
}

// AwaitOutput waits for text from the terminal agent, and returns all that it has written.
func (f *Fleet) AwaitOutput(text string) string {
	f.t.Helper()
	Eventually(f.t, "the output "+text, func() bool { return strings.Contains(f.out.String(), text) })
	return f.out.String()
}

// Log returns what the supervisor has logged, over all its runs.
func (f *Fleet) Log() string { return f.log.String() }

// Output returns what the terminal agent has written, over all runs.
func (f *Fleet) Output() string { return f.out.String() }
