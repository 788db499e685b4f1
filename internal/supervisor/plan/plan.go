// Package plan goes from a fleet file to all that is known before the fleet starts.
//
// It loads the file, seals each binary, asks it what it can do, and checks the flows
// between the agents. `check`, `run`, `reload`, `audit` and `graph` all begin here,
// so they cannot disagree. A description is the binary's own word: its shape is
// checked, and a hostile binary is held only by confinement.
package plan

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
)

// Plan is a fleet that has passed every check. Its maps are by agent, and its
// Warnings include those of every step.
type Plan struct {
	*fleet.Fleet
	Descriptions map[string]adapters.Description
	Binaries     map[string]*launch.Binary // shared by the agents that run the same file
	Flows        *flows.Analysis
	UID, GID     int // who the agents run as

	sealed   []*launch.Binary
	problems []fleet.Problem
}

// Load checks the fleet file at path. It reads no secret and connects to nothing.
// A bad configuration is a *[fleet.Error].
func Load(ctx context.Context, path string) (*Plan, error) {
	p, err := Survey(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := fleet.Refuse(p.Flows.Refusals); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Survey is [Load] for commands that only show a fleet: where nothing is wrong but
// forbidden flows, it leaves them in Flows.Refusals.
func Survey(ctx context.Context, path string) (*Plan, error) {
	f, err := fleet.Load(path)
	if err != nil {
		return nil, err
	}
	p := &Plan{Fleet: f, Descriptions: map[string]adapters.Description{}, Binaries: map[string]*launch.Binary{}}
	if p.UID, p.GID, err = f.Account(); err != nil {
		return nil, err
	}
	if err := p.describeAll(ctx); err != nil {
		p.Close()
		return nil, err
	}
	for _, agent := range f.Agents {
		if _, described := p.Descriptions[agent.Name]; described {
			p.check(agent)
		}
	}
	p.assumeTheWorst()
	p.Flows = flows.Analyse(f, p.Descriptions)
	if len(p.problems) > 0 {
		p.Close()
		return nil, fleet.Refuse(slices.Concat(p.problems, p.Flows.Refusals))
	}
	p.Warnings = append(p.Warnings, p.Flows.Warnings...)
	return p, nil
}

// Close releases the sealed binaries. Processes that were started from them carry on.
func (p *Plan) Close() {
	for _, binary := range p.sealed {
		_ = binary.Close() // nothing was written
	}
}

func (p *Plan) fail(key fleet.Key, format string, args ...any) {
	p.problems = append(p.problems, p.Problem(key, format, args...))
}

func (p *Plan) warn(key fleet.Key, format string, args ...any) {
	p.Warnings = append(p.Warnings, p.Problem(key, format, args...))
}
