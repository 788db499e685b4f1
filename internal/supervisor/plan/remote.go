package plan

import (
	"slices"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

func (p *Plan) remote() []*fleet.Agent {
	return slices.DeleteFunc(slices.Clone(p.Agents), func(agent *fleet.Agent) bool { return !agent.Remote })
}

// unusable notes that a binary cannot be run here, which is no fault in another host's.
func (p *Plan) unusable(agent *fleet.Agent, setting, format string, args ...any) {
	if !agent.Remote {
		p.fail(fleet.AgentKey(agent.Name, setting), format, args...)
	}
}

// assumeTheWorst describes each agent of another host that could not be asked, with
// every power that the fleet file leaves open to it.
func (p *Plan) assumeTheWorst() {
	text := []adapters.Param{{Name: "text", Type: adapters.Text}}
	for _, agent := range p.remote() {
		if _, described := p.Descriptions[agent.Name]; described {
			continue
		}
		operations := []adapters.Operation{{Name: "anything", Params: text}}
		for _, name := range agent.Unattended {
			operations = append(operations, adapters.Operation{Name: name, Params: text, Changes: true})
		}
		p.Descriptions[agent.Name] = adapters.Description{Operations: operations}
		p.warn(fleet.AgentKey(agent.Name, "run"), "this binary of the host %s cannot be run here, so flows are checked as if every operation took free text; put a copy at %q to check them exactly", agent.Host, agent.Binary)
	}
}
