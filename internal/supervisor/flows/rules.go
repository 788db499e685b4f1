package flows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// spread maps each agent that text has reached to the edge by which it first did.
type spread map[string]Edge

// spread carries text from the starting agents along open edges, for as far as
// enter lets it.
func (a *Analysis) spread(starts func(*fleet.Agent) bool, enter func(spread, Edge) bool) spread {
	reached := spread{}
	var queue []string
	for _, agent := range a.fleet.Agents {
		if starts(agent) {
			reached[agent.Name], queue = Edge{}, append(queue, agent.Name)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, edge := range a.out[queue[i]] {
			if _, seen := reached[edge.To]; !seen && edge.Gate == Open && enter(reached, edge) {
				reached[edge.To], queue = edge, append(queue, edge.To)
			}
		}
	}
	return reached
}

func (s spread) pathTo(agent string) Path {
	var path Path
	for edge := s[agent]; edge.From != ""; edge = s[edge.From] {
		path = append(path, edge)
	}
	slices.Reverse(path)
	return path
}

func (a *Analysis) checkLevels() {
	refused := map[string]bool{}
	for _, level := range []fleet.Level{fleet.Private, fleet.Team} {
		reached := a.spread(func(agent *fleet.Agent) bool { return agent.Level >= level }, func(s spread, edge Edge) bool {
			if !slices.ContainsFunc(a.Agents[edge.To].Powers, isOutlet) {
				return true
			}
			if id := edge.Name() + " " + edge.To; !refused[id] {
				refused[id] = true
				a.refuse(level, append(s.pathTo(edge.From), edge))
			}
			return false
		})
		for name := range reached {
			reach := a.Agents[name]
			reach.Level = max(reach.Level, level)
			a.Agents[name] = reach
		}
	}
}

func (a *Analysis) refuse(level fleet.Level, path Path) {
	last := path[len(path)-1]
	reader, powers := a.fleet.Agent(last.To), a.Agents[last.To].Powers
	var remedies []string
	switch topic := fleet.AgentKey(last.From, "topics", last.Topic); last.Topic {
	case "":
		remedies = append(remedies, "give the two agents separate folders")
	case fleet.News, fleet.Answers:
		remedies = append(remedies, fmt.Sprintf("set `approve = true` under [%s]", topic))
	default:
		remedies = append(remedies, fmt.Sprintf("set `one_of` or `approve = true` under [%s]", topic))
	}
	if !slices.ContainsFunc(powers, func(p Power) bool { return isOutlet(p) && !p.Changes }) {
		remedies = append(remedies, fmt.Sprintf("take %s out of %s's `unattended`", strings.Join(namesOf(powers, isOutlet), " and "), reader.Name))
	}
	if openChat := a.Agents[last.To].Outside && powers[0].Name == Reply; !openChat { // which must stay public
		remedies = append(remedies, fmt.Sprintf("if that is who can see its pin, set %s's `level` to %q", reader.Name, level))
	}
	a.Refusals = append(a.Refusals, a.fleet.Problem(last.key,
		"%s text from %s would reach %s, which is %s and can send it out without approval (%s), by the path %s; %s",
		level, path[0].From, reader.Name, reader.Level, strings.Join(namesOf(powers, isOutlet), ", "), path, strings.Join(remedies, "; or ")))
}

func (a *Analysis) checkOutsideText() {
	reached := a.spread(func(agent *fleet.Agent) bool { return a.Agents[agent.Name].Outside }, func(spread, Edge) bool { return true })
	for _, agent := range a.fleet.Agents {
		changes := namesOf(a.Agents[agent.Name].Powers, isUnattendedChange)
		if _, exposed := reached[agent.Name]; !exposed || len(changes) == 0 {
			continue
		}
		origin, route := a.Agents[agent.Name].Origin, ""
		if path := reached.pathTo(agent.Name); len(path) > 0 {
			origin, route = a.Agents[path[0].From].Origin, ", by the path "+path.String()
		}
		a.Warnings = append(a.Warnings, a.fleet.Problem(fleet.AgentKey(agent.Name, "unattended"),
			"outside text (%s) can reach %s's unattended %s%s; if a stranger could do harm with that, take it out of `unattended`",
			origin, agent.Name, strings.Join(changes, " and "), route))
	}
}

// checkFolders finds files that an agent can read although a higher level covers them.
func (a *Analysis) checkFolders() {
	folders := slices.DeleteFunc(slices.Clone(a.fleet.Agents), func(agent *fleet.Agent) bool { return agent.PinKind != adapters.PinFolder })
	for _, outer := range folders {
		i := slices.IndexFunc(folders, func(inner *fleet.Agent) bool {
			return inner.Level > outer.Level && inner.Host == outer.Host && fleet.Within(inner.Pin, outer.Pin)
		})
		if i >= 0 {
			a.Warnings = append(a.Warnings, a.fleet.Problem(fleet.AgentKey(outer.Name, "pin"),
				"the folder contains %s's, which is %s; move that out, or raise `level`", folders[i].Name, folders[i].Level))
		}
	}
}

func (a *Analysis) checkModels() {
	for _, agent := range a.fleet.Agents {
		if a.Agents[agent.Name].Level == fleet.Private && agent.RemoteModel() {
			a.Warnings = append(a.Warnings, a.fleet.Problem(fleet.AgentKey(agent.Name, "model"),
				"%s handles private text and uses a remote model, so %s sees that text; use a model on this host if it should not", agent.Name, agent.Model.URL))
		}
	}
}
