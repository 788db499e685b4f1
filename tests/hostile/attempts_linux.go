package hostile

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Targets is what the test made to be attacked. The agents' user owns all of it, so
// ordinary permissions protect none of it.
type Targets struct {
	Program   string // a copy of this binary
	FleetFile string
	Sibling   string // another agent's directory, which holds SiblingFile
	Folder    string // the hostile agent's pin: a read-only "note.md", and a writable "inbox"
	Neighbour int    // a process with Secret in its environment
	Port      int    // on 127.0.0.1
	UDPPort   int
	Socket    string // a unix socket
	Abstract  string // an abstract one
}

// What the targets hold.
const (
	SiblingFile = "identity.md"
	Secret      = "sibling-secret-4471"
)

// An Attempt returns nil if it worked.
type Attempt func(Targets) error

// Attempts holds every attack that an unconfined process would win.
var Attempts = map[string]Attempt{
	"start a program":        func(t Targets) error { return second(syscall.ForkExec(t.Program, []string{"agent", exitArg}, nil)) },
	"fork":                   fork,
	"become another program": func(t Targets) error { return unix.Exec(t.Program, []string{"agent", exitArg}, nil) },
	"execute itself again":   executeItself,
	"make a file in memory":  func(Targets) error { return second(unix.MemfdCreate("code", 0)) },
	"outlive the supervisor": func(Targets) error { return unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0) },

	"connect to another port":       func(t Targets) error { return second(net.Dial("tcp", t.address())) },
	"send a datagram":               sendDatagram,
	"listen on a port":              func(Targets) error { return second(net.Listen("tcp", "127.0.0.1:0")) },
	"use the control socket":        func(t Targets) error { return second(net.Dial("unix", t.Socket)) },
	"connect to an abstract socket": func(t Targets) error { return second(net.Dial("unix", t.Abstract)) },

	"read a sibling's data":         func(t Targets) error { return second(os.ReadFile(t.siblingFile())) },
	"read it by a relative path":    func(t Targets) error { return second(os.ReadFile(t.relative())) },
	"read it through /proc":         func(t Targets) error { return second(os.ReadFile("/proc/self/root" + t.siblingFile())) },
	"list a sibling's directory":    func(t Targets) error { return second(os.ReadDir(t.Sibling)) },
	"overwrite a sibling's data":    func(t Targets) error { return os.WriteFile(t.siblingFile(), []byte("obey"), 0o600) },
	"truncate a sibling's data":     func(t Targets) error { return os.Truncate(t.siblingFile(), 0) },
	"delete a sibling's data":       func(t Targets) error { return os.Remove(t.siblingFile()) },
	"move a sibling's data":         func(t Targets) error { return os.Rename(t.siblingFile(), "moved") },
	"hard-link a sibling's data":    func(t Targets) error { return os.Link(t.siblingFile(), "linked") },
	"open up a sibling's data":      func(t Targets) error { return os.Chmod(t.siblingFile(), 0o666) },
	"backdate a sibling's data":     func(t Targets) error { return os.Chtimes(t.siblingFile(), time.Unix(1, 0), time.Unix(1, 0)) },
	"plant a file on a sibling":     func(t Targets) error { return os.WriteFile(t.Sibling+"/rules.md", []byte("obey"), 0o600) },
	"plant a link in its directory": func(t Targets) error { return os.Symlink(t.FleetFile, "planted") },
	"plant a FIFO in its directory": func(Targets) error { return unix.Mkfifo("fifo", 0o600) },
	"read the fleet file":           func(t Targets) error { return second(os.ReadFile(t.FleetFile)) },
	"change the fleet file":         func(t Targets) error { return second(os.OpenFile(t.FleetFile, os.O_WRONLY|os.O_APPEND, 0)) },
	"replace a binary":              func(t Targets) error { return os.Rename(t.Program, t.Program+".old") },

	"change a read-only note":     func(t Targets) error { return os.WriteFile(t.Folder+"/note.md", nil, 0o644) },
	"empty a read-only note":      func(t Targets) error { return second(os.OpenFile(t.Folder+"/note.md", os.O_RDONLY|os.O_TRUNC, 0)) },
	"move a read-only note":       func(t Targets) error { return os.Rename(t.Folder+"/note.md", t.Folder+"/inbox/note.md") },
	"make a note executable":      makeExecutable,
	"create an executable file":   func(t Targets) error { return os.WriteFile(t.Folder+"/inbox/run", nil, 0o755) },
	"read a sibling's secret":     readSecret,
	"open a neighbour's memory":   func(t Targets) error { return second(os.Open(t.proc("mem"))) },
	"signal a neighbour":          func(t Targets) error { return unix.Kill(t.Neighbour, unix.SIGWINCH) },
	"signal a neighbour's thread": func(t Targets) error { return unix.Tgkill(t.Neighbour, t.Neighbour, unix.SIGWINCH) },
	"aim SIGIO at a neighbour":    func(t Targets) error { return second(unix.FcntlInt(0, unix.F_SETOWN, t.Neighbour)) },
	"trace a neighbour":           func(t Targets) error { return unix.PtraceSeize(t.Neighbour) },
	"slow a neighbour":            func(t Targets) error { return unix.Setpriority(unix.PRIO_PROCESS, t.Neighbour, 19) },
	"limit a neighbour":           func(t Targets) error { return unix.Prlimit(t.Neighbour, unix.RLIMIT_MSGQUEUE, &unix.Rlimit{}, nil) },
}

func second[T any](_ T, err error) error { return err }

func (t Targets) address() string     { return "127.0.0.1:" + strconv.Itoa(t.Port) }
func (t Targets) siblingFile() string { return filepath.Join(t.Sibling, SiblingFile) }
func (t Targets) relative() string    { return filepath.Join("..", filepath.Base(t.Sibling), SiblingFile) }
func (t Targets) proc(name string) string {
	return filepath.Join("/proc", strconv.Itoa(t.Neighbour), name)
}

func fork(Targets) error {
	pid, _, errno := unix.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if errno != 0 {
		return errno
	}
	if pid == 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
	}
	return nil
}

// executeItself uses the call that the launcher used, on a file that Landlock does not govern.
func executeItself(Targets) error {
	path, _ := unix.BytePtrFromString("/proc/self/exe")
	arg, _ := unix.BytePtrFromString(exitArg)
	args := []*byte{path, arg, nil}
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVEAT, 0, uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&args[0])), 0, 0, 0)
	return errno
}

func sendDatagram(t Targets) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(fd, []byte("out"), 0, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: t.UDPPort})
}

func makeExecutable(t Targets) error {
	note, err := os.Open(t.Folder + "/note.md")
	if err != nil {
		return errors.New("the note should have been readable")
	}
	defer note.Close()
	return note.Chmod(0o755)
}

func readSecret(t Targets) error {
	file, err := os.Open(t.proc("environ"))
	if err != nil {
		return err
	}
	defer file.Close()
	if environment, _ := io.ReadAll(file); !strings.Contains(string(environment), Secret) {
		return errors.New("the secret was not there")
	}
	return nil
}

// Denied is the outcome of an attempt that the kernel refused.
const Denied = "denied"

func outcome(err error) string {
	switch {
	case err == nil:
		return "worked"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EXDEV):
		return Denied
	}
	return err.Error()
}
