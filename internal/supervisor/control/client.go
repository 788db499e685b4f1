package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// holdPatience is how long a command waits for a supervisor that is starting or
// stopping, or for another command.
const holdPatience = 2 * time.Minute

var errInterrupted = errors.New("the supervisor stopped before it answered; see `supervisor status`, and check before you repeat this")

// Client reaches one fleet, whether or not it is running. It is safe for concurrent use.
type Client struct {
	file, data string

	mu   sync.Mutex
	held *daemon.Daemon // set once the fleet has been found stopped and was called
}

// Open finds the data directory that the fleet file names. The rest of the file
// matters only if the fleet is stopped. Call Close afterwards.
func Open(file string) (*Client, error) {
	data, err := fleet.DataDir(file)
	if err != nil {
		return nil, err
	}
	if err := fleet.CheckHostOf(data); err != nil {
		return nil, err
	}
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	return &Client{file: file, data: data}, nil
}

// Close lets a supervisor start, if the client had taken the data directory.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		c.held.Close()
		c.held = nil
	}
}

// Agent returns what carries a [wire.Method] to the named agent. One that is not
// running is started for each call, confined, with no pin and no bus. A field "uid"
// at the top of the argument is set to the caller's. Results are outside text, as is
// the text of a *wire.Refusal.
func (c *Client) Agent(name string) wire.Caller { return route{c, name} }

// Agents lists the fleet's agents in order.
func (c *Client) Agents(ctx context.Context) ([]string, error) {
	return callAgents.Call(ctx, route{client: c}, wire.None{})
}

// Hosts names the fleet's hosts.
func (c *Client) Hosts(ctx context.Context) (daemon.Hosts, error) {
	return callHosts.Call(ctx, route{client: c}, wire.None{})
}

// Status reports on the fleet. It starts nothing and writes nothing.
func (c *Client) Status(ctx context.Context) (daemon.Status, error) {
	status, err := callStatus.Call(ctx, socket(c.data), wire.None{})
	if !errors.Is(err, daemon.ErrNotRunning) {
		return status, err
	}
	f, err := fleet.Load(c.file)
	if err != nil {
		return status, err
	}
	return daemon.StatusOfStopped(f), f.CheckHost()
}

// Reload has the running supervisor apply the fleet file.
func (c *Client) Reload(ctx context.Context) (daemon.Reloaded, error) {
	return callReload.Call(ctx, socket(c.data), c.file)
}

// Act does something to one agent.
func (c *Client) Act(ctx context.Context, agent string, action daemon.Action) error {
	_, err := callAct.Call(ctx, route{client: c}, order{agent, action})
	return err
}

// route leads to an agent, or with no name to the supervisor, running or not.
type route struct {
	client *Client
	agent  string
}

func (r route) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	asked := request{Version: version, Agent: r.agent, Method: method, Body: body}
	for deadline := time.Now().Add(holdPatience); ; {
		reply, err := socket(r.client.data).exchange(ctx, asked)
		if !errors.Is(err, daemon.ErrNotRunning) {
			return reply, err
		}
		d, err := r.client.hold()
		if err == nil {
			return answer(ctx, d, asked, os.Geteuid())
		}
		if !errors.Is(err, daemon.ErrLocked) || time.Now().After(deadline) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (c *Client) hold() (held *daemon.Daemon, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held, err = daemon.Hold(c.file)
	}
	return c.held, err
}

// socket leads to the supervisor that runs in a data directory.
type socket string

func (s socket) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	return s.exchange(ctx, request{Version: version, Method: method, Body: body})
}

func (s socket) exchange(ctx context.Context, r request) ([]byte, error) {
	conn, err := s.dial()
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil, daemon.ErrNotRunning
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s belongs to another user; run this as that user, or with sudo", s)
	case err != nil:
		return nil, fmt.Errorf("reach the supervisor in %s: %w", s, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = send(conn, r) // a supervisor that refuses the caller answers without reading
	var answered response
	if err := json.NewDecoder(io.LimitReader(conn, MaxMessage)).Decode(&answered); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, errInterrupted
	}
	return answered.result()
}

func (s socket) dial() (net.Conn, error) {
	address, release, err := socketAddress(string(s))
	if err != nil {
		return nil, err
	}
	defer release()
	return net.DialUnix("unix", nil, address)
}
