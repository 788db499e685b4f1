package dial

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// resolveTo answers every name with addr, from memory.
func resolveTo(addr netip.Addr) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerQuery(server, addr)
		return client, nil
	}}
}

func answerQuery(conn net.Conn, addr netip.Addr) {
	defer conn.Close()
	var size uint16
	_ = binary.Read(conn, binary.BigEndian, &size)
	query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
	var message dnsmessage.Message
	if message.Unpack(query) != nil {
		return
	}
	message.Response, message.RecursionAvailable = true, true
	question := message.Questions[0]
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
	if question.Type == dnsmessage.TypeA && addr.Is4() {
		message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}}}
	} else if question.Type == dnsmessage.TypeAAAA && addr.Is6() {
		message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}}}
	}
	reply, _ := message.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

// The hook stops every address that passes, so nothing is dialled even if the check is broken.
func TestAddressIsCheckedAfterResolving(t *testing.T) {
	passed := errors.New("passed")
	for _, c := range []struct {
		target  target
		address string
		want    error
	}{
		{target{address: "pin.test:443"}, "169.254.7.7", wire.DialForbidden},
		{target{address: "pin.test:443"}, "::ffff:169.254.7.7", wire.DialForbidden},
		{target{address: "pin.test:443"}, "224.0.0.250", wire.DialForbidden},
		{target{address: "pin.test:443"}, "192.0.2.1", passed},
		{modelTarget("gpu.test:80"), "169.254.7.7", wire.DialForbidden},
		{modelTarget("gpu.test:80"), "192.0.2.1", passed},
		{modelTarget("llm.LocalHost:80"), "192.0.2.1", wire.DialForbidden},
		{modelTarget("llm.localhost:80"), "127.0.0.1", passed},
	} {
		c.target.resolver = resolveTo(netip.MustParseAddr(c.address))
		c.target.vetted = func(netip.Addr) error { return passed }
		if _, err := c.target.dial(t.Context()); !errors.Is(err, c.want) {
			t.Errorf("%s at %s: got %v, want %v", c.target.address, c.address, err, c.want)
		}
	}
}

// These open no socket, so they also hold on a machine without IPv6.
func TestVet(t *testing.T) {
	for address, allowed := range map[string]bool{"[fe80::7%eth0]:80": false, "[2001:db8::1]:80": true, "[::1]:80": true, ":80": false} {
		if err := (target{}).vet("tcp", address, nil); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	for addr := range metadata {
		if err := (target{}).vet("tcp", netip.AddrPortFrom(addr, 80).String(), nil); err == nil {
			t.Errorf("%s passed", addr)
		}
	}
	if err := modelTarget("localhost:80").vet("tcp", "192.0.2.1:80", nil); err == nil {
		t.Error("localhost passed at another address than loopback")
	}
}

func TestFailuresAreToldApart(t *testing.T) {
	for want, err := range map[wire.DialStatus]error{
		wire.DialRefused:    &net.OpError{Err: syscall.ECONNREFUSED},
		wire.DialUnresolved: &net.OpError{Err: &net.DNSError{}},
		wire.DialTimedOut:   &net.OpError{Err: context.DeadlineExceeded},
		wire.DialForbidden:  &net.OpError{Err: wire.DialForbidden},
		wire.DialFailed:     io.EOF,
	} {
		agent := serve(t.Context(), t, Routes{Model: func(context.Context) (net.Conn, error) { return nil, err }})
		if _, got := agent.Dial(t.Context(), wire.RouteModel); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
