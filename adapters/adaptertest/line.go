package adaptertest

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/pinned"
)

// line relays bytes between an adapter and its service, and can go wrong.
type line struct {
	ctx   context.Context
	dial  pinned.Dialer
	fault atomic.Pointer[fault]
}

type fault struct {
	down bool // no connection can be made
	// tamper gives what the adapter gets in place of the service's bytes, and whether
	// the connection then ends.
	tamper func(data []byte) (instead []byte, hangUp bool)
}

// set replaces the line's fault. With nil it is sound.
func (l *line) set(f *fault) { l.fault.Store(f) }

func (l *line) connect(ctx context.Context) (net.Conn, error) {
	if f := l.fault.Load(); f != nil && f.down {
		return nil, errors.New("the service is down")
	}
	service, err := l.dial(ctx)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	hangUp := func() { _, _ = far.Close(), service.Close() }
	context.AfterFunc(l.ctx, hangUp)
	go func() {
		defer hangUp()
		_, _ = io.Copy(service, far)
	}()
	go func() {
		defer hangUp()
		_, _ = io.Copy(tampering{l, far}, service)
	}()
	return near, nil
}

// tampering passes on the service's bytes, as the line's fault allows.
type tampering struct {
	line    *line
	adapter io.Writer
}

func (t tampering) Write(data []byte) (int, error) {
	instead, hangUp := data, false
	if f := t.line.fault.Load(); f != nil && f.tamper != nil {
		instead, hangUp = f.tamper(data)
	}
	if len(instead) > 0 {
		if _, err := t.adapter.Write(instead); err != nil {
			return 0, err
		}
	}
	if hangUp {
		return 0, net.ErrClosed
	}
	return len(data), nil
}
