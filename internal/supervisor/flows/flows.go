// Package flows follows text from agent to agent, to find what a fleet adds up to.
//
// Text may not flow to a lower level, unless its topic is one_of or needs approval,
// or the reader cannot send text out without approval and so takes on the higher
// level. The analysis assumes that every model is hijacked and passes on all that
// it has seen. It does not count what a choice of values, a number or timing can signal.
package flows

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// Gate is what stands between a publisher and a reader.
type Gate string

// The gates.
const (
	Open     Gate = ""
	OneOf    Gate = "one_of"  // no free text passes
	Approval Gate = "approve" // a person sees each message first
)

// Edge is one way from an agent to another.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Topic is empty where From can write to a folder that To can read.
	Topic string `json:"topic"`
	Gate  Gate   `json:"gate,omitempty"`

	key fleet.Key // where the reader asks for it
}

// Name is the edge as `reads` lists it.
func (e Edge) Name() string {
	if e.Topic == "" {
		return e.From + "'s writable folder"
	}
	return e.From + "." + e.Topic
}

// Path is a chain of edges, from where text enters to where it arrives.
type Path []Edge

func (p Path) String() string {
	if len(p) == 0 {
		return ""
	}
	steps := make([]string, 0, len(p)+1)
	for _, edge := range p {
		steps = append(steps, edge.Name())
	}
	return strings.Join(append(steps, p[len(p)-1].To), " -> ")
}

// Reach is what the analysis knows of one agent.
type Reach struct {
	// Level is the agent's own, or the higher one that it takes on.
	Level  fleet.Level
	Powers []Power
	// Origin and Outside are as [Origin] returns them.
	Origin  string
	Outside bool
}

// Analysis is the flow of text in one fleet.
type Analysis struct {
	Agents             map[string]Reach
	Edges              []Edge
	Refusals, Warnings []fleet.Problem

	fleet     *fleet.Fleet
	out, into map[string][]Edge
}

// Analyse follows every edge of the fleet. Descriptions are by agent.
func Analyse(f *fleet.Fleet, descriptions map[string]adapters.Description) *Analysis {
	a := &Analysis{Agents: map[string]Reach{}, fleet: f, out: map[string][]Edge{}, into: map[string][]Edge{}}
	for _, agent := range f.Agents {
		reach := Reach{Level: agent.Level, Powers: Powers(agent, descriptions[agent.Name])}
		reach.Origin, reach.Outside = Origin(agent, descriptions[agent.Name])
		a.Agents[agent.Name] = reach
	}
	for _, agent := range f.Agents {
		a.addReads(agent)
		a.addSharedFolders(agent)
	}
	a.checkLevels()
	a.checkOutsideText()
	a.checkFolders()
	a.checkModels()
	return a
}

func (a *Analysis) add(edge Edge) {
	a.Edges = append(a.Edges, edge)
	a.out[edge.From] = append(a.out[edge.From], edge)
	a.into[edge.To] = append(a.into[edge.To], edge)
}

func (a *Analysis) addReads(reader *fleet.Agent) {
	for i, read := range reader.Reads {
		publisher := a.fleet.Agent(read.Agent)
		edge := Edge{From: read.Agent, To: reader.Name, Topic: read.Topic, key: fleet.AgentKey(reader.Name, "reads", strconv.Itoa(i))}
		switch topic, _ := publisher.Topic(read.Topic); {
		case len(topic.OneOf) > 0:
			edge.Gate = OneOf
		case topic.Approve, read.Topic == fleet.News && publisher.ApproveNews, read.Topic == fleet.Answers && publisher.ApproveAnswers:
			edge.Gate = Approval
		}
		a.add(edge)
	}
}

// addSharedFolders adds the edges that go around the bus.
func (a *Analysis) addSharedFolders(writer *fleet.Agent) {
	dirs := writer.WritableDirs()
	if len(dirs) == 0 {
		return
	}
	gate := Approval
	if slices.ContainsFunc(a.Agents[writer.Name].Powers, isOutlet) {
		gate = Open
	}
	for _, reader := range a.fleet.Agents {
		overlaps := func(dir string) bool { return fleet.Within(dir, reader.Pin) || fleet.Within(reader.Pin, dir) }
		if reader != writer && reader.Host == writer.Host && reader.PinKind == adapters.PinFolder && slices.ContainsFunc(dirs, overlaps) {
			a.add(Edge{From: writer.Name, To: reader.Name, Gate: gate, key: fleet.AgentKey(reader.Name, "pin")})
		}
	}
}

// Source is a pin whose text can reach an agent.
type Source struct {
	Agent   string `json:"agent"`
	Origin  string `json:"origin"`
	Outside bool   `json:"outside"`
	// Approved says that a person sees the text on every path.
	Approved bool `json:"approved"`
	Path     Path `json:"path"` // a shortest one; empty for the agent's own pin
}

// Sources lists whose text can reach the agent, nearest first.
func (a *Analysis) Sources(agent string) []Source {
	sources := []Source{{Agent: agent, Origin: a.Agents[agent].Origin, Outside: a.Agents[agent].Outside, Path: Path{}}}
	seen := map[string]bool{agent: true}
	for _, approved := range []bool{false, true} {
		for i := 0; i < len(sources); i++ {
			for _, edge := range a.into[sources[i].Agent] {
				if seen[edge.From] || edge.Gate == OneOf || edge.Gate == Approval && !approved {
					continue
				}
				seen[edge.From] = true
				from := a.Agents[edge.From]
				sources = append(sources, Source{edge.From, from.Origin, from.Outside, approved, slices.Concat(Path{edge}, sources[i].Path)})
			}
		}
	}
	return sources
}

// From lists the edges that leave the agent.
func (a *Analysis) From(agent string) []Edge { return append([]Edge{}, a.out[agent]...) }
