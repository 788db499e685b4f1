package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// rejoinDelay grows to lastRetry while attempts keep failing.
const rejoinDelay = 500 * time.Millisecond

// Config is what a courier works with.
type Config struct {
	Fleet *fleet.Fleet // whole, and with a Host
	Key   nkeys.KeyPair
	// Dial connects to this host's bus, which has the [Members] of Fleet.
	Dial func(ctx context.Context, member string) (net.Conn, error)
	Log  zerolog.Logger
	// Trouble is given details, which may quote the cluster or another host.
	Trouble func(line string)
}

// Courier is one host's link to the cluster.
type Courier struct {
	Config
	layout      layout
	stop        context.CancelCauseFunc
	tried, done chan struct{}
	noteTried   func()

	mu      sync.Mutex
	joined  bool
	fault   Fault
	stalled map[lane]bool
	dropped map[string]int // by the host that sent them
}

// Start returns at once. The courier joins the cluster whenever it can, until Close.
func Start(config Config) *Courier {
	c := &Courier{
		Config: config, layout: layoutOf(config.Fleet), tried: make(chan struct{}), done: make(chan struct{}),
		stalled: map[lane]bool{}, dropped: map[string]int{},
	}
	c.noteTried = sync.OnceFunc(func() { close(c.tried) })
	var ctx context.Context
	ctx, c.stop = context.WithCancelCause(context.Background())
	go c.run(ctx)
	return c
}

// FirstFault waits for the first attempt to join, for a while, and returns its fault if any.
func (c *Courier) FirstFault(ctx context.Context) Fault {
	select {
	case <-c.tried:
	case <-ctx.Done():
	case <-time.After(callTimeout):
	}
	return c.Status(nil).Fault
}

var errLeaving = errors.New("the supervisor is stopping")

// Close leaves the cluster. What has not crossed waits on the bus.
func (c *Courier) Close() {
	c.stop(errLeaving)
	<-c.done
}

// Yield is Close for a courier that has a successor, for which it leaves the lease in place.
func (c *Courier) Yield() {
	c.stop(nil)
	<-c.done
}

func (c *Courier) run(ctx context.Context) {
	defer close(c.done)
	for delay := rejoinDelay; ; delay = min(2*delay, lastRetry) {
		began, err := time.Now(), c.session(ctx)
		if ctx.Err() != nil {
			return
		}
		c.note(err)
		if time.Since(began) > leaseLife {
			delay = rejoinDelay
		}
		if !pause(ctx, delay) {
			return
		}
	}
}

// session lasts as long as one connection works. Any failure ends it, and the next
// starts from what is stored.
func (c *Courier) session(life context.Context) error {
	ctx, fail := context.WithCancelCause(life)
	defer fail(nil)
	// The connection outlasts ctx, so that the lease can be given up.
	wire, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	keepWire := context.AfterFunc(ctx, cut)
	streams, err := connect(wire, c.Fleet.Cluster, c.Fleet.Host, c.Key, func() { fail(Unreachable) })
	if err != nil {
		return err
	}
	keepWire()
	defer streams.Conn().Close()
	held, err := takeLease(ctx, streams, holderOf(c.Fleet.Data))
	if err == nil {
		if err = c.carry(ctx, streams, held); errors.Is(context.Cause(life), errLeaving) {
			held.leave()
		}
	}
	if streams.Conn().IsClosed() {
		return Unreachable
	}
	return err
}

func (c *Courier) carry(ctx context.Context, streams jetstream.JetStream, held *lease) error {
	locals := map[string]*bus.Conn{}
	defer func() {
		for _, conn := range locals {
			conn.Close()
		}
	}()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return held.keep(ctx) })
	group.Go(func() error {
		consumers, err := provide(ctx, streams, c.layout.in)
		if err != nil {
			return err
		}
		if err := c.joinBus(ctx, locals); err != nil {
			return fmt.Errorf("%w: %w", Local, err)
		}
		c.note(nil)
		for _, l := range c.layout.out {
			group.Go(func() error { return c.send(ctx, streams, locals[l.Reader], l) })
		}
		for host, consumer := range consumers {
			group.Go(func() error { return c.receive(ctx, host, consumer, locals) })
		}
		return nil
	})
	return group.Wait()
}

// joinBus adds to locals a connection for each stand-in.
func (c *Courier) joinBus(ctx context.Context, locals map[string]*bus.Conn) error {
	var names []string
	for _, l := range c.layout.out {
		names = append(names, l.Reader)
	}
	for _, l := range c.layout.in {
		names = append(names, l.From)
	}
	for _, name := range names {
		if locals[name] != nil {
			continue
		}
		conn, err := bus.Connect(ctx, name, func(ctx context.Context) (net.Conn, error) { return c.Dial(ctx, name) })
		if err != nil {
			return err
		}
		locals[name] = conn
	}
	return nil
}
