package launch

import (
	"context"
	"crypto/rand"
	"debug/buildinfo"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch/launcher"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func sealedCopy(name string, source io.Reader) (*os.File, error) {
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	name = name[:min(len(name), 200)]
	fd, err := unix.MemfdCreate(name, flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3 every such file is executable
		fd, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w; the call must be allowed, and vm.memfd_noexec below 2", err)
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err = io.Copy(file, source); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func discard(file *os.File) error { return file.Close() }

func (b *Binary) inspect() (err error) {
	if b.dynamic, err = confine.NeedsLibraries(b); err != nil {
		return err
	}
	if info, unreadable := buildinfo.Read(b); unreadable == nil && hasRaceDetector(info) && !racing() {
		return errors.New("the race detector needs more address space than an agent gets; build it without -race, or the supervisor with it")
	}
	return nil
}

func hasRaceDetector(info *debug.BuildInfo) bool {
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var racing = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && hasRaceDetector(info)
})

// reserved is the address space that Go and the C library set aside and do not use.
const reserved = 3 << 30

// addressSpace is the ceiling that the kernel holds between two looks at a process's memory.
func addressSpace(memory int64) uint64 {
	if racing() {
		return math.MaxUint64
	}
	return 2*uint64(memory) + reserved
}

// spawn returns once the launcher has become the agent.
func spawn(ctx context.Context, spec Spec, e *ends) (*os.Process, error) {
	ruleset, err := e.grant.Ruleset()
	if err != nil {
		return nil, err
	}
	defer ruleset.Close()
	planner, theirs, err := dial.Pair()
	if err != nil {
		return nil, err
	}
	defer planner.Close()
	args := append([]string{launcher.Name}, spec.arguments(fmt.Sprint("/proc/self/fd/", wire.FolderFD))...)
	child, err := startProcess(args, &os.ProcAttr{
		Dir:   spec.workingDir(),
		Env:   spec.environment(),
		Files: append(e.files[:], theirs, spec.Binary.file, ruleset),
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("start the launcher: %w", err)
	}
	defer context.AfterFunc(ctx, func() { planner.Close() })()
	if err := instruct(planner, spec, child.Pid, ruleset != nil); err != nil {
		_ = child.Kill()
		_, _ = child.Wait()
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return child, nil
}

func instruct(planner net.Conn, spec Spec, pid int, landlock bool) error {
	var ticket [8]byte
	rand.Read(ticket[:])
	plan := &launcher.Plan{
		Parent: os.Getpid(), UID: spec.UID, GID: spec.GID, AddressSpace: addressSpace(spec.Memory),
		Landlock: landlock, Ticket: binary.NativeEndian.Uint64(ticket[:]),
	}
	if spec.Folder != "" {
		plan.FolderFD = wire.FolderFD
	}
	filter, err := confine.Calls{PID: pid, Watch: spec.Folder != "", Ticket: plan.Ticket}.Filter()
	if err != nil {
		return err
	}
	if plan.FilterSize = copy(plan.Filter[:], filter); plan.FilterSize < len(filter) {
		return errors.New("the seccomp filter does not fit the launcher's plan")
	}
	if _, err := planner.Write(plan.Bytes()); err != nil {
		return fmt.Errorf("instruct the launcher: %w", err)
	}
	failure, err := io.ReadAll(planner)
	if len(failure) == 2 {
		return launchError(launcher.Step(failure[0]), syscall.Errno(failure[1]), spec)
	}
	return err
}

func launchError(step launcher.Step, errno syscall.Errno, spec Spec) error {
	switch step {
	case launcher.ChangeUser:
		return fmt.Errorf("become user %d: %w; run the supervisor as an ordinary user, or let it change user", spec.UID, errno)
	case launcher.ReadFolder:
		return fmt.Errorf("the agents' user cannot read %s: %w; make the folder readable, or set `user` in the fleet file to its owner", spec.Folder, errno)
	case launcher.Landlock, launcher.Seccomp:
		return fmt.Errorf("confine the agent: %w; the supervisor must be allowed landlock_restrict_self, seccomp and prctl", errno)
	case launcher.Execute:
		return fmt.Errorf("execute %s: %w; build it for linux/%s", spec.Binary.Path, errno, runtime.GOARCH)
	default:
		return fmt.Errorf("prepare the agent's process: %w; the supervisor must be allowed prlimit64 and prctl", errno)
	}
}

// spawner runs on one thread that never ends, because a child's parent-death signal
// fires when the thread that started it does.
var spawner = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

func startProcess(args []string, attr *os.ProcAttr) (child *os.Process, err error) {
	started := make(chan struct{})
	spawner() <- func() {
		defer close(started)
		child, err = os.StartProcess("/proc/self/exe", args, attr)
	}
	<-started
	return child, err
}
