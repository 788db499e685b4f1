package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// Reloaded says what a reload did.
type Reloaded struct {
	Added    []string        `json:"added"`
	Changed  []string        `json:"changed"`
	Removed  []string        `json:"removed"`
	Warnings []fleet.Problem `json:"warnings"`
	// Down lists those of the added and changed agents that did not come up.
	Down []string `json:"down"`
}

// Reload applies the fleet file as it now is. An agent whose settings, binary and
// secrets are the same is not touched. A bad file is a *fleet.Error and changes nothing.
func (d *Daemon) Reload(ctx context.Context) (Reloaded, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed || d.bus == nil {
		return Reloaded{}, ErrNotRunning
	}
	notifyReloading()
	defer notifyReady()
	result, err := d.reload(ctx)
	if err != nil {
		d.log.Error().Err(err).Msg("the reload was refused, and the fleet runs as before")
		return Reloaded{}, err
	}
	d.logWarnings(d.current())
	d.log.Info().Strs("added", result.Added).Strs("changed", result.Changed).Strs("removed", result.Removed).Msg("reloaded")
	return result, nil
}

func (d *Daemon) reload(ctx context.Context) (Reloaded, error) {
	old := d.current()
	next, err := loadSetup(ctx, old.Path)
	if err != nil {
		return Reloaded{}, err
	}
	if err := old.checkFixed(next); err != nil {
		next.close()
		return Reloaded{}, err
	}
	result := old.compare(next)
	// From here on the change is carried through, even if whoever asked has gone.
	lasting := context.WithoutCancel(ctx)
	restart := running(d.named(result.Changed))
	gone := running(d.named(result.Removed))
	stopAll(append(gone, restart...), "the fleet file is being applied")
	if err := d.bus.Apply(lasting, next.members()); err != nil {
		next.close()
		err = errors.Join(err, d.bus.Apply(lasting, old.members()))
		startAll(append(gone, restart...))
		return Reloaded{}, err
	}
	d.adopt(next, result)
	fresh := append(d.named(result.Added), restart...)
	result.Down = down(ctx, fresh, startAll(fresh))
	return result, nil
}

// checkFixed refuses changes to what is settled when the supervisor starts.
func (s *setup) checkFixed(next *setup) error {
	var problems []fleet.Problem
	for key, same := range map[string]bool{"data": s.Data == next.Data, "user": s.uid == next.uid, "metrics": s.Metrics == next.Metrics} {
		if !same {
			problems = append(problems, next.Problem(fleet.Key{key}, "this cannot change while the fleet runs; restart the supervisor"))
		}
	}
	return fleet.Refuse(problems)
}

func (s *setup) compare(next *setup) Reloaded {
	result := Reloaded{Added: []string{}, Changed: []string{}, Removed: []string{}, Warnings: append([]fleet.Problem{}, next.Warnings...)}
	for _, name := range next.Names() {
		if s.Agent(name) == nil {
			result.Added = append(result.Added, name)
		} else if !s.same(next, name) {
			result.Changed = append(result.Changed, name)
		}
	}
	for _, name := range s.Names() {
		if next.Agent(name) == nil {
			result.Removed = append(result.Removed, name)
		}
	}
	return result
}

func (d *Daemon) adopt(next *setup, result Reloaded) {
	d.launching.Lock()
	defer d.launching.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.setup.close()
	d.setup = next
	for _, name := range result.Removed {
		delete(d.agents, name)
	}
	for _, name := range result.Added {
		d.agents[name] = newAgent(d, name)
	}
}

func (d *Daemon) named(names []string) []*agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	agents := make([]*agent, len(names))
	for i, name := range names {
		agents[i] = d.agents[name]
	}
	return agents
}

// running leaves out the agents that the operator has stopped.
func running(agents []*agent) (kept []*agent) {
	for _, a := range agents {
		if a.cancel != nil {
			kept = append(kept, a)
		}
	}
	return kept
}

// down waits for the agents' first tries, and names those that are not up.
func down(ctx context.Context, agents []*agent, tried <-chan struct{}) []string {
	select {
	case <-tried:
	case <-ctx.Done():
	}
	names := []string{}
	for _, a := range agents {
		if now, _ := a.now(); now.process == nil {
			names = append(names, a.name)
		}
	}
	return names
}

// Action is something that the operator does to one agent.
type Action string

// The actions.
const (
	// Start starts an agent that is stopped, or tries at once one that is down.
	Start Action = "start"
	// Stop lasts until Start or the supervisor's next run. Messages wait on the bus.
	Stop    Action = "stop"
	Restart Action = "restart"
	// AcceptLog forgets the kept hash of the agent's log, and restarts it if it runs.
	AcceptLog Action = "accept-log"
)

// Act carries out action, and waits until the agent is up if that is the aim.
func (d *Daemon) Act(ctx context.Context, name string, action Action) error {
	a, tried, err := d.act(name, action)
	if err != nil || tried == nil || len(down(ctx, []*agent{a}, tried)) == 0 {
		return err
	}
	now, _ := a.now()
	return fmt.Errorf("%s is %s: %s", name, now.state, now.reason)
}

func (d *Daemon) act(name string, action Action) (a *agent, tried <-chan struct{}, err error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	if a, err = d.find(name); err != nil {
		return nil, nil, err
	}
	if d.closed || d.bus == nil && action != AcceptLog {
		return nil, nil, ErrNotRunning
	}
	one := []*agent{a}
	switch now, _ := a.now(); action {
	case Stop:
		stopAll(one, fmt.Sprintf("the operator stopped it; use `supervisor start %s`", name))
	case Start:
		if now.state == Backoff || now.state == Failed {
			stopAll(one, "it is restarting")
		}
	case Restart:
		stopAll(one, "it is restarting")
	case AcceptLog:
		one = running(one)
		stopAll(one, "it is restarting")
		err = d.heads.forget(name)
	default:
		return nil, nil, fmt.Errorf("the action %q is unknown; restart the supervisor if it has been upgraded", action)
	}
	d.log.Info().Str("agent", name).Str("action", string(action)).Msg("the operator's order was taken")
	if action != Stop && len(one) > 0 {
		tried = startAll(one)
	}
	return a, tried, err
}
