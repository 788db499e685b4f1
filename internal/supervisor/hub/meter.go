package hub

import (
	"bytes"
	"context"
	"net"
	"time"

	"golang.org/x/time/rate"
)

const (
	// MaxTraffic is the most bytes that one agent may send to the bus in a second.
	MaxTraffic = 16 << 20
	// Messages are counted as lines of the protocol, which needs no parsing. A
	// publication has this many, and an acknowledgement has two.
	linesPerMessage = 5
	meterChunk      = 64 << 10
)

// allowance is what an agent may still send. It can save up one second's worth.
type allowance struct{ bytes, lines *rate.Limiter }

func newAllowance(messagesPerSecond int) allowance {
	lines := messagesPerSecond * linesPerMessage
	return allowance{rate.NewLimiter(MaxTraffic, MaxTraffic), rate.NewLimiter(rate.Limit(lines), lines)}
}

func (a allowance) set(messagesPerSecond int) {
	a.lines.SetLimit(rate.Limit(messagesPerSecond * linesPerMessage))
	a.lines.SetBurst(messagesPerSecond * linesPerMessage)
}

// take waits until some of p may be sent, and returns that part. No wait is longer
// than a fraction of a second, so none needs cancelling.
func (a allowance) take(p []byte) ([]byte, error) {
	p = p[:min(len(p), meterChunk)]
	if !a.lines.AllowN(time.Now(), bytes.Count(p, []byte("\n"))) {
		if end := bytes.IndexByte(p, '\n'); end >= 0 {
			p = p[:end+1]
		}
		if err := a.lines.Wait(context.Background()); err != nil {
			return nil, err
		}
	}
	return p, a.bytes.WaitN(context.Background(), len(p))
}

// metered slows a writer that passes its allowance. Nothing is dropped.
type metered struct {
	net.Conn
	allowance allowance
}

func (m metered) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		part, err := m.allowance.take(p[written:])
		if err != nil {
			return written, err
		}
		n, err := m.Conn.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
