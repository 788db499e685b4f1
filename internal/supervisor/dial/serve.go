package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// The limits for each route of each agent.
const (
	MaxConnections = 64  // open at once; one more is refused
	PerSecond      = 100 // new connections; faster ones wait
)

// Routes is where an agent's routes lead. A nil one leads nowhere.
type Routes struct{ Pin, Model, Bus, PinRoots, ModelRoots Func }

type route struct {
	dial  Func
	slots chan struct{}
	pace  *rate.Limiter
}

func newRoute(dial Func) route {
	return route{dial, make(chan struct{}, MaxConnections), rate.NewLimiter(PerSecond, PerSecond)}
}

// Serve answers one agent's requests until ctx or requests ends, and then closes
// requests and every connection that it made.
func Serve(ctx context.Context, requests *net.UnixConn, to Routes) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { requests.Close() })
	// A small buffer bounds the sockets that an agent can ask for and never collect.
	_ = requests.SetWriteBuffer(1)
	routes := map[wire.Route]route{
		wire.RoutePin: newRoute(to.Pin), wire.RouteModel: newRoute(to.Model), wire.RouteBus: newRoute(to.Bus),
		wire.RoutePinRoots: newRoute(to.PinRoots), wire.RouteModelRoots: newRoute(to.ModelRoots),
	}
	all := rate.NewLimiter(rate.Limit(len(routes)*PerSecond), len(routes)*PerSecond) // refused requests count too
	var request [1]byte
	for all.Wait(ctx) == nil {
		if _, err := io.ReadFull(requests, request[:]); err != nil {
			return
		}
		if agent := handOver(requests); agent != nil {
			routes[wire.Route(request[0])].open(ctx, agent)
		}
	}
}

// handOver sends the agent one end of a new socket pair, and returns the other.
// When there are no descriptors to spare, the reply comes without one.
func handOver(requests *net.UnixConn) *net.UnixConn {
	ours, theirs, err := Pair()
	if err != nil {
		_, _ = requests.Write([]byte{0})
		return nil
	}
	defer theirs.Close()
	if _, _, err := requests.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil); err != nil {
		ours.Close()
		_, _ = requests.Write([]byte{0})
		return nil
	}
	return ours
}

func (r route) open(ctx context.Context, agent net.Conn) {
	if r.dial == nil {
		refuse(agent, wire.DialNoRoute)
		return
	}
	select {
	case r.slots <- struct{}{}:
		go func() {
			defer func() { <-r.slots }()
			r.connect(ctx, agent)
		}()
	default:
		refuse(agent, wire.DialTooMany)
	}
}

func (r route) connect(ctx context.Context, agent net.Conn) {
	defer agent.Close()
	if r.pace.Wait(ctx) != nil {
		return
	}
	remote, err := r.dial(ctx)
	if err != nil {
		refuse(agent, statusOf(err))
		return
	}
	defer remote.Close()
	if _, err := agent.Write([]byte{byte(wire.Connected)}); err == nil {
		relay(ctx, agent, remote)
	}
}

func refuse(agent net.Conn, status wire.DialStatus) {
	_, _ = agent.Write([]byte{byte(status)})
	agent.Close()
}

func statusOf(err error) wire.DialStatus {
	if status, ok := errors.AsType[wire.DialStatus](err); ok {
		return status
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return wire.DialUnresolved
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return wire.DialRefused
	case os.IsTimeout(err):
		return wire.DialTimedOut
	}
	return wire.DialFailed
}

// Pair makes a connected pair of unix sockets: one to use, and one to hand to another process.
func Pair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "agent"), os.NewFile(uintptr(fds[1]), "supervisor")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}
