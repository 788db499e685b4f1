package pinned

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// How long a connection may have been idle and still be used. A server or a NAT can
// drop one unannounced. A read is then simply made again, but a change would have an
// unknown outcome, so it takes only a connection that has just answered.
const (
	maxIdleForRead   = 90 * time.Second
	maxIdleForChange = time.Second
)

// pool keeps an endpoint's connections. The one in [http.Transport] will not do: on
// a reused connection it resends a POST that has an Idempotency-Key, which many
// servers ignore.
type pool struct {
	open  func(context.Context) (*http.ClientConn, error)
	mu    sync.Mutex
	lines []*line
}

// line is one connection. With HTTP/2 it has several users at a time.
type line struct {
	conn     *http.ClientConn
	users    int
	answered time.Time
	expiry   *time.Timer
}

func (p *pool) init(pin pin, connect Dialer) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return connect(ctx) }
	transport := &http.Transport{
		DialContext:            dial,
		DialTLSContext:         dial,
		ForceAttemptHTTP2:      true,
		MaxResponseHeaderBytes: maxHeader,
	}
	p.open = func(ctx context.Context) (*http.ClientConn, error) {
		return transport.NewClientConn(ctx, pin.url.Scheme, pin.address())
	}
}

// take returns a connection that answered less than maxIdle ago, or else a new one.
func (p *pool) take(ctx context.Context, maxIdle time.Duration) (l *line, reused bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	if l := p.reserve(maxIdle); l != nil {
		return l, true, nil
	}
	conn, err := p.open(ctx)
	if err != nil {
		return nil, false, err
	}
	l = &line{conn: conn, users: 1}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lines = append(p.lines, l)
	return l, false, nil
}

func (p *pool) reserve(maxIdle time.Duration) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range slices.Backward(p.lines) {
		if time.Since(l.answered) < maxIdle && l.conn.Reserve() == nil {
			l.users++
			return l
		}
	}
	return nil
}

// give hands a connection back. Unless it is healthy, it takes no more requests.
func (p *pool) give(l *line, healthy bool) {
	p.mu.Lock()
	l.users--
	l.answered = time.Now()
	if l.expiry != nil {
		l.expiry.Stop()
	}
	keep := healthy && l.conn.Err() == nil && slices.Contains(p.lines, l)
	if keep {
		l.expiry = time.AfterFunc(maxIdleForRead, func() { p.retire(l) })
	}
	p.mu.Unlock()
	if !keep {
		p.retire(l)
	}
}

// retire takes l out of the pool. Its last user closes it.
func (p *pool) retire(l *line) {
	p.mu.Lock()
	p.lines = slices.DeleteFunc(p.lines, func(other *line) bool { return other == l })
	unused := l.users == 0
	p.mu.Unlock()
	if unused {
		_ = l.conn.Close()
	}
}
