// Package daemon keeps a fleet running: the bus, each agent's process, and what the
// operator may ask of them.
//
// It holds the data directory's lock, never reads inside an agent's directory, and
// lets no string from an agent into its log or status unless it has a fixed shape.
// Results of [Daemon.Call] are the exception: they are passed on as they came.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/hub"
)

// Bus is what the daemon needs of the server that carries the agents' messages.
type Bus interface {
	// Apply makes members the whole bus, and loses no message of one that stays.
	Apply(ctx context.Context, members []hub.Member) error
	// Dial returns a NATS connection that can act only as the agent.
	Dial(ctx context.Context, agent string) (net.Conn, error)
	// Unread counts the messages that wait for each agent.
	Unread(ctx context.Context) (map[string]int, error)
	// Ping returns nil if the server is answering.
	Ping(ctx context.Context) error
	Close()
}

// Options say how to run a fleet.
type Options struct {
	// In and Out serve a terminal agent. The log goes to Err.
	In, Out, Err       *os.File
	RequireConfinement bool
}

// Daemon is a fleet whose data directory this process holds.
type Daemon struct {
	options  Options
	log      zerolog.Logger
	data     string
	began    time.Time
	unlock   func()
	heads    *heads
	bus      Bus                             // nil when the fleet is held only for calls
	courier  atomic.Pointer[cluster.Courier] // nil unless the fleet has hosts
	trouble  func(line string)               // writes to the bus's own log
	console  *console
	metrics  net.Listener
	ended    chan error // the first reason to end the run; nil is the end of input
	changing sync.Mutex // held by whatever starts or stops agents
	closed   bool       // guarded by changing
	// launching is held for reading while a process is started from setup's binaries.
	launching sync.RWMutex

	mu     sync.Mutex
	setup  *setup
	agents map[string]*agent
}

// Open checks the fleet file, takes the data directory and starts the bus. It starts
// no agent. A bad configuration is a *fleet.Error.
func Open(ctx context.Context, file string, options Options) (*Daemon, error) {
	if err := options.checkConfinement(confine.Missing()); err != nil {
		return nil, err
	}
	s, err := loadSetup(ctx, file)
	if err != nil {
		return nil, err
	}
	d := newDaemon(s, newLog(options.Err))
	d.options = options
	if err := d.open(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (o Options) checkConfinement(gaps []confine.Gap) error {
	if !o.RequireConfinement || len(gaps) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, gap := range gaps {
		fmt.Fprintf(&lines, "\n  %s: %s; %s", gap, gap.Cause(), gap.Remedy())
	}
	return fmt.Errorf("%w:%s", ErrUnconfined, lines.String())
}

// ErrUnconfined means that confinement was required and is incomplete. Starting
// again will not help.
var ErrUnconfined = errors.New("--require-confinement was given, and this machine lacks")

func newDaemon(s *setup, log zerolog.Logger) *Daemon {
	d := &Daemon{log: log, data: s.Data, began: time.Now(), setup: s, agents: map[string]*agent{}, ended: make(chan error, 1)}
	for _, name := range s.Names() {
		d.agents[name] = newAgent(d, name)
	}
	return d
}

func (d *Daemon) open(ctx context.Context) (err error) {
	// The owner could point root's writes elsewhere, and could not use what root left.
	if uid, _ := ownerOf(d.data); os.Geteuid() == 0 && uid != 0 {
		return fmt.Errorf("%s belongs to user %d; run the supervisor as that user, or `chown -R root` it", d.data, uid)
	}
	if d.unlock, err = awaitLock(ctx, d.data); err != nil {
		return err
	}
	for _, dir := range []string{"agents", "logs", "bus"} {
		if err := os.MkdirAll(filepath.Join(d.data, dir), 0o700); err != nil {
			return fmt.Errorf("prepare the data directory: %w", err)
		}
	}
	if d.heads, err = loadHeads(d.data, d.log); err != nil {
		return err
	}
	if d.metrics, err = listenForMetrics(d.setup.Metrics); err != nil {
		return err
	}
	if d.console, err = newConsole(d.options.In, d.options.Out, d.end); err != nil {
		return err
	}
	d.trouble = busTrouble(filepath.Join(d.data, "logs", "bus.log"), d.log)
	embedded, err := hub.OpenMending(filepath.Join(d.data, "bus"), d.trouble)
	if err != nil {
		return err
	}
	d.bus = embedded
	if err := d.link(ctx, d.setup); err != nil {
		return err
	}
	return d.checkAlone(ctx)
}

// Data is the data directory.
func (d *Daemon) Data() string { return d.data }

// File is the fleet file.
func (d *Daemon) File() string { return d.current().Path }

// Names lists the agents in order.
func (d *Daemon) Names() []string { return d.current().Names() }

// Run starts the agents, and returns when ctx ends or a terminal agent has finished
// with the end of its input. Call Close afterwards.
func (d *Daemon) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, gap := range confine.Missing() {
		d.log.Warn().Str("missing", string(gap)).Str("remedy", gap.Remedy()).Msg("confinement is incomplete: " + gap.Cause())
	}
	d.logWarnings(d.current())
	go d.serveMetrics()
	go d.feedWatchdog(ctx)

	d.changing.Lock()
	agents := d.all()
	startAll(agents)
	d.changing.Unlock()
	for up := tried(agents); ; {
		select {
		case <-up:
			up = nil
			d.log.Info().Int("agents", len(agents)).Int("pid", os.Getpid()).Msg("the fleet is running")
			notifyReady()
			debug.FreeOSMemory() // starting leaves much garbage, which an idle fleet would keep
		case err := <-d.ended:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func (d *Daemon) end(why error) {
	select {
	case d.ended <- why:
	default:
	}
}

// Close stops every agent in good order, then the bus, and gives up the directory.
func (d *Daemon) Close() {
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed {
		return
	}
	d.closed = true
	if d.bus != nil {
		notifyStopping()
		stopAll(d.all(), "the fleet is stopping")
		d.unlink()
		d.bus.Close()
	}
	if d.console != nil {
		d.console.drain()
	}
	if d.metrics != nil {
		d.metrics.Close()
	}
	if d.heads != nil {
		d.heads.close()
	}
	d.launching.Lock()
	defer d.launching.Unlock()
	d.current().close()
	if d.unlock != nil {
		d.unlock()
	}
}

func (d *Daemon) current() *setup {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.setup
}

// all returns the agents in order of name.
func (d *Daemon) all() []*agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	agents := make([]*agent, len(d.setup.Agents))
	for i, a := range d.setup.Agents {
		agents[i] = d.agents[a.Name]
	}
	return agents
}

func (d *Daemon) find(name string) (*agent, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.agents[name]; a != nil {
		return a, nil
	}
	if a := d.setup.whole.Agent(name); a != nil && a.Remote {
		return nil, fmt.Errorf("%s runs on the host %s, and commands act only on this one (%s); run this there", name, a.Host, d.setup.Host)
	}
	const shown = 20
	names := d.setup.whole.Names()
	if len(names) > shown {
		names = append(names[:shown], "...")
	}
	return nil, fmt.Errorf("there is no agent named %q; the fleet has %s", name, strings.Join(names, ", "))
}

func (d *Daemon) logWarnings(s *setup) {
	for _, warning := range s.Warnings {
		d.log.Warn().Msg(warning.String())
	}
}
