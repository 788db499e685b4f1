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
	result, fresh, err := d.reload(ctx)
	if err != nil {
		d.logRefusal(err)
		return Reloaded{}, err
	}
	result.Down = down(ctx, fresh)
	d.logWarnings(d.current())
	d.log.Info().Strs("added", result.Added).Strs("changed", result.Changed).Strs("removed", result.Removed).Msg("reloaded")
	return result, nil
}

// logRefusal gives only the places of a bad file's faults, whose text may be a binary's own.
func (d *Daemon) logRefusal(err error) {
	line := d.log.Error()
	if bad, is := errors.AsType[*fleet.Error](err); is {
		var places []string
		for _, problem := range bad.Problems[:min(len(bad.Problems), MaxListed)] {
			places = append(places, fmt.Sprintf("%s:%d", problem.File, problem.Line))
		}
		line = line.Strs("faults", places).Str("remedy", "`supervisor reload` prints them")
	} else {
		line = line.Err(err)
	}
	line.Msg("the reload was refused, and the fleet runs as before")
}

// reload also returns the agents that it has started.
func (d *Daemon) reload(ctx context.Context) (result Reloaded, fresh []*agent, err error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed || d.bus == nil {
		return result, nil, ErrNotRunning
	}
	notifyReloading()
	defer notifyReady()
	old := d.current()
	next, err := loadSetup(ctx, old.Path)
	if err != nil {
		return result, nil, err
	}
	if err = old.checkFixed(next); err == nil {
		err = next.RecordHost()
	}
	if err != nil {
		next.close()
		return result, nil, err
	}
	result = old.compare(next)
	// From here on the change is carried through, even if whoever asked has gone.
	ctx = context.WithoutCancel(ctx)
	changed := running(d.named(result.Changed))
	affected := append(running(d.named(result.Removed)), changed...)
	stopAll(affected, "the fleet file is being applied")
	if err := d.link(ctx, next); err != nil {
		next.close()
		err = errors.Join(err, d.link(ctx, old))
		startAll(affected)
		return result, nil, err
	}
	d.adopt(next, result)
	fresh = append(d.named(result.Added), changed...)
	startAll(fresh)
	return result, fresh, nil
}

// checkFixed refuses changes to what is settled when the supervisor starts.
func (s *setup) checkFixed(next *setup) error {
	var problems []fleet.Problem
	for key, same := range map[string]bool{
		"data": s.Data == next.Data, "user": s.uid == next.uid, "metrics": s.Metrics == next.Metrics,
		"hosts": s.Host == next.Host || s.Host == "" || next.Host == "",
	} {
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
func down(ctx context.Context, agents []*agent) []string {
	select {
	case <-tried(agents):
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
