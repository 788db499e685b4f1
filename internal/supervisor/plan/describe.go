package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// describeTimeout is how long a binary may take to describe one agent.
const describeTimeout = 30 * time.Second

// describeAll starts each distinct binary once. Its error is only that of ctx.
func (p *Plan) describeAll(ctx context.Context) error {
	users := map[string][]*fleet.Agent{}
	// A fault is laid at the first agent of a binary, so this host's come first.
	for _, agent := range slices.Concat(p.Local().Agents, p.remote()) {
		users[agent.Binary] = append(users[agent.Binary], agent)
	}
	for _, path := range slices.Sorted(maps.Keys(users)) {
		if agents := p.seal(users[path]); len(agents) > 0 {
			p.describe(ctx, agents)
		}
	}
	return ctx.Err()
}

// seal loads the binary that the agents share, and returns those for which it is the right one.
func (p *Plan) seal(agents []*fleet.Agent) []*fleet.Agent {
	first := agents[0]
	if _, err := os.Stat(first.Binary); errors.Is(err, fs.ErrNotExist) {
		p.unusable(first, "run", "%s", missingBinary(first))
		return nil
	}
	binary, err := launch.Load(first.Binary, "")
	if err != nil {
		p.unusable(first, "run", "%v", err)
		return nil
	}
	p.sealed = append(p.sealed, binary)
	var matching []*fleet.Agent
	for _, agent := range agents {
		if agent.SHA256 != "" && agent.SHA256 != binary.SHA256 {
			p.unusable(agent, "sha256", "does not match %q, whose SHA-256 is %s; if you changed the binary yourself, write that here", agent.Binary, binary.SHA256)
			continue
		}
		p.Binaries[agent.Name], matching = binary, append(matching, agent)
	}
	return matching
}

func missingBinary(agent *fleet.Agent) string {
	if strings.Contains(agent.Run, "/") {
		return fmt.Sprintf("there is no file %q; build it, or correct the path", agent.Binary)
	}
	remedy := "install it there, or give its path and `sha256`"
	shipped := []string{"agent-chat", "agent-http", "agent-workspace"}
	if nearest := strict.Nearest(agent.Run, shipped); nearest != "" && nearest != agent.Run {
		remedy = strict.Suggest(agent.Run, shipped)
	}
	return fmt.Sprintf("there is no binary %q beside the supervisor, in %s; %s", agent.Run, filepath.Dir(agent.Binary), remedy)
}

func (p *Plan) describe(ctx context.Context, agents []*fleet.Agent) {
	first := agents[0]
	process, err := launch.Start(ctx, launch.Spec{Name: first.Name, Binary: p.Binaries[first.Name], UID: p.UID, GID: p.GID})
	if err != nil {
		p.unusable(first, "run", "%q did not start as an agent: %v", first.Run, err)
		return
	}
	defer process.Kill()
	for _, agent := range agents {
		described, err := ask(ctx, process, agent.Config)
		if err != nil {
			p.fail(fleet.AgentKey(agent.Name, "run"), "%q did not describe itself: %v; check that it was built with agent.Main", agent.Run, err)
			return
		}
		p.accept(agent, described)
	}
}

// ask keeps back what has no bearing on the adapter, since one process serves many agents.
func ask(ctx context.Context, process wire.Caller, config wire.Config) (wire.Described, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	config.Forbidden, config.Constitution = nil, ""
	return wire.Describe.Call(ctx, process, config)
}

func (p *Plan) accept(agent *fleet.Agent, described wire.Described) {
	for _, fault := range described.Errors[:min(len(described.Errors), maxSettingErrors)] {
		key := fleet.AgentKey(agent.Name)
		for _, part := range fault.Key[:min(len(fault.Key), maxKeyParts)] {
			key = key.With(oneLine(part, maxNameBytes))
		}
		p.fail(key, "%s", oneLine(fault.Problem, maxProblemBytes))
	}
	if len(described.Errors) > 0 {
		return
	}
	if err := checkShape(described.Description); err != nil {
		p.fail(fleet.AgentKey(agent.Name, "run"), "%q gave a malformed description: %v; correct the adapter or its settings", agent.Run, err)
		return
	}
	p.Descriptions[agent.Name] = described.Description
}
