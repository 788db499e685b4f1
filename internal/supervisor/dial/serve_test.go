package dial

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(ctx context.Context, t testing.TB, routes Routes) *wire.Dialer {
	t.Helper()
	ours, theirs, err := Pair()
	must(t, err)
	defer theirs.Close()
	conn, err := net.FileConn(theirs)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	go Serve(ctx, ours, routes)
	return &wire.Dialer{Supervisor: conn.(*net.UnixConn)}
}

func listen(t testing.TB, handle func(net.Conn)) Func {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return Pin(listener.Addr().String())
}

func echo(conn net.Conn) { _ = copyBytes(conn, conn) }

func TestRelayPassesOnAHalfClose(t *testing.T) {
	pin := listen(t, func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	conn, err := serve(t.Context(), t, Routes{Pin: pin}).Dial(t.Context(), wire.RoutePin)
	must(t, err)
	defer conn.Close()
	sent := make([]byte, 3<<20)
	rand.Read(sent)
	_, err = conn.Write(sent)
	must(t, errors.Join(err, conn.(*net.UnixConn).CloseWrite()))
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestOnlyGivenRoutesLeadAnywhere(t *testing.T) {
	agent := serve(t.Context(), t, Routes{Pin: listen(t, echo)})
	for _, route := range []wire.Route{0, wire.RouteModel, wire.RouteBus, 200} {
		if _, err := agent.Dial(t.Context(), route); !errors.Is(err, wire.DialNoRoute) {
			t.Errorf("route %d: %v", route, err)
		}
	}
}

func TestConnectionsAreBoundedForEachRoute(t *testing.T) {
	agent := serve(t.Context(), t, Routes{Pin: listen(t, echo), Bus: listen(t, echo)})
	var last net.Conn
	for range MaxConnections {
		conn, err := agent.Dial(t.Context(), wire.RoutePin)
		must(t, err)
		defer conn.Close()
		last = conn
	}
	if _, err := agent.Dial(t.Context(), wire.RoutePin); !errors.Is(err, wire.DialTooMany) {
		t.Fatalf("one too many: %v", err)
	}
	_, err := agent.Dial(t.Context(), wire.RouteBus)
	must(t, err)
	last.Close()
	ctx, cancel := context.WithTimeout(t.Context(), Linger/2)
	defer cancel()
	for err = wire.DialTooMany; errors.Is(err, wire.DialTooMany); {
		_, err = agent.Dial(ctx, wire.RoutePin)
	}
	must(t, err)
}

func TestDiallingIsPaced(t *testing.T) {
	const extra = 20
	agent := serve(t.Context(), t, Routes{Pin: func(context.Context) (net.Conn, error) { return nil, io.EOF }})
	began := time.Now()
	for range PerSecond + extra {
		_, _ = agent.Dial(t.Context(), wire.RoutePin)
	}
	if took := time.Since(began); took < (extra-1)*time.Second/PerSecond {
		t.Errorf("%d dials took only %v", PerSecond+extra, took)
	}
}

func TestSlowDialCanBeCancelledAndHoldsUpNoOther(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	agent := serve(t.Context(), t, Routes{Bus: listen(t, echo), Pin: func(ctx context.Context) (net.Conn, error) {
		cancel()
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	if _, err := agent.Dial(ctx, wire.RoutePin); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_, err := agent.Dial(t.Context(), wire.RouteBus)
	must(t, err)
}

func TestConnectionsEndWithTheAgent(t *testing.T) {
	ended := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := serve(ctx, t, Routes{Pin: listen(t, func(conn net.Conn) { echo(conn); close(ended) })}).Dial(ctx, wire.RoutePin)
	must(t, err)
	defer conn.Close()
	cancel()
	select {
	case <-ended:
	case <-time.After(Linger / 2):
		t.Error("the server's connection stayed open")
	}
}

// BenchmarkRelay compares a round trip through the relay with a direct one.
func BenchmarkRelay(b *testing.B) {
	pin := listen(b, echo)
	direct, err := pin(b.Context())
	must(b, err)
	relayed, err := serve(b.Context(), b, Routes{Pin: pin}).Dial(b.Context(), wire.RoutePin)
	must(b, err)
	message := make([]byte, 1000)
	var took [2]time.Duration
	for b.Loop() {
		for i, conn := range []net.Conn{direct, relayed} {
			began := time.Now()
			_, _ = conn.Write(message)
			_, err := io.ReadFull(conn, message)
			must(b, err)
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "x-direct")
}
