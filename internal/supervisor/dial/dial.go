// Package dial makes an agent's connections for it.
//
// An agent names a route and never an address. It gets one end of a socket pair, not
// the network socket, which could be pointed elsewhere after a reset. The bytes are
// relayed and never interpreted, so the pin holds for host and port only: whatever
// that host serves or forwards to is within the agent's reach.
package dial

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Timeout bounds resolving a name and connecting to it.
const Timeout = 30 * time.Second

// Func connects to one fixed place.
type Func func(context.Context) (net.Conn, error)

// Pin returns the dialler for a pin's host and port.
func Pin(hostPort string) Func { return target{address: hostPort}.dial }

// Model returns the dialler for a model's host and port. "localhost" is trusted
// only as a name for loopback, so it must resolve there.
func Model(hostPort string) Func { return modelTarget(hostPort).dial }

// Roots returns a route that only gives these certificates, or nil if there are none.
func Roots(pem []byte) Func {
	if len(pem) == 0 {
		return nil
	}
	return func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_, _ = far.Write(pem) // it fails only if the agent has gone
		}()
		return near, nil
	}
}

func modelTarget(hostPort string) target {
	host, _, _ := net.SplitHostPort(hostPort)
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return target{address: hostPort, loopback: host == "localhost" || strings.HasSuffix(host, ".localhost")}
}

type target struct {
	address  string
	loopback bool
	resolver *net.Resolver // nil for the system's
	// vetted, if set, has the last word on an address that passed, before any packet is sent.
	vetted func(netip.Addr) error
}

// dial checks each address after resolving and just before connecting, so a name
// cannot give one answer to the check and another to the connection.
func (t target) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: Timeout, Resolver: t.resolver, Control: t.vet}
	return dialer.DialContext(ctx, "tcp", t.address)
}

// metadata holds the cloud metadata services that lie outside the link-local ranges.
var metadata = map[netip.Addr]bool{
	netip.MustParseAddr("fd00:ec2::254"):   true,
	netip.MustParseAddr("100.100.100.200"): true,
}

func (t target) vet(_, address string, _ syscall.RawConn) error {
	addrPort, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%w: it is unspecified", wire.DialForbidden)
	}
	switch addr := addrPort.Addr().Unmap().WithZone(""); {
	case addr.IsLinkLocalUnicast(), addr.IsMulticast(), metadata[addr]:
		return fmt.Errorf("%w: it is link-local, multicast or a metadata service", wire.DialForbidden)
	case t.loopback && !addr.IsLoopback():
		return fmt.Errorf("%w: localhost must be loopback", wire.DialForbidden)
	case t.vetted != nil:
		return t.vetted(addr)
	}
	return nil
}
