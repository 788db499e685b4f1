package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
)

// Route is all that an agent says when it asks for a connection: one byte, with no
// room for a host. The supervisor replies with one byte and a socket, and the first
// byte on that socket is a [DialStatus].
type Route byte

// The routes. The last two lead to the PEM certificates to trust for the first two. A
// host's bundle would double the memory of an agent that has not needed it yet.
const (
	RoutePin Route = iota + 1
	RouteModel
	RouteBus
	RoutePinRoots
	RouteModelRoots
)

// DialStatus is the outcome of a request for a connection. Any but Connected is an error.
type DialStatus byte

// The outcomes.
const (
	Connected DialStatus = iota
	DialFailed
	DialNoRoute
	DialTooMany
	DialUnresolved
	DialForbidden
	DialRefused
	DialTimedOut
)

var dialCauses = map[DialStatus]string{
	DialNoRoute:    "this agent has no such route",
	DialTooMany:    "this agent has too many connections open",
	DialUnresolved: "the host's name does not resolve",
	DialForbidden:  "the host's name resolves to an address that is not allowed",
	DialRefused:    "the connection was refused",
	DialTimedOut:   "the host did not answer in time",
}

func (s DialStatus) Error() string {
	if cause, known := dialCauses[s]; known {
		return cause
	}
	return "the supervisor could not connect"
}

// Dial asks the supervisor for a connection. The supervisor decides where it leads.
func Dial(ctx context.Context, route Route) (net.Conn, error) {
	dialer, err := inheritedDialer()
	if err != nil {
		return nil, err
	}
	return dialer.Dial(ctx, route)
}

var inheritedDialer = sync.OnceValues(func() (*Dialer, error) {
	if _, supervised := argument(AgentArg); !supervised {
		return nil, errors.New("only an agent that the supervisor started can ask it for a connection")
	}
	conn, err := inherited(DialsFD)
	return &Dialer{Supervisor: conn}, err
})

// Dialer asks for connections over one socket.
type Dialer struct {
	Supervisor *net.UnixConn
	asking     sync.Mutex
}

// Dial asks for one connection, and waits until it is made.
func (d *Dialer) Dial(ctx context.Context, route Route) (net.Conn, error) {
	conn, err := d.ask(route)
	if err != nil {
		return nil, fmt.Errorf("ask the supervisor for a connection: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	var status [1]byte
	_, err = io.ReadFull(conn, status[:])
	switch {
	case !stop():
		return nil, ctx.Err()
	case err != nil:
		status[0] = byte(DialFailed)
	case DialStatus(status[0]) == Connected:
		return conn, nil
	}
	conn.Close()
	return nil, DialStatus(status[0])
}

func (d *Dialer) ask(route Route) (*net.UnixConn, error) {
	d.asking.Lock()
	defer d.asking.Unlock()
	if _, err := d.Supervisor.Write([]byte{byte(route)}); err != nil {
		return nil, err
	}
	control := make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, err := d.Supervisor.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no socket came back; too many files may be open")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return inherited(fds[0])
}
