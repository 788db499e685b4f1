package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// failedAfter is how many starts in a row must fail for the state to be Failed.
	failedAfter = 5
	// hungAfter is how late an answer to Watch may be, on each of two attempts.
	hungAfter = 10 * time.Second
	// watchesPerSecond bounds the work that an agent can cause by changing its health.
	watchesPerSecond = 10
)

// agent is one member of the fleet, through all its processes.
type agent struct {
	daemon *Daemon
	name   string
	log    zerolog.Logger
	// dir has a token in it while a process has the agent's directory.
	dir chan struct{}

	// Both are guarded by daemon.changing, and nil while the agent is stopped.
	cancel context.CancelFunc
	done   chan struct{}

	mu       sync.Mutex
	phase    phase
	changed  chan struct{} // closed when the phase changes
	health   wire.Health   // cleaned
	restarts int
}

// phase is where an agent is in its life.
type phase struct {
	state   State // never Degraded, which follows from the health
	reason  string
	since   time.Time
	retry   time.Time
	process *launch.Process // set while Running
}

func newAgent(d *Daemon, name string) *agent {
	return &agent{
		daemon: d, name: name, log: agentLog(d.log, name),
		dir: make(chan struct{}, 1), changed: make(chan struct{}), phase: phase{state: Starting, since: time.Now()},
	}
}

func (a *agent) enter(next phase) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next.since = time.Now()
	a.phase = next
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *agent) now() (phase, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.phase, a.changed
}

// startAll starts those that are stopped.
func startAll(agents []*agent) {
	for _, a := range agents {
		if a.cancel == nil {
			var ctx context.Context
			ctx, a.cancel = context.WithCancel(context.Background())
			a.done = make(chan struct{})
			a.enter(phase{state: Starting})
			go a.keep(ctx, a.done)
		}
	}
}

// tried returns a channel that is closed when each has come up or failed once.
func tried(agents []*agent) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, a := range agents {
			for now, changed := a.now(); now.state == Starting; now, changed = a.now() {
				<-changed
			}
		}
	}()
	return done
}

func stopAll(agents []*agent, reason string) {
	for _, a := range agents {
		if a.cancel != nil {
			a.cancel()
		}
	}
	for _, a := range agents {
		if a.cancel != nil {
			<-a.done
		}
		a.cancel, a.done = nil, nil
		a.enter(phase{state: Stopped, reason: reason})
	}
}

// keep runs one process after another until ctx ends. It never gives up.
func (a *agent) keep(ctx context.Context, done chan<- struct{}) {
	defer close(done)
	var policy backoff
	for failedStarts := 0; ; {
		ran, err := a.live(ctx)
		if ctx.Err() != nil {
			return
		}
		if failedStarts++; ran {
			failedStarts = 0
		}
		delay := policy.next(time.Now())
		a.fall(a.explain(err), delay, failedStarts)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		a.mu.Lock()
		a.restarts++
		a.mu.Unlock()
	}
}

func (a *agent) fall(cause error, delay time.Duration, failedStarts int) {
	next := phase{state: Backoff, reason: "it ended: " + cause.Error(), retry: time.Now().Add(delay)}
	if failedStarts > 0 {
		next.reason = "it did not start: " + cause.Error()
	}
	if failedStarts >= failedAfter {
		next.state = Failed
	}
	a.enter(next)
	a.log.Error().Str("state", string(next.state)).Str("retry_in", delay.Round(time.Millisecond).String()).Msg(next.reason)
	if next.state == Failed && a.hasTerminal() {
		a.daemon.end(fmt.Errorf("%s, which has the terminal, cannot start: %w", a.name, cause))
	}
}

func (a *agent) hasTerminal() bool {
	member := a.daemon.current().Agent(a.name)
	return member != nil && member.PinKind == adapters.PinTerminal
}

// live is the life of one process. It reports whether that came up, and why it ended.
func (a *agent) live(ctx context.Context) (ran bool, err error) {
	select {
	case a.dir <- struct{}{}:
		defer func() { <-a.dir }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	process, health, err := a.spawn(ctx, false)
	if err != nil {
		return false, err
	}
	// A person who is chatting beside the log has no use for this line.
	if !a.daemon.console.shared(a.daemon.options.Err, a.daemon.current()) {
		a.log.Info().Int("pid", process.PID()).Msg("started")
	}
	report := reporter{log: a.log, agent: a.name}
	a.observe(health, &report)
	a.enter(phase{state: Running, process: process})
	err = a.watch(ctx, process, health.Revision, &report)
	if ctx.Err() != nil {
		a.enter(phase{state: Stopped, reason: "it is stopping"})
		a.retire(process)
		return true, nil
	}
	process.Kill()
	if errors.Is(err, wire.ErrGone) {
		err = a.exit(process)
	}
	return true, err
}

var errHung = errors.New("it stopped answering, and was killed")

func (a *agent) watch(ctx context.Context, process wire.Caller, revision uint64, report *reporter) error {
	pace := rate.NewLimiter(watchesPerSecond, watchesPerSecond)
	for {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		health, err := nextHealth(ctx, process, revision)
		if err != nil {
			return err
		}
		revision = health.Revision
		a.observe(health, report)
	}
}

// nextHealth asks twice before it calls an agent hung, because the first wait may
// have run out while the whole machine was paused.
func nextHealth(ctx context.Context, process wire.Caller, revision uint64) (wire.Health, error) {
	for _, patience := range []time.Duration{wire.WatchPeriod + hungAfter, hungAfter} {
		attempt, cancel := context.WithTimeout(ctx, patience)
		health, err := wire.Watch.Call(attempt, brief{process}, revision)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return health, err
		}
		revision-- // another revision is answered at once
	}
	return wire.Health{}, errHung
}

func (a *agent) observe(health wire.Health, report *reporter) {
	health = cleanHealth(health)
	a.daemon.heads.note(a.name, health)
	report.changes(health)
	a.mu.Lock()
	a.health = health
	a.mu.Unlock()
	// Only the agent that was given the end of the input is believed.
	if health.Finished && a.hasTerminal() && a.daemon.console.inputEnded.Load() {
		a.daemon.end(nil)
	}
}
