package wire

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The files that an agent inherits. One that it was not given is /dev/null.
const (
	CallsFD = 3 + iota
	DialsFD
	FolderFD
	TerminalInFD
	TerminalOutFD
)

// The arguments with which the supervisor starts an agent. Unknown ones are ignored.
const (
	AgentArg    = "--agent="  // its name
	FolderArg   = "--folder=" // the path by which it reaches its folder
	MemoryArg   = "--memory=" // its memory limit in bytes
	TerminalArg = "--terminal"
)

// maxProcs keeps an agent's threads few on a machine with many cores.
const maxProcs = 4

// Serve answers the supervisor's calls, and returns once the supervisor has gone.
// The working directory is the agent's own. Run by hand, the binary explains
// itself and exits.
func Serve(mux Mux) {
	if _, supervised := argument(AgentArg); !supervised {
		os.Exit(explain(os.Args, os.Stdout, os.Stderr))
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxProcs))
	debug.SetMemoryLimit(heapLimit())
	conn, err := inherited(CallsFD)
	if err != nil {
		fmt.Fprintf(os.Stderr, "no connection to the supervisor (%v); start this binary with `supervisor run`\n", err)
		os.Exit(1)
	}
	ServeConn(conn, mux)
}

func explain(args []string, stdout, stderr io.Writer) (status int) {
	name := filepath.Base(args[0])
	if slices.Contains(args[1:], "--version") {
		fmt.Fprintln(stdout, name, Version())
		return 0
	}
	if !slices.Contains(args[1:], "--help") && !slices.Contains(args[1:], "-h") {
		stdout, status = stderr, 2
	}
	fmt.Fprintf(stdout, "%s is a Bulkhead agent, which the supervisor starts and confines.\n"+
		"Name it in a fleet file (run = %q) and use `supervisor run`; `supervisor init` writes such a file.\n", name, name)
	return status
}

// heapLimit makes the collector work harder before the supervisor would end the process.
func heapLimit() int64 {
	text, _ := argument(MemoryArg)
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit <= 0 {
		return math.MaxInt64
	}
	return limit / 4 * 3
}

func argument(prefix string) (value string, given bool) {
	for _, arg := range os.Args[1:] {
		if value, given = strings.CutPrefix(arg, prefix); given {
			return value, true
		}
	}
	return "", false
}

// Folder opens the folder that is the agent's pin. The path reaches the same
// folder, for watching it; its real path does not work under confinement.
func Folder() (root *os.Root, path string, err error) {
	path, given := argument(FolderArg)
	if !given {
		return nil, "", errors.New("this agent was given no folder")
	}
	root, err = os.OpenRoot(path)
	return root, path, err
}

// Terminal returns the pipes from and to the supervisor's terminal.
func Terminal() (io.Reader, io.Writer, error) {
	if _, given := argument(TerminalArg); !given {
		return nil, nil, errors.New("this agent was given no terminal")
	}
	in, out := terminalPipes()
	return in, out, nil
}

var terminalPipes = sync.OnceValues(func() (in, out *os.File) {
	// A pipe that stays blocking still works; it only holds a thread while it waits.
	_ = syscall.SetNonblock(TerminalInFD, true)
	return os.NewFile(TerminalInFD, "terminal"), os.NewFile(TerminalOutFD, "terminal")
})

// inherited turns a descriptor into a connection, and closes the original.
func inherited(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "supervisor")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, fmt.Errorf("descriptor %d is not a unix socket", fd)
	}
	return unixConn, nil
}
