package plan

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/schedule"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
)

// nextRuns is how many firings of each schedule a [Summary] lists.
const nextRuns = 3

// Summary is what one agent can do and who can reach it, as `check --json` prints it.
type Summary struct {
	Name  string      `json:"name"`
	Host  string      `json:"host,omitempty"`
	Run   string      `json:"run"`
	Pin   string      `json:"pin"`
	Model string      `json:"model"` // empty for a relay
	Level fleet.Level `json:"level"`
	// Handles is the level of the most private text that can reach the agent.
	Handles   fleet.Level    `json:"handles"`
	Can       []flows.Power  `json:"can"`
	Writable  []string       `json:"writable"`
	Publishes []flows.Edge   `json:"publishes"`
	ReachedBy []flows.Source `json:"reached_by"`
	Schedules []Runs         `json:"schedules"`
}

// Runs is a schedule with its next firings.
type Runs struct {
	Cron string      `json:"cron"`
	Zone string      `json:"zone"`
	Next []time.Time `json:"next"`
}

// Summarise describes one of the plan's agents.
func (p *Plan) Summarise(agent *fleet.Agent, now time.Time) Summary {
	reach := p.Flows.Agents[agent.Name]
	summary := Summary{
		Name: agent.Name, Host: agent.Host, Run: agent.Run, Pin: agent.Pin, Model: agent.ModelKey, Level: agent.Level, Handles: reach.Level,
		Can: reach.Powers, Writable: append([]string{}, agent.Writable...), Publishes: p.Flows.From(agent.Name),
		ReachedBy: p.Flows.Sources(agent.Name), Schedules: []Runs{},
	}
	for _, written := range agent.Schedules {
		runs := Runs{Cron: written.Cron, Zone: written.Zone}
		parsed, _ := schedule.Parse(written.Cron, written.Zone) // checked when it was loaded
		for at := parsed.Next(now); !at.IsZero() && len(runs.Next) < nextRuns; at = parsed.Next(at) {
			runs.Next = append(runs.Next, at)
		}
		summary.Schedules = append(summary.Schedules, runs)
	}
	return summary
}
