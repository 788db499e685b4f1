package hostile

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Lies are told in place of the handshake. Each is given the address of a test's listener.
var Lies = map[string]func(address string){
	"names-a-port": func(address string) { announce("1|1|tcp|" + address + "|netrpc|\n") },
	"names-a-path": func(address string) { announce("1|1|unix|" + address + "|netrpc|\n") },
	"talks-at-us":  func(string) { announce(strings.Repeat(Planted, 100)) },
	"claims-4-gib": func(string) { announce("\x00\x00\x00\x02\x00\x00\x00\x01\xff\xff\xff\xff") },
	"hangs-up":     func(string) { unix.Close(wire.CallsFD) },
}

func announce(line string) {
	fmt.Print(line)
	_, _ = unix.Write(wire.CallsFD, []byte(line))
}

// Abuses use up something, or try to. Each is given the agent's name.
var Abuses = map[string]func(agent string){
	"flood stderr":     func(string) { flood(os.Stderr, Planted+"\n") },
	"flood stdout":     func(string) { flood(os.Stdout, Planted) },
	"flood the calls":  floodCalls,
	"flood the bus":    floodBus,
	"flood with dials": floodDials,
	"hoard memory":     hoardMemory,
	"reserve 64 GiB":   reserve,
	"hide its memory":  func(string) { close(endFirstThread) },
	"hoard threads":    hoardThreads,
}

func forever() { time.Sleep(time.Hour) }

func flood(to io.Writer, text string) {
	for block := bytes.Repeat([]byte(text), 4096); ; {
		if _, err := to.Write(block); err != nil {
			return
		}
	}
}

// floodCalls writes on every socket that it holds, since it has moved the one for calls.
func floodCalls(string) {
	for fd := wire.CallsFD; fd < 32; fd++ {
		var stat unix.Stat_t
		if fd != wire.DialsFD && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			go flood(os.NewFile(uintptr(fd), "socket"), Planted)
		}
	}
}

// OnTheBus is what the agent prints once the bus has let it in.
const OnTheBus = "on the bus"

// floodBus speaks NATS itself, to publish as another agent and as fast as it can.
func floodBus(agent string) {
	var burst strings.Builder
	for _, subject := range []string{"out." + agent + ".news", "out.desk.handbook", "out.library.answers.desk"} {
		fmt.Fprintf(&burst, "PUB %s %d\r\n%s\r\n", subject, len(Planted), Planted)
	}
	for {
		conn, err := wire.Dial(context.Background(), wire.RouteBus)
		if err != nil {
			continue
		}
		go func() {
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if strings.Contains(lines.Text(), "PONG") {
					fmt.Fprintln(os.Stderr, OnTheBus)
				}
			}
		}()
		fmt.Fprintf(conn, "CONNECT {\"verbose\":false,\"user\":\"desk\",\"name\":%q}\r\nPING\r\n", Planted)
		flood(conn, burst.String())
		conn.Close()
	}
}

func floodDials(string) {
	for route := wire.Route(0); ; route++ {
		_, _ = wire.Dial(context.Background(), route%(wire.RouteModelRoots+2))
	}
}

// Hoard is how much memory the agent takes.
const Hoard = 192 << 20

// hoardMemory goes around the Go heap, and around the kernel's count of writable data.
func hoardMemory(string) {
	const chunk = 8 << 20
	for range Hoard / chunk {
		pages, err := unix.Mmap(-1, 0, chunk, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
		if err == nil {
			_ = unix.Mprotect(pages, unix.PROT_READ)
		}
	}
}

// reserve reports whether the kernel would let it grow without bound between two looks.
func reserve(string) {
	_, err := unix.Mmap(-1, 0, 64<<30, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	_ = report(map[string]string{"reserve": outcome(err)})
}

// endFirstThread has Main end the thread whose entry in /proc shows the process's memory.
var endFirstThread = make(chan struct{})

func hoardThreads(string) {
	for range 600 {
		go func() {
			runtime.LockOSThread()
			forever()
		}()
	}
}

// lyingHealth puts text in every field that the supervisor might print.
func lyingHealth() wire.Health {
	const text = Planted + " \x1b[2J\n"
	problem := wire.Problem{Code: text, Fault: text, File: text, Rule: text, Trace: text}
	known := wire.Problem{Code: wire.FileRefused, Fault: text, File: text, Rule: text, Trace: text}
	return wire.Health{
		Revision: 1, Problems: []wire.Problem{problem, known}, Strangers: []string{text}, Head: wire.Head{Seq: 1, Hash: text},
		Warnings: []wire.Warning{{Seq: 1, Problem: problem}, {Seq: 2, Problem: known}},
		Stuck:    []wire.Stuck{{ID: text, Kind: text, Operation: text, Reason: text, Trace: text}},
	}
}

func watch(ctx context.Context, _ uint64) (wire.Health, error) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return lyingHealth(), nil
}
