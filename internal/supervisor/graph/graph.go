// Package graph draws a fleet: its agents, pins, topics, levels and approval gates.
//
// Whatever the fleet file says stays text in every format. The page holds no script
// and loads nothing.
package graph

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// Graph is what is drawn, and what `graph --json` prints.
type Graph struct {
	Agents []Node       `json:"agents"`
	Edges  []flows.Edge `json:"edges"`
}

// Node is one agent with its pin.
type Node struct {
	Name    string           `json:"name"`
	Host    string           `json:"host,omitempty"`
	Run     string           `json:"run"`
	Pin     string           `json:"pin"`
	PinKind adapters.PinKind `json:"pin_kind"`
	Outside bool             `json:"outside"` // the pin brings outside text
	Model   string           `json:"model"`
	Level   fleet.Level      `json:"level"`
	Handles fleet.Level      `json:"handles"`
	Can     []flows.Power    `json:"can"`
}

// New gathers the graph. A folder below the fleet file is named from there.
func New(f *fleet.Fleet, analysis *flows.Analysis) Graph {
	g := Graph{Edges: append([]flows.Edge{}, analysis.Edges...)}
	home, _ := filepath.EvalSymlinks(filepath.Dir(f.Path))
	for _, agent := range f.Agents {
		reach, pin := analysis.Agents[agent.Name], agent.Pin
		if below, err := filepath.Rel(home, pin); agent.PinKind == adapters.PinFolder && err == nil && filepath.IsLocal(below) {
			pin = "./" + below
		}
		g.Agents = append(g.Agents, Node{
			Name: agent.Name, Host: agent.Host, Run: filepath.Base(agent.Run), Pin: pin, PinKind: agent.PinKind, Outside: reach.Outside,
			Model: agent.ModelKey, Level: agent.Level, Handles: reach.Level, Can: reach.Powers,
		})
	}
	// People meet a fleet at its chats, so those come first.
	slices.SortStableFunc(g.Agents, func(a, b Node) int { return cmp.Compare(a.rank(), b.rank()) })
	return g
}

func (n Node) rank() int {
	if len(n.Can) > 0 && n.Can[0].Name == flows.Reply {
		return 0
	}
	return 1
}

// powers names what the agent can do with approval, or without.
func (n Node) powers(approval bool) string {
	var names []string
	for _, power := range n.Can {
		if power.Approval == approval {
			names = append(names, power.Name)
		}
	}
	return strings.Join(names, ", ")
}

// title is the agent's name, with its host's.
func (n Node) title() string {
	if n.Host == "" {
		return n.Name
	}
	return n.Name + " on " + n.Host
}

func (n Node) level() string {
	if n.Handles > n.Level {
		return n.Level.String() + ", holds " + n.Handles.String()
	}
	return n.Level.String()
}

func edgeLabel(edge flows.Edge) string {
	notes := map[flows.Gate]string{flows.OneOf: " (one_of)", flows.Approval: " (approval)"}
	return cmp.Or(edge.Topic, "shared folder") + notes[edge.Gate]
}

// plain returns text as one line with nothing invisible in it.
func plain(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(terminal.Visible(text))
}
