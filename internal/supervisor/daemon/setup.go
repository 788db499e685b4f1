package daemon

import (
	"cmp"
	"context"
	"reflect"
	"sync"

	"github.com/nats-io/nkeys"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
)

// setup is one reading of the fleet file, with the binaries and secrets of that moment.
type setup struct {
	*fleet.Fleet // with only this host's agents
	whole        *fleet.Fleet
	hostKey      nkeys.KeyPair // nil unless the fleet has hosts and is to run
	uid, gid     int
	secret       func(name string) string // a closure, so that no value can be printed

	mu       sync.Mutex
	binaries map[string]*launch.Binary // by path
}

func loadSetup(ctx context.Context, file string) (*setup, error) {
	p, err := plan.Load(ctx, file)
	if err != nil {
		return nil, err
	}
	s := newSetup(p.Fleet)
	for name, binary := range p.Binaries {
		s.binaries[p.Agent(name).Binary] = binary
	}
	s.uid, s.gid = p.UID, p.GID
	if err = cmp.Or(p.CheckHost(), p.CheckSecrets()); err == nil && p.Cluster != nil {
		s.hostKey, err = p.HostKey()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// newSetup reads the secrets that are there, and leaves the binaries for later.
func newSetup(whole *fleet.Fleet) *setup {
	f, values := whole.Local(), map[string]string{}
	for _, a := range f.Agents {
		for _, name := range []string{a.Secret, a.ModelSecret} {
			if name != "" {
				values[name], _ = fleet.ReadSecret(name) // a run checks them all; a call needs none
			}
		}
	}
	return &setup{Fleet: f, whole: whole, secret: func(name string) string { return values[name] }, binaries: map[string]*launch.Binary{}}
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
