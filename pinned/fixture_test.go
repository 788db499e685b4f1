package pinned

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// token has characters that every encoding changes.
const token = `12345:AA/b+c="d"&e>é?~`

// relay dials as the supervisor does: the caller gets one end of a socketpair.
type relay struct {
	address string
	dials   atomic.Int32
}

func (r *relay) dial(ctx context.Context) (net.Conn, error) {
	r.dials.Add(1)
	remote, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return nil, err
	}
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "pair")
		ends[i], err = net.FileConn(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go forward(remote, ends[0])
	go forward(ends[0], remote)
	return ends[1], nil
}

// site is a server, and an endpoint pinned to its /api.
type site struct {
	*Endpoint
	server *httptest.Server
	relay  *relay
}

var protocols = []string{"plain", "tls", "h2"}

// overEach runs a test over plain HTTP/1.1, HTTP/1.1 with TLS, and HTTP/2.
func overEach(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) { test(t, protocol) })
	}
}

func serve(t testing.TB, protocol string, config Config, handler http.HandlerFunc) site {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = protocol == "h2"
	if protocol == "plain" {
		server.Start()
	} else if server.StartTLS(); config.Roots == nil {
		config.Roots = rootsOf(server)
	}
	t.Cleanup(server.Close)
	r := &relay{address: server.Listener.Addr().String()}
	if config.URL == "" {
		config.URL = server.URL + "/api"
	}
	config.Dial = r.dial
	return site{endpointOf(t, config), server, r}
}

func rootsOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func endpointOf(t testing.TB, config Config) *Endpoint {
	t.Helper()
	if config.Dial == nil {
		config.Dial = func(context.Context) (net.Conn, error) { return nil, errors.New("no route") }
	}
	endpoint, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func (s site) must(t testing.TB, request Request) *Response {
	t.Helper()
	response, err := s.Do(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func wantFault(t *testing.T, err error, fault Fault) *Error {
	t.Helper()
	failed, ok := errors.AsType[*Error](err)
	if !ok || failed.Fault != fault {
		t.Fatalf("got %v, want the fault %q", err, fault)
	}
	return failed
}

// wantNoToken looks for the token's first part, which no encoding but base64 changes.
func wantNoToken[T any](t *testing.T, value T) {
	t.Helper()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		if text := fmt.Sprintf(verb, value); strings.Contains(text, "12345:") || strings.Contains(text, "12345%3") {
			t.Errorf("%s shows the secret: %s", verb, text)
		}
	}
}
