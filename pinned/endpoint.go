// Package pinned is one endpoint with its secret.
//
// An [Endpoint] speaks to one scheme, host and port, below one path, over
// connections that come from outside. It follows no redirect, uses no proxy, and
// limits the size and time of every exchange. Only this package can read a
// [Secret]: it puts the value in a request, and masks it in all that comes back.
//
// Masking finds the usual encodings of a secret. It is no defence against a server
// that sets out to disguise one, or against a hostile binary, which has its own
// environment.
package pinned

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// The limits that apply where a [Config] sets none.
const (
	defaultTimeout     = 30 * time.Second
	defaultMaxRequest  = 1 << 20
	defaultMaxResponse = 8 << 20
)

// connectTimeout covers dialling and the TLS handshake, however long a request may take.
const connectTimeout = 30 * time.Second

// Dialer opens a connection to the endpoint. It takes no address, so nothing that
// holds one can choose where it leads.
type Dialer func(ctx context.Context) (net.Conn, error)

// Config describes an endpoint.
type Config struct {
	URL    string // see [Address]
	Secret Secret
	Dial   Dialer
	// Roots holds the PEM certificates of the only authorities to trust. If it is
	// empty, the system's are trusted.
	Roots []byte
	// FetchRoots, if set, gives Roots when a connection first needs them.
	FetchRoots func(context.Context) ([]byte, error)
	// Timeout covers one request, from dialling to the last byte. Zero means 30 seconds.
	Timeout time.Duration
	// MaxRequest and MaxResponse limit a body, in bytes after decompression. Zero
	// means 1 MiB and 8 MiB.
	MaxRequest, MaxResponse int64
}

// Endpoint is one scheme, host and port. It is safe for concurrent use.
type Endpoint struct {
	pin                     pin
	secret                  Secret
	dial                    Dialer
	roots                   authorities
	timeout                 time.Duration
	maxRequest, maxResponse int64
	pool                    pool
}

// New checks config and returns its endpoint. It makes no connection.
func New(config Config) (*Endpoint, error) {
	pin, err := parsePin(config.URL)
	if err != nil {
		return nil, err
	}
	if config.Dial == nil {
		return nil, errors.New("an endpoint needs a dialer")
	}
	if config.Timeout < 0 || config.MaxRequest < 0 || config.MaxResponse < 0 {
		return nil, errors.New("an endpoint's limits cannot be negative")
	}
	e := &Endpoint{
		pin:         pin,
		secret:      config.Secret,
		dial:        config.Dial,
		roots:       authorities{pem: config.Roots, fetch: config.FetchRoots},
		timeout:     cmp.Or(config.Timeout, defaultTimeout),
		maxRequest:  cmp.Or(config.MaxRequest, defaultMaxRequest),
		maxResponse: cmp.Or(config.MaxResponse, defaultMaxResponse),
	}
	e.pool.init(pin, func(ctx context.Context) (net.Conn, error) { return e.connect(ctx, "h2", "http/1.1") })
	return e, nil
}

// URL returns the pin, which holds no secret.
func (e *Endpoint) URL() string { return e.pin.url.String() }

// HasSecret reports whether the endpoint was given a secret.
func (e *Endpoint) HasSecret() bool { return e.secret.reveal != nil }

// connect dials, and starts TLS if the scheme says so. Its error is an *Error.
func (e *Endpoint) connect(ctx context.Context, protocols ...string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := e.dial(ctx)
	if err != nil {
		return nil, &Error{Fault: Unreachable, Err: err}
	}
	if !e.pin.tls {
		return conn, nil
	}
	return e.secure(ctx, conn, protocols)
}

// secure starts TLS on conn, and closes it if that fails.
func (e *Endpoint) secure(ctx context.Context, conn net.Conn, protocols []string) (net.Conn, error) {
	roots, err := e.roots.get(ctx)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	secured := tls.Client(conn, &tls.Config{
		ServerName: e.pin.url.Hostname(),
		RootCAs:    roots,
		NextProtos: protocols,
		MinVersion: tls.VersionTLS12,
	})
	err = secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	_ = conn.Close()
	if _, rejected := errors.AsType[*tls.CertificateVerificationError](err); rejected {
		return nil, e.fail(BadTLS, err)
	}
	return nil, e.fail(Unreachable, err)
}

// fail reports an error that may quote the request or the server. Only its masked
// text is kept, so nothing can be reached by unwrapping it.
func (e *Endpoint) fail(fault Fault, cause error) *Error {
	for _, harmless := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(cause, harmless) {
			return &Error{Fault: fault, Err: harmless}
		}
	}
	return &Error{Fault: fault, Err: errors.New(Mask(cause.Error(), e.secret))}
}
