package launcher

import (
	"syscall"
	"unsafe"
)

// Package syscall lacks these, and golang.org/x/sys/unix would be initialised too late.
const (
	sysCloseRange           = 436
	sysLandlockRestrictSelf = 446
	closeRangeCloexec       = 4
	prSetNoNewPrivs         = 38
	seccompModeFilter       = 2
	atEmptyPath             = 0x1000
	capabilityVersion3      = 0x20080522
	readAndSearch           = 5
)

// Initialisation runs locked to the main thread. That matters twice: credentials and
// confinement are set for this thread alone, and only its parent-death signal outlives exec.
func init() {
	args := arguments()
	if len(args) < 2 || args[0] != Name {
		return
	}
	step, errno := launch(args[1:])
	_, _ = syscall.Write(PlanFD, []byte{byte(step), byte(errno)})
	syscall.Exit(1)
}

// arguments is os.Args, which is not yet set.
func arguments() []string {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var line [4096]byte
	n, _ := syscall.Read(fd, line[:])
	var args []string
	for start, i := 0, 0; i < n; i++ {
		if line[i] == 0 {
			args, start = append(args, string(line[start:i])), i+1
		}
	}
	return args
}

// launch returns only if a step fails.
func launch(args []string) (Step, syscall.Errno) {
	plan := new(Plan)
	for rest := plan.Bytes(); len(rest) > 0; {
		n, err := syscall.Read(PlanFD, rest)
		if n <= 0 && errnoOf(err) != syscall.EINTR {
			return ReadPlan, errnoOf(err)
		}
		rest = rest[max(n, 0):]
	}
	argv, argsErr := syscall.SlicePtrFromStrings(args)
	envv, envErr := syscall.SlicePtrFromStrings(syscall.Environ())
	if argsErr != nil || envErr != nil {
		return ReadPlan, syscall.EINVAL
	}
	closeOnExec()
	volunteerForOOM()
	syscall.Umask(0o022) // people must be able to read the notes that an agent writes
	steps := [...]func(*Plan) syscall.Errno{
		SetLimits: setLimits, ChangeUser: changeUser, ReadFolder: readFolder,
		FollowParent: followParent, Landlock: restrict, Seccomp: filter,
	}
	for step := SetLimits; step < Execute; step++ {
		if errno := steps[step](plan); errno != 0 {
			return step, errno
		}
	}
	var noPath byte
	_, _, errno := syscall.RawSyscall6(sysExecveat, BinaryFD, uintptr(unsafe.Pointer(&noPath)),
		uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&envv[0])), atEmptyPath, uintptr(plan.Ticket))
	return Execute, errno
}

func errnoOf(err error) syscall.Errno {
	errno, _ := err.(syscall.Errno) //nolint:errorlint // package syscall returns it unwrapped
	return errno
}

func call(number, a, b, c uintptr) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(number, a, b, c, 0, 0, 0)
	return errno
}

// closeOnExec keeps from the agent the launcher's files, and any that the supervisor inherited.
func closeOnExec() {
	if call(sysCloseRange, PlanFD, uintptr(^uint32(0)), closeRangeCloexec) == 0 {
		return
	}
	for fd := PlanFD; fd < 1<<16; fd++ { // before Linux 5.11
		syscall.CloseOnExec(fd)
	}
}

// volunteerForOOM makes the kernel end an agent before the supervisor when memory
// runs out. It is a preference, so a read-only /proc does not stop the launch.
func volunteerForOOM() {
	if fd, err := syscall.Open("/proc/self/oom_score_adj", syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte("500"))
		_ = syscall.Close(fd)
	}
}

func setLimits(plan *Plan) syscall.Errno {
	limits := [...]struct {
		resource int
		most     uint64
	}{{syscall.RLIMIT_CORE, 0}, {syscall.RLIMIT_NOFILE, MaxFiles}, {syscall.RLIMIT_AS, plan.AddressSpace}}
	for _, limit := range limits {
		var now syscall.Rlimit
		if err := syscall.Getrlimit(limit.resource, &now); err != nil {
			return errnoOf(err)
		}
		most := min(now.Max, limit.most)
		if err := syscall.Setrlimit(limit.resource, &syscall.Rlimit{Cur: most, Max: most}); err != nil {
			return errnoOf(err)
		}
	}
	return 0
}

// changeUser also drops any capabilities that an ordinary user was started with.
func changeUser(plan *Plan) syscall.Errno {
	if uid, gid := uintptr(plan.UID), uintptr(plan.GID); uid != 0 {
		for _, c := range [...][2]uintptr{{syscall.SYS_SETGROUPS, 0}, {syscall.SYS_SETRESGID, gid}, {syscall.SYS_SETRESUID, uid}} {
			if errno := call(c[0], c[1], c[1], c[1]); errno != 0 {
				return errno
			}
		}
	}
	header, held := [2]uint32{capabilityVersion3, 0}, [6]uint32{}
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&held)), 0)
	if errno == 0 && held == [6]uint32{} {
		return 0 // a service manager may forbid capset to a process that has no need of it
	}
	held = [6]uint32{}
	_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&held)), 0)
	return errno
}

func readFolder(plan *Plan) syscall.Errno {
	if plan.FolderFD == 0 {
		return 0
	}
	here := [2]byte{'.'}
	_, _, errno := syscall.RawSyscall(syscall.SYS_FACCESSAT, uintptr(plan.FolderFD), uintptr(unsafe.Pointer(&here)), readAndSearch)
	return errno
}

// followParent comes after changeUser, which clears the signal.
func followParent(plan *Plan) syscall.Errno {
	if errno := call(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0); errno != 0 {
		return errno
	}
	if syscall.Getppid() != plan.Parent {
		return syscall.ESRCH
	}
	return 0
}

func restrict(plan *Plan) syscall.Errno {
	if errno := call(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0); errno != 0 || !plan.Landlock {
		return errno
	}
	return call(sysLandlockRestrictSelf, RulesetFD, 0, 0)
}

func filter(plan *Plan) syscall.Errno {
	if plan.FilterSize == 0 {
		return 0
	}
	program := syscall.SockFprog{
		Len:    uint16(plan.FilterSize / syscall.SizeofSockFilter),
		Filter: (*syscall.SockFilter)(unsafe.Pointer(&plan.Filter)),
	}
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, seccompModeFilter, uintptr(unsafe.Pointer(&program)))
	return errno
}
