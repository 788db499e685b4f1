package confine

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// allowed holds the calls that are allowed with any arguments. Each exists on both
// amd64 and arm64. None makes a socket, a link, a process or a change of mode or owner.
var allowed = []string{
	// Memory, threads, time and signals to itself.
	"brk", "madvise", "mincore", "mmap", "mprotect", "munmap",
	"exit", "exit_group", "futex", "getpid", "gettid", "rseq", "sched_getaffinity", "sched_yield",
	"set_robust_list", "set_tid_address",
	"clock_getres", "clock_gettime", "clock_nanosleep", "gettimeofday", "nanosleep", "restart_syscall",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
	"getegid", "geteuid", "getgid", "getrandom", "getrlimit", "getrusage", "getuid", "uname",
	// Descriptors that it already holds.
	"close", "epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2", "lseek", "ppoll",
	"pread64", "pwrite64", "read", "readv", "write", "writev",
	"getpeername", "getsockname", "getsockopt", "recvmsg", "shutdown",
	// Files, where Landlock decides.
	"faccessat", "fdatasync", "fstat", "fsync", "ftruncate", "getcwd", "getdents64", "mkdirat",
	"readlinkat", "renameat", "renameat2", "unlinkat",
}

// allowedOn holds the rest, by machine.
var allowedOn = map[string][]string{
	"amd64": {"arch_prctl", "newfstatat"},
	"arm64": {"fstatat"},
}

// watching is allowed only to an agent with a folder, since Landlock does not govern watches.
var watching = []string{"inotify_init1", "inotify_add_watch", "inotify_rm_watch"}

// absent calls fail as on an old kernel, so that their callers use the plainer ones above.
var absent = []string{"clone3", "copy_file_range", "faccessat2", "openat2", "sendfile", "splice", "statx"}

// Calls says which process a filter is for.
type Calls struct {
	PID   int
	Watch bool // it may watch files
	// Ticket must be the unused sixth argument of execveat. The launcher knows it and
	// the agent cannot read it back, so the filter allows one program to start.
	Ticket uint64
}

func arg(n uint32, is seccomp.Operation, value uint64) seccomp.Condition {
	return seccomp.Condition{Argument: n, Operation: is, Value: value}
}

func when(name string, all ...seccomp.Condition) []seccomp.NameWithConditions {
	return []seccomp.NameWithConditions{{Name: name, Conditions: all}}
}

// conditional lists the calls that are allowed only with certain arguments, one call an entry.
func (c Calls) conditional() [][]seccomp.NameWithConditions {
	const threadFlags = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_THREAD |
		unix.CLONE_SYSVSEM | unix.CLONE_SETTLS | unix.CLONE_PARENT_SETTID | unix.CLONE_CHILD_CLEARTID
	var fcntl []seccomp.NameWithConditions
	for _, command := range []uint64{unix.F_GETFL, unix.F_SETFL, unix.F_GETFD, unix.F_SETFD, unix.F_DUPFD_CLOEXEC} {
		fcntl = append(fcntl, when("fcntl", arg(1, seccomp.Equal, command))...)
	}
	return [][]seccomp.NameWithConditions{
		fcntl,
		when("openat", arg(3, seccomp.BitsNotSet, 0o7111)), // no executable or set-id file is created
		when("tgkill", arg(0, seccomp.Equal, uint64(c.PID))),
		when("kill", arg(0, seccomp.Equal, uint64(c.PID))),
		when("clone", arg(0, seccomp.BitsSet, unix.CLONE_THREAD), arg(0, seccomp.BitsNotSet, ^uint64(threadFlags))),
		when("prlimit64", arg(0, seccomp.Equal, 0)),
		when("execveat", arg(5, seccomp.Equal, c.Ticket)),
	}
}

// Filter returns the seccomp program as the kernel takes it, or nil where there is
// no seccomp. A call that it does not list fails with EPERM.
func (c Calls) Filter() ([]byte, error) {
	if !hasSeccomp() {
		return nil, nil
	}
	program, err := c.program()
	if err != nil {
		return nil, fmt.Errorf("build the seccomp filter: %w", err)
	}
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, fmt.Errorf("build the seccomp filter: %w", err)
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// program assembles each group alone and joins them. Within one policy the library
// would go on to compare a refused call's argument, not its number, with the next call.
func (c Calls) program() ([]bpf.Instruction, error) {
	names := slices.Concat(allowed, allowedOn[runtime.GOARCH])
	if c.Watch {
		names = append(names, watching...)
	}
	groups := []seccomp.SyscallGroup{
		{Action: seccomp.ActionAllow, Names: names},
		{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: absent},
	}
	for _, call := range c.conditional() {
		groups = append(groups, seccomp.SyscallGroup{Action: seccomp.ActionAllow, NamesWithCondtions: call})
	}
	var program []bpf.Instruction
	for _, group := range groups {
		policy := seccomp.Policy{DefaultAction: seccomp.ActionErrno, Syscalls: []seccomp.SyscallGroup{group}}
		part, err := policy.Assemble()
		if err != nil {
			return nil, err
		}
		// A part ends in its default action; without it, control falls into the next part.
		program = append(program[:max(len(program)-1, 0)], part...)
	}
	return program, nil
}
