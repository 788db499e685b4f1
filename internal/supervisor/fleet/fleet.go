// Package fleet reads the fleet file.
//
// A [Fleet] has every default filled in and has passed every check that needs no
// agent's binary; package plan does the rest. A bad file is refused whole, with
// all its faults and their lines. A Fleet names secrets, and never holds one.
package fleet

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Version is the newest format of the fleet file that this release reads.
const Version = 1

// Fleet is a checked fleet file. Its paths are absolute.
type Fleet struct {
	Path    string
	SHA256  string // of the file's text
	Data    string
	User    string // who the agents are when the supervisor is root
	Zone    string
	Metrics string   // host:port, or empty for none
	Agents  []*Agent // sorted by name
	Cluster *Cluster // nil unless the fleet has hosts
	Host    string   // which of them this machine is, if any
	// Warnings are faults for which a safe default serves. They must be shown.
	Warnings []Problem

	shown string // Path as the operator gave it
	lines lines
}

// Agent is one agent: what it is told, and what only the supervisor knows.
// For a folder, Pin is its absolute path with links resolved.
type Agent struct {
	wire.Config

	Host string // empty unless the fleet has hosts
	// Remote says that it runs on another host, so its files and secrets are not checked here.
	Remote bool

	Run    string // as written
	Binary string
	SHA256 string // in lower case; may be empty for a binary beside the supervisor

	// Secret and ModelSecret name an environment variable or a systemd credential.
	Secret, ModelSecret string
	ModelKey            string // the model's name in the fleet file
	Level               Level
	Resources           Resources
}

// Resources are the limits that the supervisor itself enforces.
type Resources struct {
	MemoryBytes          int64
	BusBytes             int64 // the size of the agent's stream
	BusMessagesPerSecond int
}

// Level says who may see what passes through a pin. A greater one is more private.
type Level int

// The levels.
const (
	Public Level = iota
	Team
	Private
)

var levelNames = []string{"public", "team", "private"}

func (l Level) String() string { return levelNames[l] }

// MarshalText gives the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Agent returns the named agent, or nil.
func (f *Fleet) Agent(name string) *Agent {
	i, found := slices.BinarySearchFunc(f.Agents, name, func(a *Agent, name string) int { return strings.Compare(a.Name, name) })
	if !found {
		return nil
	}
	return f.Agents[i]
}

// Names lists the agents in order.
func (f *Fleet) Names() []string {
	names := make([]string, len(f.Agents))
	for i, agent := range f.Agents {
		names[i] = agent.Name
	}
	return names
}

// Config returns what the named agent is told. It must be one of the fleet's.
func (f *Fleet) Config(name string) wire.Config { return f.Agent(name).Config }

// AgentDir returns the directory that only the named agent opens.
func (f *Fleet) AgentDir(name string) string { return filepath.Join(f.Data, "agents", name) }

// Topic returns the agent's declared topic of that name.
func (a *Agent) Topic(name string) (wire.Topic, bool) {
	i := slices.IndexFunc(a.Topics, func(topic wire.Topic) bool { return topic.Name == name })
	if i < 0 {
		return wire.Topic{}, false
	}
	return a.Topics[i], true
}

// ReadsFrom reports whether the agent reads that topic of the publisher.
func (a *Agent) ReadsFrom(publisher, topic string) bool {
	return slices.ContainsFunc(a.Reads, func(read wire.Read) bool { return read.Agent == publisher && read.Topic == topic })
}
