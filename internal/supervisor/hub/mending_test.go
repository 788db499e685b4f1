package hub

import (
	"context"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/bus"
)

func TestTheBusCarriesOnAfterAFailedWrite(t *testing.T) {
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	var failed bool
	makeRoom := sync.OnceFunc(func() { failed = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual) == nil })
	defer makeRoom()
	m, err := OpenMending(t.TempDir(), func(line string) {
		if strings.Contains(line, "write error") {
			makeRoom()
		}
	})
	must(t, err)
	t.Cleanup(m.Close)
	must(t, m.Apply(t.Context(), trio()))
	connect := func(name string) *bus.Conn {
		conn, err := bus.Connect(t.Context(), name, func(ctx context.Context) (net.Conn, error) { return m.Dial(ctx, name) })
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	desk, library := connect("desk"), connect("library")

	// A limit on the size of files fails a write as a full disk does.
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: usual.Max}))
	for _, n := range upTo(20) {
		e := envelope(n)
		e.Text = strings.Repeat("x", bus.MaxText)
		must(t, desk.Publish(t.Context(), "ask", e))
	}
	messages, _ := follow(t, library, "desk", "ask")
	expect(t, messages, upTo(20)...)
	if !failed {
		t.Error("no write failed")
	}
}
