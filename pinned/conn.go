package pinned

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	maxLine = 16 << 10
	// saslChunk is the most base64 that one IRC AUTHENTICATE line carries.
	saslChunk = 400
)

// Conn is a connection to an IRC or SMTP server. What is read has the secret masked.
// One goroutine may read while others write, set deadlines or close it.
type Conn struct {
	endpoint *Endpoint
	conn     net.Conn
	reader   *bufio.Reader
	secured  bool
	partial  []byte // the start of a line, which is masked once it is whole
	ready    string // masked, and not yet read
}

// Conn connects to an irc, ircs, smtp or smtps pin, with TLS if the scheme says so.
// The context covers only the connecting. Every error is an [*Error].
func (e *Endpoint) Conn(ctx context.Context) (*Conn, error) {
	if e.pin.protocol == web {
		return nil, &Error{Fault: Refused, Err: errors.New("the pin is not an irc, ircs, smtp or smtps URL")}
	}
	conn, err := e.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Conn{endpoint: e, conn: conn, reader: bufio.NewReader(conn), secured: e.pin.tls}, nil
}

// Read returns whole lines only, of at most 16 KiB. It can be called again after a
// deadline has passed, and nothing is lost.
func (c *Conn) Read(p []byte) (int, error) {
	for c.ready == "" {
		if len(c.partial) > maxLine {
			return 0, &Error{Fault: TooLarge, Err: fmt.Errorf("a line passes the limit of %d bytes", maxLine)}
		}
		more, err := c.reader.ReadSlice('\n')
		c.partial = append(c.partial, more...)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, err
		}
		if err == nil && len(c.partial) <= maxLine {
			c.ready = Mask(string(c.partial), c.endpoint.secret)
			clear(c.partial)
			c.partial = c.partial[:0]
		}
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

// Write sends p as it is. Its error is an [*Error].
func (c *Conn) Write(p []byte) (int, error) {
	if int64(len(p)) > c.endpoint.maxRequest {
		return 0, &Error{Fault: Refused, Err: fmt.Errorf("the message passes the limit of %d bytes", c.endpoint.maxRequest)}
	}
	n, err := c.conn.Write(p)
	if err != nil {
		return n, &Error{Fault: Lost, Err: err}
	}
	return n, nil
}

// Close closes the connection, and ends any Read or Write.
func (c *Conn) Close() error { return c.conn.Close() }

// SetReadDeadline is as in [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error { return c.conn.SetReadDeadline(t) }

// SetWriteDeadline is as in [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.conn.SetWriteDeadline(t) }

// TLS reports whether the connection is encrypted.
func (c *Conn) TLS() bool { return c.secured }

// StartTLS encrypts the connection, once the server has agreed to STARTTLS. Nothing
// else may use c meanwhile. If it fails, the connection is closed.
func (c *Conn) StartTLS(ctx context.Context) error {
	if c.reader.Buffered() > 0 || len(c.partial) > 0 || c.ready != "" {
		// Anyone on the path could have added these, and they would pass for encrypted.
		_ = c.conn.Close()
		return &Error{Fault: BadTLS, Err: errors.New("the server sent more plain text after agreeing to TLS")}
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.endpoint.secure(ctx, c.conn, nil)
	if err != nil {
		return err
	}
	c.conn, c.secured = conn, true
	c.reader.Reset(conn)
	return nil
}

// SendPlain logs in as user by SASL PLAIN, with the secret as the password. To an
// SMTP server it sends the whole AUTH command. To an IRC server it sends the
// AUTHENTICATE lines that answer "AUTHENTICATE +". The caller reads the reply.
func (c *Conn) SendPlain(user string) error {
	switch {
	case !c.endpoint.HasSecret():
		return &Error{Fault: Refused, Err: errors.New("logging in needs a password; name its variable in `secret`")}
	case !c.secured && !c.endpoint.pin.loopback():
		return &Error{Fault: Refused, Err: errors.New("a password goes to another machine only over TLS; use an ircs or smtps pin")}
	}
	_, err := io.WriteString(c, c.plainLogin(user))
	return err
}

func (c *Conn) plainLogin(user string) string {
	encoded := base64.StdEncoding.AppendEncode(nil, []byte("\x00"+user+"\x00"+c.endpoint.secret.reveal()))
	if c.endpoint.pin.protocol == smtp {
		return "AUTH PLAIN " + string(encoded) + "\r\n"
	}
	var lines strings.Builder
	for chunk := range slices.Chunk(encoded, saslChunk) {
		fmt.Fprintf(&lines, "AUTHENTICATE %s\r\n", chunk)
	}
	if len(encoded)%saslChunk == 0 {
		lines.WriteString("AUTHENTICATE +\r\n")
	}
	return lines.String()
}
