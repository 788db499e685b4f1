package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// lifecycle lists the calls that only the daemon makes.
var lifecycle = []string{string(wire.Start), string(wire.Stop), string(wire.Watch), string(wire.Probe), string(wire.Describe)}

// prompt lists the calls that take an agent no time. Commands make them to the whole
// fleet, so one agent that withholds its answer must not hold up the rest.
var prompt = []string{string(wire.Status), string(wire.Approvals), string(wire.Hops), string(wire.Decide), string(wire.Resolve)}

const promptPatience = 20 * time.Second

var errSlow = fmt.Errorf("it gave no answer in %v; see `supervisor status`", promptPatience)

func ask(ctx context.Context, process wire.Caller, method string, body []byte) ([]byte, error) {
	if slices.Contains(prompt, method) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, promptPatience, errSlow)
		defer cancel()
	}
	reply, err := process.Call(ctx, method, body)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// Call makes a call to the named agent. One that is not running is started for the
// call, confined, with no pin and no bus. The result, and the text of a
// *wire.Refusal, are outside text.
func (d *Daemon) Call(ctx context.Context, name, method string, body []byte) ([]byte, error) {
	if slices.Contains(lifecycle, method) {
		return nil, fmt.Errorf("only the supervisor makes the call %q", method)
	}
	a, err := d.find(name)
	if err != nil {
		return nil, err
	}
	for {
		now, changed := a.now()
		if now.process != nil {
			return ask(ctx, now.process, method, body)
		}
		// A start that is under way comes first.
		dir := a.dir
		if now.state == Starting {
			dir = nil
		}
		select {
		case dir <- struct{}{}:
			return a.callOffline(ctx, method, body)
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// callOffline is given a.dir, and gives it up.
func (a *agent) callOffline(ctx context.Context, method string, body []byte) ([]byte, error) {
	defer func() { <-a.dir }()
	process, health, err := a.spawn(ctx, true)
	if err != nil {
		return nil, fmt.Errorf("start it for the call: %w", err)
	}
	defer a.retire(process)
	a.daemon.heads.note(a.name, cleanHealth(health))
	return ask(ctx, process, method, body)
}

// Hold takes the data directory of a fleet that is not running, so that its agents
// can be called. It needs no secret. It returns [ErrLocked] if another process has
// the directory. Call Close afterwards.
func Hold(file string) (*Daemon, error) {
	f, err := fleet.Load(file)
	if err == nil {
		err = f.CheckHost()
	}
	if err != nil {
		return nil, err
	}
	s := newSetup(f)
	// Root must leave a service's files as the service's own user made them.
	if uid, gid := ownerOf(f.Data); os.Geteuid() == 0 && uid != 0 {
		s.uid, s.gid = uid, gid
	} else if s.uid, s.gid, err = f.Account(); err != nil {
		return nil, err
	}
	d := newDaemon(s, zerolog.Nop())
	stopAll(d.all(), notRunning)
	if d.unlock, err = lock(d.data); err == nil {
		d.heads, err = loadHeads(d.data, d.log)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// ownerOf is zero for a path that does not exist.
func ownerOf(path string) (uid, gid int) {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat)
	return int(stat.Uid), int(stat.Gid)
}

// handBack gives a file that root has made in the data directory to the directory's owner.
func handBack(file *os.File, data string) error {
	if uid, gid := ownerOf(data); os.Geteuid() == 0 && uid != 0 {
		return file.Chown(uid, gid)
	}
	return nil
}

// ErrNotRunning means that a command needs a running fleet.
var ErrNotRunning = errors.New(notRunning)

const notRunning = "the fleet is not running; start it with `supervisor run`"
