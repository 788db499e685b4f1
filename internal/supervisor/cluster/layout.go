// Package cluster carries messages between a fleet's hosts, through a NATS JetStream
// cluster that somebody else runs.
//
// Agents use only their own host's bus. A [Courier] takes from it what agents
// elsewhere read, and puts on it what agents here read. Each step is stored before the
// one before is acknowledged, so an outage only delays. Each host has an account of
// its own, which holds what was sent to it; another host can add to one stream there,
// on the subjects that the receiver lists, and can do nothing else. Nothing that
// arrives is a command.
//
// Whoever runs the cluster can read, forge and drop what passes through it.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/subjects"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/hub"
)

// standInRate does not slow what another host's own limit has let through.
const standInRate = 1_000_000

// lane is one subject of one agent, on its way from that agent's host to another.
type lane struct {
	from, to string // hosts
	// The Reader is the asker for answers. Otherwise it is a stand-in for all the
	// readers on the host, so that a message crosses once.
	subjects.Feed
}

// between starts every subject on which one host sends to another.
func between(from, to string) string { return "hosts." + from + "." + to + "." }

func (l lane) subject() string { return between(l.from, l.to) + l.Subject() }

// topic is as [bus.Conn.Publish] takes it.
func (l lane) topic() string {
	if l.Topic == bus.Answers {
		return bus.AnswersTo(l.Reader)
	}
	return l.Topic
}

// layout is one host's share of the fleet's lanes.
type layout struct{ out, in []lane }

func layoutOf(f *fleet.Fleet) (l layout) {
	seen := map[lane]bool{}
	for _, reader := range f.Agents {
		for _, read := range reader.Reads {
			publisher := f.Agent(read.Agent)
			// No agent's name starts with an underscore.
			next := lane{publisher.Host, reader.Host, subjects.Feed{Reader: "_" + reader.Host, From: read.Agent, Topic: read.Topic}}
			if read.Topic == bus.Answers {
				next.Reader = reader.Name
			}
			switch {
			case publisher.Remote == reader.Remote, seen[next]:
			case reader.Remote:
				l.out = append(l.out, next)
			default:
				l.in = append(l.in, next)
			}
			seen[next] = true
		}
	}
	return l
}

// Members returns this host's bus: its own agents, and a stand-in for each publisher
// and reader elsewhere that they deal with. Only the courier connects as a stand-in.
func Members(f *fleet.Fleet) []hub.Member {
	members := map[string]hub.Member{}
	for _, a := range f.Local().Agents {
		member := hub.Member{Name: a.Name, Bytes: a.Resources.BusBytes, Rate: a.Resources.BusMessagesPerSecond}
		for _, read := range a.Reads {
			member.Reads = append(member.Reads, hub.Read{Agent: read.Agent, Topic: read.Topic})
		}
		members[a.Name] = member
	}
	l := layoutOf(f)
	for _, in := range l.in {
		members[in.From] = hub.Member{Name: in.From, Bytes: f.Agent(in.From).Resources.BusBytes, Rate: standInRate}
	}
	for _, out := range l.out {
		old := members[out.Reader]
		members[out.Reader] = hub.Member{
			Name: out.Reader, Bytes: cmp.Or(old.Bytes, subjects.MaxPayload), Rate: standInRate,
			Reads: append(old.Reads, hub.Read{Agent: out.From, Topic: out.Topic}),
		}
	}
	return slices.SortedFunc(maps.Values(members), func(a, b hub.Member) int { return strings.Compare(a.Name, b.Name) })
}
