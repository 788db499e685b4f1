package daemon

import (
	"context"
	"reflect"
	"sync"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/hub"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
)

// setup is one reading of the fleet file, with the binaries and secrets of that moment.
type setup struct {
	*fleet.Fleet
	uid, gid int
	secret   func(name string) string // a closure, so that no value can be printed

	mu       sync.Mutex
	binaries map[string]*launch.Binary // by path
}

func loadSetup(ctx context.Context, file string) (*setup, error) {
	p, err := plan.Load(ctx, file)
	if err != nil {
		return nil, err
	}
	s := newSetup(p.Fleet)
	for _, a := range p.Agents {
		s.binaries[a.Binary] = p.Binaries[a.Name]
	}
	s.uid, s.gid = p.UID, p.GID
	if err := p.CheckSecrets(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// newSetup reads the secrets that are there, and leaves the binaries for later.
func newSetup(f *fleet.Fleet) *setup {
	values := map[string]string{}
	for _, a := range f.Agents {
		for _, name := range []string{a.Secret, a.ModelSecret} {
			if name != "" {
				values[name], _ = fleet.ReadSecret(name) // a run checks them all; a call needs none
			}
		}
	}
	return &setup{Fleet: f, secret: func(name string) string { return values[name] }, binaries: map[string]*launch.Binary{}}
}

func (s *setup) binary(a *fleet.Agent) (*launch.Binary, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded := s.binaries[a.Binary]
	if loaded != nil && (a.SHA256 == "" || a.SHA256 == loaded.SHA256) {
		return loaded, nil
	}
	loaded, err := launch.Load(a.Binary, a.SHA256)
	if err == nil {
		s.binaries[a.Binary] = loaded
	}
	return loaded, err
}

func (s *setup) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, binary := range s.binaries {
		binary.Close()
	}
}

func (s *setup) members() []hub.Member {
	members := make([]hub.Member, len(s.Agents))
	for i, a := range s.Agents {
		members[i] = hub.Member{Name: a.Name, Bytes: a.Resources.BusBytes, Rate: a.Resources.BusMessagesPerSecond}
		for _, read := range a.Reads {
			members[i].Reads = append(members[i].Reads, hub.Read{Agent: read.Agent, Topic: read.Topic})
		}
	}
	return members
}

// same reports whether the named agent's process would be the same under next.
func (s *setup) same(next *setup, name string) bool {
	before, after := s.Agent(name), next.Agent(name)
	if !reflect.DeepEqual(before, after) {
		return false
	}
	old, _ := s.binary(before) // both were loaded with their plans
	fresh, _ := next.binary(after)
	return old.SHA256 == fresh.SHA256 &&
		s.secret(before.Secret) == next.secret(after.Secret) &&
		s.secret(before.ModelSecret) == next.secret(after.ModelSecret)
}
