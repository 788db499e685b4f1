package flows

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// kind is a sort of agent, with what the rule says of it.
type kind struct {
	pin         adapters.PinKind
	description adapters.Description
	unattended  []string
	sendsOut    bool
}

func offers(changes bool, param adapters.Param) adapters.Description {
	return adapters.Description{Operations: []adapters.Operation{{Name: "op", Changes: changes, Params: []adapters.Param{param}}}}
}

var (
	text     = adapters.Param{Type: adapters.Text}
	chat     = kind{adapters.PinURL, adapters.Description{Chat: &adapters.Chat{Service: "irc", Users: []string{"ann"}}}, nil, true}
	openChat = kind{adapters.PinURL, adapters.Description{Chat: &adapters.Chat{Service: "irc", Users: []string{"*"}}}, nil, true}
	search   = kind{adapters.PinURL, offers(false, text), nil, true}
	byNumber = kind{adapters.PinURL, offers(false, adapters.Param{Type: adapters.Integer}), nil, false}
	byChoice = kind{adapters.PinURL, offers(false, adapters.Param{Type: adapters.Text, OneOf: []string{"a"}}), nil, false}
	asking   = kind{adapters.PinURL, offers(true, text), nil, false}
	posting  = kind{adapters.PinURL, offers(true, text), []string{"op"}, true}
	reading  = kind{adapters.PinFolder, offers(false, text), nil, false}
	writing  = kind{adapters.PinFolder, offers(true, text), []string{"op"}, true}
	kinds    = []kind{chat, openChat, search, byNumber, byChoice, asking, posting, reading, writing}
)

type sketch struct {
	fleet        fleet.Fleet
	descriptions map[string]adapters.Description
}

// add names the agents a, b, c and so on. Each declares a topic for each gate.
func (s *sketch) add(k kind, level fleet.Level, reads ...string) *fleet.Agent {
	name := string(rune('a' + len(s.fleet.Agents)))
	agent := &fleet.Agent{Level: level, Config: wire.Config{
		Name: name, Pin: "/" + name, PinKind: k.pin, Unattended: k.unattended,
		Topics: []wire.Topic{{Name: "open"}, {Name: "fixed", OneOf: []string{"x"}}, {Name: "gated", Approve: true}},
	}}
	for _, read := range reads {
		from, topic, _ := strings.Cut(read, ".")
		agent.Reads = append(agent.Reads, wire.Read{Agent: from, Topic: topic})
	}
	if s.descriptions == nil {
		s.descriptions = map[string]adapters.Description{}
	}
	s.fleet.Agents, s.descriptions[name] = append(s.fleet.Agents, agent), k.description
	return agent
}

func (s *sketch) analyse() *Analysis { return Analyse(&s.fleet, s.descriptions) }

func wantOne(t *testing.T, problems []fleet.Problem, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if len(problems) != 1 || !strings.Contains(problems[0].Text, part) {
			t.Errorf("got %v, want one with %q", problems, part)
		}
	}
}

func TestARefusalNamesThePathAndTheRemedies(t *testing.T) {
	var s sketch
	s.add(reading, fleet.Private)
	middle := s.add(byNumber, fleet.Public, "a.open")
	s.add(posting, fleet.Public, "b.news")
	wantOne(t, s.analyse().Refusals, "private text from a", "a.open -> b.news -> c", "`approve = true` under [agents.b.topics.news]",
		"take op out of c's `unattended`", `set c's `+"`level`"+` to "private"`)
	middle.ApproveNews = true
	if got := s.analyse(); len(got.Refusals) > 0 || got.Agents["b"].Level != fleet.Private || got.Agents["c"].Level != fleet.Public {
		t.Errorf("with approval: %+v", got)
	}
}

func TestASharedFolderIsAFlow(t *testing.T) {
	var s sketch
	s.add(writing, fleet.Private).Writable = []string{"out"}
	s.add(reading, fleet.Public).Pin = "/a/out"
	s.add(chat, fleet.Public, "b.news")
	wantOne(t, s.analyse().Refusals, "a's writable folder -> b.news -> c")
}

