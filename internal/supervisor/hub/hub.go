// Package hub is the bus's server: NATS JetStream inside the supervisor.
//
// It opens no port. One account holds every stream and consumer, and each agent
// has an account of its own that imports only its own subjects and consumers. The
// supervisor says whose connection it is when it dials, so an agent holds no
// credential to steal or guess. Every message is synced before it is acknowledged.
//
// A stream drops its oldest messages when full, so that no reader can hold up a
// publisher. A reader that falls further behind than the stream's bounds misses some.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

const (
	// Account names cannot collide with an agent's, which has a prefix.
	hubAccount  = "hub"
	agentPrefix = "agent-"

	maxSubscriptions = 4096 // for one agent, which needs one for each topic it reads
	apiTimeout       = 2 * time.Minute
)

// Member is one agent's place on the bus.
type Member struct {
	Name  string
	Reads []Read
	Bytes int64 // the most that its stream holds
	Rate  int   // the most messages that it may send in a second
}

// Read is a topic of another member.
type Read struct{ Agent, Topic string }

// Hub is a running server.
type Hub struct {
	server  *server.Server
	account *server.Account
	door    *door
	admin   *nats.Conn
	streams jetstream.JetStream

	applying sync.Mutex
	imported map[subjects.Feed]bool // the server cannot withdraw an import

	mu      sync.Mutex
	members map[string]*member
}

// Open starts a server that keeps its streams in dir, which is made if it is
// missing. The server's complaints go to trouble; they may quote what an agent sent.
func Open(dir string, trouble func(line string)) (*Hub, error) {
	h := &Hub{door: &door{}, imported: map[subjects.Feed]bool{}, members: map[string]*member{}}
	var err error
	if h.server, err = server.NewServer(options(dir, h.door)); err != nil {
		return nil, fmt.Errorf("start the bus: %w", err)
	}
	log := &logger{trouble: trouble}
	h.server.SetLogger(log, false, false)
	if err := h.start(log); err != nil {
		h.Close()
		return nil, fmt.Errorf("start the bus in %s: %w", dir, err)
	}
	return h, nil
}

func options(dir string, door *door) *server.Options {
	return &server.Options{
		ServerName: "bulkhead",
		DontListen: true,
		NoSigs:     true,

		CustomClientAuthentication: door,
		AuthTimeout:                time.Minute.Seconds(),
		MaxPayload:                 subjects.MaxPayload,
		MaxSubs:                    maxSubscriptions,
		WriteDeadline:              time.Minute,
		FeatureFlags:               map[string]bool{server.FeatureFlagJsAckFormatV2: false},

		JetStream:  true,
		StoreDir:   dir,
		SyncAlways: true,
		// The server would otherwise reserve every stream's full size on the disk.
		JetStreamMaxStore:      1 << 60,
		StreamMaxBufferedMsgs:  4096,
		StreamMaxBufferedSize:  32 << 20,
		DisableJetStreamBanner: true,
	}
}

func (h *Hub) start(log *logger) (err error) {
	h.server.Start() // with no listener, it returns when the server is ready
	if err := log.fatal(); err != nil {
		return err
	}
	if h.account, err = h.server.RegisterAccount(hubAccount); err != nil {
		return err
	}
	if err := errors.Join(h.account.EnableJetStream(nil, nil), h.export()); err != nil {
		return err
	}
	h.admin, err = nats.Connect("", nats.InProcessServer(adminDialer{h}), nats.Timeout(apiTimeout))
	if err != nil {
		return err
	}
	h.streams, err = jetstream.New(h.admin, jetstream.WithDefaultTimeout(apiTimeout))
	return err
}

type adminDialer struct{ hub *Hub }

func (d adminDialer) InProcessConn() (net.Conn, error) {
	return d.hub.door.admit(d.hub.server, d.hub.account)
}

// Dial returns a connection that is the agent's, whatever its client claims. An
// agent has one at a time: its previous connection is ended first.
func (h *Hub) Dial(_ context.Context, agent string) (net.Conn, error) {
	h.mu.Lock()
	m := h.members[agent]
	h.mu.Unlock()
	if m == nil {
		return nil, fmt.Errorf("%s is not on the bus", agent)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disconnect()
	conn, err := h.door.admit(h.server, m.account)
	if err != nil {
		return nil, fmt.Errorf("connect %s to the bus: %w", agent, err)
	}
	m.conn = conn
	return metered{conn, m.allowance}, nil
}

// Close stops the server and ends every connection.
func (h *Hub) Close() {
	if h.admin != nil {
		h.admin.Close()
	}
	h.server.Shutdown()
	h.server.WaitForShutdown()
}

// Ping returns nil if the server answers before ctx's deadline, which it must have.
func (h *Hub) Ping(ctx context.Context) error { return h.admin.FlushWithContext(ctx) }
