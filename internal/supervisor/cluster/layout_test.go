package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/subjects"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/hub"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var hosts = []string{"a", "b", "c"}

// anyFleet also returns the subjects that must cross between hosts.
func anyFleet(t *rapid.T) (agents []fleet.Agent, crossing map[string]bool) {
	for i, host := range rapid.SliceOfN(rapid.SampledFrom(hosts), 2, 6).Draw(t, "hosts") {
		agents = append(agents, fleet.Agent{Config: wire.Config{Name: fmt.Sprint("agent", i)}, Host: host})
	}
	crossing = map[string]bool{}
	for i, reader := range agents {
		for _, from := range agents {
			for _, topic := range []string{"news", "answers"} {
				if from.Name == reader.Name || !rapid.Bool().Draw(t, "reads") {
					continue
				}
				agents[i].Reads = append(agents[i].Reads, wire.Read{Agent: from.Name, Topic: topic})
				if from.Host != reader.Host {
					crossing["hosts."+from.Host+"."+reader.Host+"."+subjects.Feed{Reader: reader.Name, From: from.Name, Topic: topic}.Subject()] = true
				}
			}
		}
	}
	return agents, crossing
}

func seenFrom(host string, agents []fleet.Agent) *fleet.Fleet {
	f := &fleet.Fleet{Host: host}
	for _, a := range agents {
		a.Remote = a.Host != host
		f.Agents = append(f.Agents, &a)
	}
	return f
}

func TestOnlyWhatAnotherHostReadsCrossesAndOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agents, crossing := anyFleet(t)
		var sent, received []string
		for _, host := range hosts {
			f := seenFrom(host, agents)
			reads := map[string][]hub.Read{}
			for _, member := range Members(f) {
				reads[member.Name] = member.Reads
			}
			for _, l := range layoutOf(f).out {
				if sent = append(sent, l.subject()); !slices.Contains(reads[l.Reader], hub.Read{Agent: l.From, Topic: l.Topic}) {
					t.Fatalf("%s has no consumer for %+v", host, l)
				}
			}
			for _, l := range layoutOf(f).in {
				received = append(received, l.subject())
				if _, present := reads[l.From]; !present {
					t.Fatalf("%s has no stand-in for %+v", host, l)
				}
			}
		}
		want := slices.Sorted(maps.Keys(crossing))
		if !slices.Equal(slices.Sorted(slices.Values(sent)), want) || !slices.Equal(slices.Sorted(slices.Values(received)), want) {
			t.Fatalf("sent %v and received %v, want %v", sent, received, want)
		}
	})
}
