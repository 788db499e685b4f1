package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
)

// MaxCalls is how many calls may await one agent's reply.
const MaxCalls = 256

var (
	// ErrGone means that the connection to the agent has ended. The supervisor
	// treats it as the end of the process.
	ErrGone = errors.New("the agent's connection has ended")
	// ErrProtocol means that the agent sent what no agent sends. It is also ErrGone.
	ErrProtocol = fmt.Errorf("%w because it broke the protocol", ErrGone)
)

// Refusal is an error that an agent's handler returned. Text is outside text, so
// Error leaves it out and a Refusal is safe to log.
type Refusal struct{ Text string }

func (*Refusal) Error() string { return "the agent refused the call" }

// Client is the supervisor's end of the connection to an agent, which may be
// hostile. It is a [Caller] for any number of goroutines.
type Client struct {
	link    *link
	stream  net.Conn
	writing sync.Mutex
	done    chan struct{}

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan frame
}

// Connect shakes hands with the agent on conn, which it then owns.
func Connect(ctx context.Context, conn net.Conn) (*Client, error) {
	link := newLink(conn, true)
	stop := context.AfterFunc(ctx, func() { link.Close() })
	stream, err := handshake(link)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	c := &Client{link: link, stream: stream, done: make(chan struct{}), pending: map[uint64]chan frame{}}
	if err != nil {
		link.Close()
		return nil, c.Err()
	}
	go c.receive()
	return c, nil
}

func (c *Client) receive() {
	defer close(c.done)
	defer c.link.Close()
	for {
		reply, err := readFrame(c.stream)
		if err != nil && !errors.Is(err, errOversized) {
			return
		}
		c.mu.Lock()
		caller, asked := c.pending[reply.id]
		delete(c.pending, reply.id)
		c.mu.Unlock()
		if !asked {
			c.link.violated.Store(true)
			return
		}
		caller <- reply
	}
}

// Call makes one call. When ctx ends it returns at once, and the handler's context ends too.
func (c *Client) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	if len(body) > MaxBody || len(method) > math.MaxUint8 {
		return nil, fmt.Errorf("the call is larger than %d MiB; send less at a time", MaxBody>>20)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	id, replies, err := c.expect()
	if err != nil {
		return nil, err
	}
	// An agent that does not read must not hold the caller, so the writes are made aside.
	sent := make(chan struct{})
	call := frame{frameCall, id, method, body}.encode()
	go func() {
		defer close(sent)
		c.send(call)
	}()
	select {
	case reply := <-replies:
		return reply.result()
	case <-c.done:
		if len(replies) > 0 {
			return (<-replies).result()
		}
		return nil, c.Err()
	case <-ctx.Done():
		go func() {
			<-sent
			c.send(frame{kind: frameCancel, id: id}.encode())
		}()
		return nil, ctx.Err()
	}
}

func (f frame) result() ([]byte, error) {
	if f.kind != frameResult {
		return nil, &Refusal{Text: string(f.body[:min(len(f.body), maxRefusal)])}
	}
	return f.body, nil
}

func (c *Client) expect() (id uint64, replies chan frame, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) >= MaxCalls {
		return 0, nil, fmt.Errorf("the agent has left %d calls unanswered; try again, or restart it", MaxCalls)
	}
	c.lastID++
	c.pending[c.lastID] = make(chan frame, 1)
	return c.lastID, c.pending[c.lastID], nil
}

func (c *Client) send(encoded []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.stream.Write(encoded); err != nil {
		c.link.Close()
	}
}

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Err says why the connection ended: [ErrGone] or [ErrProtocol].
func (c *Client) Err() error {
	if c.link.violated.Load() {
		return ErrProtocol
	}
	return ErrGone
}

// Close ends the connection, and with it every call.
func (c *Client) Close() error { return c.link.Close() }
