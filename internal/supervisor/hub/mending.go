package hub

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// mendDelay is how long after a complaint the server's health is looked at.
	mendDelay = 2 * time.Second
	// mendRoom is the free space below which a new server would only fail again.
	mendRoom = 4 << 20
)

var errDown = errors.New("the bus is down after a failed write; free some disk space")

// Mending is a [Hub] that outlives a failed write. The server refuses all later
// writes to a stream that has had one, so it is replaced once the disk has room.
// Agents reconnect by themselves, and nothing that was acknowledged is lost.
type Mending struct {
	dir        string
	trouble    func(line string)
	complaints chan struct{}
	stop       context.CancelFunc
	stopped    chan struct{}

	changing sync.Mutex // held to apply or to mend
	members  []Member

	mu  sync.RWMutex
	hub *Hub // nil while no server will start; written under both locks
}

// OpenMending is as [Open].
func OpenMending(dir string, trouble func(line string)) (*Mending, error) {
	m := &Mending{dir: dir, trouble: trouble, complaints: make(chan struct{}, 1), stopped: make(chan struct{})}
	var err error
	if m.hub, err = Open(dir, m.complain); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	go m.watch(ctx)
	return m, nil
}

func (m *Mending) complain(line string) {
	m.trouble(line)
	select {
	case m.complaints <- struct{}{}:
	default:
	}
}

// watch costs nothing until the server complains.
func (m *Mending) watch(ctx context.Context) {
	defer close(m.stopped)
	var look <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.complaints:
			if look == nil {
				look = time.After(mendDelay)
			}
		case <-look:
			if look = nil; !m.mend(ctx) {
				look = time.After(mendDelay)
			}
		}
	}
}

// mend reports whether the server is now well.
func (m *Mending) mend(ctx context.Context) bool {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.hub != nil && m.hub.server.JetStreamEnabled() && m.hub.server.Healthz(nil).Error == "" {
		return true
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(m.dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < mendRoom {
		return false
	}
	m.replace(nil)
	fresh, err := Open(m.dir, m.complain)
	if err == nil {
		if err = fresh.Apply(ctx, m.members); err != nil {
			fresh.Close()
		}
	}
	if err != nil {
		m.trouble(err.Error())
		return false
	}
	m.replace(fresh)
	m.trouble("the server was restarted after a failed write")
	return true
}

// replace needs m.changing.
func (m *Mending) replace(next *Hub) {
	m.mu.Lock()
	old := m.hub
	m.hub = next
	m.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

func use[T any](m *Mending, call func(*Hub) (T, error)) (result T, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.hub == nil {
		return result, errDown
	}
	return call(m.hub)
}

// Apply is as [Hub.Apply].
func (m *Mending) Apply(ctx context.Context, members []Member) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.hub == nil {
		return errDown
	}
	err := m.hub.Apply(ctx, members)
	if err == nil {
		m.members = members
	}
	return err
}

// Dial is as [Hub.Dial].
func (m *Mending) Dial(ctx context.Context, agent string) (net.Conn, error) {
	return use(m, func(h *Hub) (net.Conn, error) { return h.Dial(ctx, agent) })
}

// Unread is as [Hub.Unread].
func (m *Mending) Unread(ctx context.Context) (map[string]int, error) {
	return use(m, func(h *Hub) (map[string]int, error) { return h.Unread(ctx) })
}

// Ping is as [Hub.Ping].
func (m *Mending) Ping(ctx context.Context) error {
	_, err := use(m, func(h *Hub) (struct{}, error) { return struct{}{}, h.Ping(ctx) })
	return err
}

// Close is as [Hub.Close].
func (m *Mending) Close() {
	m.stop()
	<-m.stopped
	m.changing.Lock()
	defer m.changing.Unlock()
	m.replace(nil)
}
