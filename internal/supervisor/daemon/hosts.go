package daemon

import (
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

// Hosts is empty unless the fleet has hosts.
type Hosts struct {
	This   string   `json:"this"`
	Others []string `json:"others"`
}

// Hosts names this host and the others.
func (d *Daemon) Hosts() Hosts {
	s := d.current()
	return Hosts{s.Host, s.OtherHosts()}
}

// link gives the bus the members of s, and a courier if the fleet has hosts. The caller
// holds d.changing, or is opening the daemon.
func (d *Daemon) link(ctx context.Context, s *setup) error {
	if old := d.courier.Swap(nil); old != nil {
		old.Yield()
	}
	if err := d.bus.Apply(ctx, cluster.Members(s.whole)); err != nil || s.Cluster == nil {
		return err
	}
	d.courier.Store(cluster.Start(cluster.Config{Fleet: s.whole, Key: s.hostKey, Dial: d.bus.Dial, Log: d.log, Trouble: d.trouble}))
	return nil
}

func (d *Daemon) unlink() {
	if courier := d.courier.Swap(nil); courier != nil {
		courier.Close()
	}
}

// checkAlone refuses to start a second copy of this host's agents. A cluster that
// cannot be asked is no reason not to start.
func (d *Daemon) checkAlone(ctx context.Context) error {
	if courier := d.courier.Load(); courier != nil && courier.FirstFault(ctx) == cluster.Twice {
		return fmt.Errorf("the host %s: %w", d.current().Host, cluster.Twice)
	}
	return d.current().RecordHost()
}

// clusterStatus is nil unless the fleet has hosts.
func (d *Daemon) clusterStatus(unread map[string]int) *cluster.Status {
	if courier := d.courier.Load(); courier != nil {
		return new(courier.Status(unread))
	}
	if d.current().Cluster != nil {
		return &cluster.Status{Links: []cluster.Link{}} // a reload is replacing the courier
	}
	return nil
}
