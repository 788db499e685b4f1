// Puppet is an agent that does what a test tells it, including what no agent should.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type puppet struct {
	mu      sync.Mutex
	config  wire.Config
	health  wire.Health
	changed chan struct{}
	bus     *bus.Conn
}

func main() {
	p, mux := &puppet{changed: make(chan struct{})}, wire.Mux{}
	status := func(context.Context, wire.None) (wire.Health, error) { return p.update(func(*wire.Health) {}), nil }
	wire.Describe.Handle(mux, func(context.Context, wire.Config) (wire.Described, error) {
		return wire.Described{Description: adapters.Description{Events: true}}, nil
	})
	wire.Start.Handle(mux, p.start)
	wire.Watch.Handle(mux, p.watch)
	wire.Status.Handle(mux, status)
	wire.Stop.Handle(mux, func(ctx context.Context, none wire.None) (wire.Health, error) {
		health, _ := status(ctx, none)
		return health, os.WriteFile("stopped", nil, 0o600)
	})
	wire.Method[wire.Health, wire.Health]("feel").Handle(mux, func(_ context.Context, next wire.Health) (wire.Health, error) {
		return p.update(func(h *wire.Health) { next.Revision = h.Revision + 1; *h = next }), nil
	})
	wire.Method[string, wire.None]("publish").Handle(mux, func(ctx context.Context, id string) (wire.None, error) {
		return wire.None{}, p.bus.Publish(ctx, bus.News, bus.Envelope{ID: id, Trace: id})
	})
	wire.Method[string, string]("read").Handle(mux, p.read)
	mux["refuse"] = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("CANARY") }
	mux["echo"] = func(_ context.Context, body []byte) ([]byte, error) { return body, nil }
	mux["self"] = func(context.Context, []byte) ([]byte, error) {
		return json.Marshal(struct {
			Config      wire.Config
			Environment []string
		}{p.config, os.Environ()})
	}
	wire.Serve(mux)
}

func (p *puppet) update(change func(*wire.Health)) wire.Health {
	p.mu.Lock()
	defer p.mu.Unlock()
	revision := p.health.Revision
	if change(&p.health); p.health.Revision != revision {
		close(p.changed)
		p.changed = make(chan struct{})
	}
	return p.health
}

func (p *puppet) start(ctx context.Context, config wire.Config) (health wire.Health, err error) {
	p.config = config
	if _, err := os.Stat("broken"); err == nil {
		return health, errors.New("CANARY")
	}
	if config.Offline {
		return health, nil
	}
	if config.PinKind == adapters.PinTerminal {
		go p.parrot()
	}
	p.bus, err = bus.Connect(ctx, config.Name, func(ctx context.Context) (net.Conn, error) { return wire.Dial(ctx, wire.RouteBus) })
	return health, err
}

func (p *puppet) watch(ctx context.Context, revision uint64) (wire.Health, error) {
	var changed chan struct{}
	if health := p.update(func(*wire.Health) { changed = p.changed }); health.Revision == revision {
		select {
		case <-changed:
		case <-time.After(wire.WatchPeriod):
		case <-ctx.Done():
		}
	}
	return p.update(func(*wire.Health) {}), nil
}

// read returns the id of the first unread message in an agent's news.
func (p *puppet) read(ctx context.Context, from string) (id string, err error) {
	enough := errors.New("enough")
	err = p.bus.Read(ctx, from, bus.News, func(batch []bus.Message) error {
		id = batch[0].Envelope.ID
		return enough
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return id, err
}

func (p *puppet) parrot() {
	in, out, err := wire.Terminal()
	if err != nil {
		panic(err)
	}
	for lines := bufio.NewScanner(in); lines.Scan(); {
		fmt.Fprintln(out, lines.Text())
	}
	p.update(func(h *wire.Health) { h.Revision++; h.Finished = true })
}
