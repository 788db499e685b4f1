// Package bus carries messages between agents over NATS JetStream.
//
// An agent publishes on out.<agent>.<topic>, and answers on
// out.<agent>.answers.<asker>. A message is on disk when [Conn.Publish] returns, and
// [Conn.Read] offers it, in order, until the reader has stored it. So a reader may
// see a message twice, and tells by [Envelope.ID].
//
// The server, not this package, decides what a connection may publish and read. An
// envelope's shape is checked at both ends; its content is only its publisher's word.
package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

// requestTimeout bounds one exchange with the server, which may include a sync.
const requestTimeout = time.Minute

// Conn is one agent's connection. It is safe for concurrent use.
type Conn struct {
	agent  string
	nats   *nats.Conn
	cancel context.CancelFunc

	mu   sync.Mutex
	link context.Context // ends when the connection is made again, or closed
	cut  context.CancelFunc
}

// Connect joins the bus as agent, through connections made by dial. It reconnects
// by itself until Close; ctx bounds only the first attempt. The name builds
// subjects and proves nothing: whoever answers dial knows who is calling.
func Connect(ctx context.Context, agent string, dial func(context.Context) (net.Conn, error)) (*Conn, error) {
	if !subjects.ValidName(agent) {
		return nil, fmt.Errorf("join the bus: %w", errName)
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	c := &Conn{agent: agent, cancel: cancel}
	c.link, c.cut = context.WithCancel(context.Background())
	var err error
	c.nats, err = nats.Connect("nats://bus",
		nats.SetCustomDialer(dialer(func() (net.Conn, error) { return dial(life) })),
		nats.SkipHostLookup(),
		nats.IgnoreDiscoveredServers(),
		nats.Timeout(requestTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250*time.Millisecond),
		nats.ReconnectHandler(c.announce),
		nats.ClosedHandler(c.announce),
		// The default handler writes to stderr. What it reports also fails a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("join the bus: %w", err)
	}
	return c, nil
}

// Close ends the connection, and with it every Read.
func (c *Conn) Close() error {
	c.cancel()
	c.nats.Close()
	return nil
}

// AnswersTo is the topic on which to publish an answer that only asker can read.
func AnswersTo(asker string) string { return Answers + "." + asker }

// Publish returns once e is stored. Publishing the same id again within ten minutes
// stores nothing, so a failed call can be repeated. A zero Version means [Version],
// and bytes that are not UTF-8 become U+FFFD.
func (c *Conn) Publish(ctx context.Context, topic string, e Envelope) error {
	if topic == Answers || !subjects.ValidName(strings.TrimPrefix(topic, Answers+".")) {
		return fmt.Errorf("publish: %w; an answer goes to AnswersTo(asker)", errName)
	}
	data, err := encode(e)
	if err != nil {
		return fmt.Errorf("publish on %s: %w", topic, err)
	}
	message := &nats.Msg{Subject: subjects.Out(c.agent, topic), Data: data, Header: nats.Header{nats.MsgIdHdr: {e.ID}}}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for err = errInterrupted; errors.Is(err, errInterrupted) && ctx.Err() == nil; {
		err = c.request(ctx, c.currentLink(), message)
	}
	if err != nil {
		return fmt.Errorf("publish on %s: %w", topic, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// request sends message to JetStream and returns the error in its reply, if any. It
// gives up as soon as the link that would bring the reply is gone.
func (c *Conn) request(ctx, link context.Context, message *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(link, cancel)()
	reply, err := c.nats.RequestMsgWithContext(ctx, message)
	if err != nil && link.Err() != nil {
		return errInterrupted
	}
	if errors.Is(err, nats.ErrNoResponders) {
		return errNotAllowed
	}
	if err != nil || len(reply.Data) == 0 {
		return err
	}
	var result struct{ Error *struct{ Description string } }
	if err := json.Unmarshal(reply.Data, &result); err != nil {
		return fmt.Errorf("the server's reply is malformed: %w", err)
	}
	if result.Error != nil {
		return fmt.Errorf("the server refused: %s", result.Error.Description)
	}
	return nil
}

var (
	// errInterrupted says that a message may have gone astray, so it is sent or asked for again.
	errInterrupted = errors.New("the connection was interrupted")
	errName        = fmt.Errorf("a name is 1 to %d letters, digits, hyphens and underscores", subjects.MaxName)
	errNotAllowed  = errors.New("the bus does not offer that to this agent; see `reads` in the fleet file")
)

func (c *Conn) announce(*nats.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut()
	c.link, c.cut = context.WithCancel(context.Background())
}

func (c *Conn) currentLink() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

type dialer func() (net.Conn, error)

func (d dialer) Dial(_, _ string) (net.Conn, error) { return d() }
