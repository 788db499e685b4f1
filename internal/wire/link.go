package wire

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// The framing of yamux, which go-plugin puts on the connection.
const (
	muxHeaderSize = 12
	muxWindow     = 256 << 10

	muxData, muxWindowUpdate, muxPing = 0, 1, 2
	muxSYN, muxACK                    = 1, 2

	// muxCalls is the fifth stream that the supervisor opens, after control, stdout,
	// stderr and the dispensed one.
	muxCalls = 9
)

const (
	// maxHandshake bounds all that an agent ever sends outside the stream of calls.
	maxHandshake = 2 << 10
	// writeTimeout is how long a peer may leave a full socket unread.
	writeTimeout = 8 * time.Second
)

type muxHeader [muxHeaderSize]byte

func (h *muxHeader) kind() byte     { return h[1] }
func (h *muxHeader) flags() uint16  { return binary.BigEndian.Uint16(h[2:]) }
func (h *muxHeader) stream() uint32 { return binary.BigEndian.Uint32(h[4:]) }
func (h *muxHeader) length() int64  { return int64(binary.BigEndian.Uint32(h[8:])) }

// link stands between go-plugin and the socket. go-plugin trusts its peer: it
// accepts any number of streams, decodes messages of any size and reports faults on
// stderr. A guarded link passes only whole, expected frames, and ends at any other.
// Every link answers its own side's keep-alives, so an idle peer is never woken.
type link struct {
	conn    net.Conn
	guarded bool
	in      *io.PipeReader
	feed    *io.PipeWriter
	closing sync.Once

	opened    atomic.Uint32 // the highest stream that this side has opened
	window    atomic.Int64  // what the peer may still send on the stream of calls
	violated  atomic.Bool
	handshake int64 // bytes received on the other streams
	bodyNext  bool  // the next Write is a frame's body
}

func newLink(conn net.Conn, guarded bool) *link {
	l := &link{conn: conn, guarded: guarded}
	l.in, l.feed = io.Pipe()
	l.window.Store(muxWindow)
	go l.receive()
	return l
}

func (l *link) receive() {
	defer l.Close()
	var header muxHeader
	for {
		if _, err := io.ReadFull(l.conn, header[:]); err != nil {
			return
		}
		if l.guarded && !l.admit(&header) {
			l.violated.Store(true)
			return
		}
		frame := header[:]
		if header.kind() == muxData {
			frame = append(frame, make([]byte, header.length())...)
		}
		if _, err := io.ReadFull(l.conn, frame[muxHeaderSize:]); err != nil {
			return
		}
		if _, err := l.feed.Write(frame); err != nil {
			return
		}
	}
}

func (l *link) admit(h *muxHeader) bool {
	switch {
	case h[0] != 0, h.flags()&^muxACK != 0, h.stream()%2 == 0, h.stream() > l.opened.Load():
		return false
	case h.kind() != muxData:
		return h.kind() == muxWindowUpdate
	case h.stream() == muxCalls:
		return l.window.Add(-h.length()) >= 0
	}
	l.handshake += h.length()
	return l.handshake <= maxHandshake
}

func (l *link) Read(p []byte) (int, error) { return l.in.Read(p) }

// Write takes a header or a body, as yamux writes them. A failure ends the link,
// which yamux then learns from Read.
func (l *link) Write(p []byte) (int, error) {
	if l.bodyNext || len(p) != muxHeaderSize {
		l.bodyNext = false
	} else if header := muxHeader(p); header.kind() == muxPing {
		header[3] = muxACK
		go func() { _, _ = l.feed.Write(header[:]) }()
		return len(p), nil
	} else {
		l.note(&header)
	}
	_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := l.conn.Write(p); err != nil {
		l.Close()
	}
	return len(p), nil
}

func (l *link) note(sent *muxHeader) {
	l.bodyNext = sent.kind() == muxData && sent.length() > 0
	if sent.flags()&muxSYN != 0 {
		l.opened.Store(sent.stream())
	}
	if sent.kind() == muxWindowUpdate && sent.stream() == muxCalls {
		l.window.Add(sent.length())
	}
}

func (l *link) Close() error {
	l.closing.Do(func() {
		l.conn.Close()
		l.feed.Close()
	})
	return nil
}
