package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/bulkhead/bulkhead/internal/subjects"
	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

const (
	// callTimeout bounds one exchange with the cluster.
	callTimeout = 10 * time.Second
	// A connection that misses two pings is given up.
	pingPeriod = 5 * time.Second
)

// Fault is why messages are not crossing, with the remedy. The words are this
// package's own, since the cluster's are outside text.
type Fault string

func (f Fault) Error() string { return string(f) }

// The faults.
const (
	Unreachable Fault = "no server of the cluster can be reached; check the network, and `servers` under [cluster]"
	Untrusted   Fault = "the server offers no TLS, or its certificate is not trusted for that name; check its `tls` block, and `ca` under [cluster]"
	Refused     Fault = "the cluster does not know this host's key; give every server the output of `supervisor cluster accounts`, and reload them"
	Cramped     Fault = "the cluster takes only small messages; set `max_payload: 2MB` on every server"
	Unready     Fault = "the cluster is not storing messages; it needs JetStream and free space, on three servers at first and two from then on"
	Twice       Fault = "another supervisor is running as this host; stop one of them, or if the other has died, wait half a minute"
	Local       Fault = "this host's own bus is failing; check the free disk space"
)

// connect makes one connection, which never reconnects, to one of the listed servers.
func connect(ctx context.Context, c *fleet.Cluster, host string, key nkeys.KeyPair, closed func()) (jetstream.JetStream, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.Roots)
	conn, err := nats.Connect(strings.Join(c.Servers, ","),
		nats.Name("bulkhead "+host),
		nats.Secure(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}),
		nats.Nkey(c.Keys[host], key.Sign),
		nats.SetCustomDialer(dialer(func(address string) (net.Conn, error) { return dialWithin(ctx, address) })),
		nats.SkipHostLookup(), nats.IgnoreDiscoveredServers(), nats.NoReconnect(),
		nats.Timeout(callTimeout), nats.FlusherTimeout(callTimeout),
		nats.PingInterval(pingPeriod), nats.MaxPingsOutstanding(2),
		nats.ClosedHandler(func(*nats.Conn) { closed() }),
		// The default handler writes to stderr. What it reports also fails a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badCertificate, errors.Is(err, nats.ErrSecureConnWanted):
		return nil, fmt.Errorf("%w: %w", Untrusted, err)
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrNkeysNotSupported):
		return nil, fmt.Errorf("%w: %w", Refused, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", Unreachable, err)
	case conn.MaxPayload() < subjects.MaxPayload:
		conn.Close()
		return nil, Cramped
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
}

// dialWithin returns a connection that is closed when ctx ends, even in its handshake.
func dialWithin(ctx context.Context, address string) (net.Conn, error) {
	brief, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := dial.Pin(address)(brief)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

type dialer func(address string) (net.Conn, error)

func (d dialer) Dial(_, address string) (net.Conn, error) { return d(address) }

// Try joins the cluster as this host, and changes nothing there. It returns the
// fault, if there is one, and its detail, which is outside text.
func Try(ctx context.Context, f *fleet.Fleet, key nkeys.KeyPair) (Fault, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	streams, err := connect(ctx, f.Cluster, f.Host, key, cancel)
	if err == nil {
		defer streams.Conn().Close()
		_, err = streams.AccountInfo(ctx)
	}
	return faultOf(err), err
}

func faultOf(err error) Fault {
	if fault, named := errors.AsType[Fault](err); named || err == nil {
		return fault
	}
	return Unready
}
