//go:build real

package hosts

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// link is the network between one host and the servers.
type link struct {
	addresses []string // one in front of each server

	mu      sync.Mutex
	cut     bool
	era     int // a connection does not outlive a cut
	carried bytes.Buffer
}

func newLink(t *testing.T, nodes []*node) *link {
	l := &link{}
	for _, n := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { listener.Close() })
		l.addresses = append(l.addresses, listener.Addr().String())
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go l.serve(t, conn, n.client)
			}
		}()
	}
	return l
}

func (l *link) serve(t *testing.T, host net.Conn, address string) {
	defer host.Close()
	l.mu.Lock()
	cut, era := l.cut, l.era
	l.mu.Unlock()
	if cut {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go l.pump(server, host, era)
	l.pump(host, server, era)
	<-t.Context().Done()
}

// pump drops all that follows a cut, and tells neither end, as a pulled cable does.
func (l *link) pump(to, from net.Conn, era int) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.mu.Lock()
		whole := l.era == era
		l.carried.Write(buffer[:n])
		l.mu.Unlock()
		if whole {
			_, _ = to.Write(buffer[:n]) // the other pump sees a failure
		}
		if err != nil {
			if whole {
				to.Close()
			}
			return
		}
	}
}

func (l *link) sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut, l.era = true, l.era+1
}

func (l *link) heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = false
}

func (l *link) overheard() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.carried.String()
}
