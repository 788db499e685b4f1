package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// Linger is how long a connection that one side has finished writing to stays open.
const Linger = time.Minute

// A buffer grows while reads fill it, so an idle connection costs little.
const minBuffer, maxBuffer = 2 << 10, 64 << 10

// relay copies both ways until both are done, and passes on each side's half-close.
func relay(ctx context.Context, agent, remote net.Conn) {
	abort := func() {
		agent.Close()
		remote.Close()
	}
	defer context.AfterFunc(ctx, abort)()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		pump(agent, remote)
	}()
	pump(remote, agent)
	<-answered
}

// pump leaves the other direction running when it ends: a server may stop reading a
// request and still have an answer on its way.
func pump(to, from net.Conn) {
	err := copyBytes(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	switch {
	case errors.Is(err, errUnwritable):
		if reader, ok := from.(interface{ CloseRead() error }); ok {
			_ = reader.CloseRead()
		}
	case canHalfClose:
		_ = half.CloseWrite()
	default:
		to.Close()
	}
	deadline := time.Now().Add(Linger)
	_ = to.SetReadDeadline(deadline)
	_ = from.SetWriteDeadline(deadline)
}

var errUnwritable = errors.New("the other side takes no more")

// copyBytes is io.Copy without splice, which would hold a pipe for each idle direction.
func copyBytes(to io.Writer, from io.Reader) error {
	buffer := make([]byte, minBuffer)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return errUnwritable
			}
		}
		if err != nil {
			return err
		}
		if n == len(buffer) && n < maxBuffer {
			buffer = make([]byte, 2*n)
		}
	}
}