func TestFoldersMeetOnlyOnOneHost(t *testing.T) {
	var s sketch
	s.add(reading, fleet.Team)
	inner := s.add(writing, fleet.Private)
	inner.Pin, inner.Writable = "/a/hr", []string{"out"}
	wantOne(t, s.analyse().Warnings, "the folder contains b's, which is private")
	inner.Host = "elsewhere"
	if got := s.analyse(); len(got.Warnings)+len(got.Edges) > 0 {
		t.Errorf("on two hosts: %+v", got)
	}
}

func TestAnOpenChatIsNotToldToRaiseItsLevel(t *testing.T) {
	var s sketch
	s.add(reading, fleet.Team)
	s.add(openChat, fleet.Public, "a.open")
	if got := s.analyse().Refusals; len(got) != 1 || strings.Contains(got[0].Text, "`level`") {
		t.Errorf("got %v", got)
	}
}

func TestOutsideTextThatReachesAnUnattendedChange(t *testing.T) {
	for topic, warned := range map[string]bool{"open": true, "fixed": false, "gated": false} {
		var s sketch
		s.add(openChat, fleet.Public)
		s.add(reading, fleet.Private, "a."+topic)
		s.add(writing, fleet.Private, "b.open")
		got := s.analyse()
		if warned {
			wantOne(t, got.Warnings, "anyone on irc", "a.open -> b.open -> c")
		} else if len(got.Warnings) > 0 {
			t.Errorf("%s: %v", topic, got.Warnings)
		}
		sources := got.Sources("c")
		if last := sources[len(sources)-1]; (last.Agent == "a") != (topic != "fixed") || last.Approved != (topic == "gated") {
			t.Errorf("%s: the sources are %+v", topic, sources)
		}
	}
}

func TestPrivateTextAndARemoteModel(t *testing.T) {
	var s sketch
	s.add(reading, fleet.Private).Model = &wire.Model{URL: "http://localhost:1"}
	s.add(reading, fleet.Team, "a.open").Model = &wire.Model{URL: "https://llm.example.org"}
	s.add(reading, fleet.Team).Model = &wire.Model{URL: "https://llm.example.org"}
	wantOne(t, s.analyse().Warnings, "b handles private text")
}

// The oracle passes levels along every open topic until nothing changes.
func TestAFleetIsRefusedExactlyWhenTextCanLeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s sketch
		n := rapid.IntRange(2, 6).Draw(t, "agents")
		chosen, holds := make([]kind, n), make([]fleet.Level, n)
		for i := range n {
			var reads []string
			for from := range n {
				if topic := rapid.SampledFrom([]string{"", "", "open", "fixed", "gated"}).Draw(t, "topic"); topic != "" && from != i {
					reads = append(reads, fmt.Sprintf("%c.%s", 'a'+from, topic))
				}
			}
			chosen[i], holds[i] = rapid.SampledFrom(kinds).Draw(t, "kind"), fleet.Level(rapid.IntRange(0, 2).Draw(t, "level"))
			s.add(chosen[i], holds[i], reads...)
		}
		leaks := false
		for _, agent := range slices.Repeat(s.fleet.Agents, n) {
			i := agent.Name[0] - 'a'
			for _, read := range agent.Reads {
				if read.Topic == "open" {
					holds[i] = max(holds[i], holds[read.Agent[0]-'a'])
				}
			}
			leaks = leaks || chosen[i].sendsOut && holds[i] > agent.Level
		}
		got := s.analyse()
		if leaks != (len(got.Refusals) > 0) {
			t.Fatalf("leaks is %v, and the refusals are %v", leaks, got.Refusals)
		}
		for i, agent := range s.fleet.Agents {
			if level := got.Agents[agent.Name].Level; !leaks && level != holds[i] {
				t.Fatalf("%s takes on %v, want %v", agent.Name, level, holds[i])
			}
		}
	})
}
