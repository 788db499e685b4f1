package launch

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The reasons for which a process is ended here. The supervisor restarts it as after any crash.
var (
	ErrMemory  = errors.New("it used more memory than its limit; raise limits.memory_mb")
	ErrThreads = errors.New("it started too many threads; check its binary")
	ErrFlood   = errors.New("it flooded its output; check its binary")
)

// drainTime is how long the output of a killed process is still read.
const drainTime = 2 * time.Second

// Process is a running agent, and a [wire.Caller]. It holds no thread while it waits.
type Process struct {
	child  *os.Process
	pid    int
	memory int64
	client atomic.Pointer[wire.Client] // nil until the handshake is done
	output *os.File
	stderr *stderrLog

	ending sync.Once
	reason error // why it was ended, if not by itself or by Kill
	done   chan struct{}
	err    error
}

func supervise(child *os.Process, spec Spec, e *ends) *Process {
	p := &Process{
		child: child, pid: child.Pid, memory: spec.Memory,
		output: e.output, stderr: newStderrLog(spec), done: make(chan struct{}),
	}
	ctx, cancel := context.WithCancel(context.Background())
	go dial.Serve(ctx, e.dials, spec.Routes)
	unwatch := watchMemory(p)
	calls := e.calls
	go func() {
		// The output ends when the process does; one that closes it sooner is ended.
		p.end(p.stderr.drain(p.output))
		unwatch()
		p.err = p.exitError(child.Wait())
		cancel()
		p.output.Close()
		// Replies that were sent before the exit are still read, up to the end of the socket.
		_ = calls.SetReadDeadline(time.Now().Add(drainTime))
		close(p.done)
	}()
	return p
}

func (p *Process) exitError(state *os.ProcessState, err error) error {
	switch client := p.client.Load(); {
	case p.reason != nil:
		return p.reason
	case client != nil && errors.Is(client.Err(), wire.ErrProtocol):
		return wire.ErrProtocol
	case err != nil:
		return err
	}
	return errors.New(state.String())
}

// attach ends the process when its connection ends.
func (p *Process) attach(client *wire.Client) {
	p.client.Store(client)
	go func() {
		<-client.Done()
		p.end(nil)
	}()
}

func (p *Process) end(reason error) {
	p.ending.Do(func() {
		p.reason = reason
		_ = p.child.Kill() // it may have exited already
		_ = p.output.SetReadDeadline(time.Now().Add(drainTime))
	})
}

// Call makes a call to the agent. Its error is a *wire.Refusal if the agent's
// handler failed, and wraps wire.ErrGone if the process has ended.
func (p *Process) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	return p.client.Load().Call(ctx, method, body)
}

// PID is the process's id.
func (p *Process) PID() int { return p.pid }

// Done is closed when the process has ended and been reaped.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is nil while the process runs, and then says how it ended, even after exit status 0.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Kill ends the process at once and waits until it has gone. It may be called again.
func (p *Process) Kill() {
	p.end(nil)
	<-p.done
}

// StderrBytes counts what the process has printed.
func (p *Process) StderrBytes() int64 { return p.stderr.count.Load() }
