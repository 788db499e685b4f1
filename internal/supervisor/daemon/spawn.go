package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	// startTimeout is how long an agent may take to open its directory and its pin.
	startTimeout = 5 * time.Minute
	stopTimeout  = wire.StopGrace + 10*time.Second
)

// spawn starts the agent's process and has it open its directory. The caller holds a.dir.
func (a *agent) spawn(ctx context.Context, offline bool) (*launch.Process, wire.Health, error) {
	process, config, err := a.launch(ctx, offline)
	if err != nil {
		return nil, wire.Health{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	config.Anchor = a.daemon.heads.get(a.name)
	health, err := wire.Start.Call(ctx, brief{process}, config)
	if err != nil {
		process.Kill()
		if errors.Is(err, wire.ErrGone) {
			err = a.exit(process)
		} else if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it was not ready in %v", startTimeout)
		}
		return nil, wire.Health{}, err
	}
	return process, health, nil
}

func (a *agent) launch(ctx context.Context, offline bool) (*launch.Process, wire.Config, error) {
	d := a.daemon
	d.launching.RLock()
	defer d.launching.RUnlock()
	s := d.current()
	member := s.Agent(a.name)
	if member == nil {
		return nil, wire.Config{}, errors.New("it has been removed from the fleet")
	}
	config := s.Config(a.name)
	spec, err := s.spec(member)
	if offline {
		config.Offline = true
		if config.Model != nil && spec.ModelSecret == "" {
			model := *config.Model
			model.HasSecret, config.Model = false, &model
		}
	} else if err == nil {
		err = d.connect(&spec, s, member)
	}
	if err != nil {
		return nil, config, err
	}
	process, err := launch.Start(ctx, spec)
	return process, config, err
}

// spec gives an agent its directory and its model, and no pin or bus.
func (s *setup) spec(a *fleet.Agent) (spec launch.Spec, err error) {
	spec = launch.Spec{
		Name: a.Name, Dir: s.AgentDir(a.Name), UID: s.uid, GID: s.gid,
		Memory: a.Resources.MemoryBytes, ModelSecret: s.secret(a.ModelSecret),
	}
	if a.Model != nil && a.Model.URL != "" {
		address, _, err := pinned.Address(a.Model.URL)
		if err != nil {
			return spec, err
		}
		spec.Routes.Model, spec.Routes.ModelRoots = dial.Model(address), dial.Roots(a.Model.Roots)
	}
	spec.Binary, err = s.binary(a)
	return spec, err
}

// connect adds the pin and the bus.
func (d *Daemon) connect(spec *launch.Spec, s *setup, a *fleet.Agent) error {
	spec.Stderr = d.logFile(a.Name, "stderr")
	spec.PinSecret = s.secret(a.Secret)
	spec.Routes.Bus = func(ctx context.Context) (net.Conn, error) { return d.bus.Dial(ctx, a.Name) }
	switch a.PinKind {
	case adapters.PinFolder:
		spec.Folder, spec.Writable = a.Pin, a.Writable
	case adapters.PinTerminal:
		spec.TerminalIn, spec.TerminalOut = d.console.attach()
	case adapters.PinURL:
		address, _, err := pinned.Address(a.Pin)
		if err != nil {
			return err
		}
		spec.Routes.Pin, spec.Routes.PinRoots = dial.Pin(address), dial.Roots(a.Roots)
	}
	return nil
}

// retire lets the process settle, and ends it.
func (a *agent) retire(process *launch.Process) {
	defer process.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	health, err := wire.Stop.Call(ctx, brief{process}, wire.None{})
	if err != nil {
		a.log.Warn().Err(err).Msg("the agent did not stop in good order, and was killed")
		return
	}
	a.daemon.heads.note(a.name, cleanHealth(health))
}

// exit says how a process ended. It must have.
func (a *agent) exit(process *launch.Process) error {
	if process.StderrBytes() > 0 && a.daemon.bus != nil {
		return fmt.Errorf("%w; what it printed is in %s", process.Err(), a.daemon.logFile(a.name, "stderr"))
	}
	return process.Err()
}

// explain replaces a refusal, whose text cannot be logged, by where to read it.
func (a *agent) explain(err error) error {
	refusal, refused := errors.AsType[*wire.Refusal](err)
	if !refused {
		return err
	}
	file := a.daemon.logFile(a.name, "refusal")
	if err := os.WriteFile(file, []byte(terminal.Visible(refusal.Text)+"\n"), 0o600); err != nil {
		return fmt.Errorf("it refused to work, and its reason could not be kept: %w", err)
	}
	return fmt.Errorf("it refused to work; its reason is in %s", file)
}

func (d *Daemon) logFile(agent, kind string) string {
	return filepath.Join(d.data, "logs", agent+"."+kind)
}

// MaxHealth is the most bytes of an agent's report on itself.
const MaxHealth = 1 << 20

// brief refuses a reply too large to be a report on health, before it is decoded.
type brief struct{ wire.Caller }

func (b brief) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	reply, err := b.Caller.Call(ctx, method, body)
	if len(reply) > MaxHealth {
		return nil, errors.New("its report on its health is too large; check its binary")
	}
	return reply, err
}
