package confine

import (
	"bytes"
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

var calls = Calls{PID: 4242, Ticket: 0x1122334455667788}

// allows runs the filter in an interpreter, which reads each 32-bit word as big-endian.
func allows(t rapid.TB, c Calls, machine arch.AuditArch, number int, args ...uint64) bool {
	program, err := c.program()
	if err != nil {
		t.Fatal(err)
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	words := [16]uint32{uint32(number), uint32(machine)}
	for i, value := range args {
		words[4+2*i], words[5+2*i] = uint32(value), uint32(value>>32)
	}
	data, _ := binary.Append(nil, binary.BigEndian, words)
	verdict, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return seccomp.Action(verdict) == seccomp.ActionAllow
}

func native(t *testing.T) *arch.Info {
	info, err := arch.GetInfo(runtime.GOARCH)
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func TestEveryNamedCallExistsOnBothMachines(t *testing.T) {
	for machine, own := range allowedOn {
		info, err := arch.GetInfo(machine)
		if err != nil {
			t.Fatal(err)
		}
		names := slices.Concat(allowed, own, watching, absent)
		for _, call := range calls.conditional() {
			names = append(names, call[0].Name)
		}
		for _, name := range names {
			if _, exists := info.SyscallNames[name]; !exists {
				t.Errorf("%s has no call %s", machine, name)
			}
		}
	}
}

func TestFilterAllowsNothingElse(t *testing.T) {
	info := native(t)
	const thread = unix.CLONE_VM | unix.CLONE_SIGHAND | unix.CLONE_THREAD
	// Small arguments are also the numbers of other calls, which a faulty filter would confuse.
	argument := rapid.OneOf(rapid.Uint64Range(0, 450), rapid.Uint64(),
		rapid.SampledFrom([]uint64{4242, calls.Ticket, thread, thread | unix.CLONE_NEWNET, unix.SYS_PRLIMIT64, unix.SYS_OPENAT}))
	number := rapid.OneOf(rapid.IntRange(0, 500), rapid.SampledFrom([]int{
		unix.SYS_FCNTL, unix.SYS_OPENAT, unix.SYS_KILL, unix.SYS_TGKILL, unix.SYS_CLONE, unix.SYS_PRLIMIT64, unix.SYS_EXECVEAT,
	}))
	rapid.Check(t, func(t *rapid.T) {
		n, args := number.Draw(t, "call"), rapid.SliceOfN(argument, 6, 6).Draw(t, "args")
		name := info.SyscallNumbers[n]
		want := slices.Contains(allowed, name) || slices.Contains(allowedOn[runtime.GOARCH], name) || map[string]bool{
			"fcntl":     args[1] >= unix.F_GETFD && args[1] <= unix.F_SETFL || args[1] == unix.F_DUPFD_CLOEXEC,
			"openat":    args[3]&0o7111 == 0,
			"kill":      args[0] == 4242,
			"tgkill":    args[0] == 4242,
			"clone":     args[0]&unix.CLONE_THREAD != 0 && args[0]&^0x3d0f00 == 0,
			"prlimit64": args[0] == 0,
			"execveat":  args[5] == calls.Ticket,
		}[name]
		if got := allows(t, calls, info.ID, n, args...); got != want {
			t.Fatalf("%s: allowed = %v", name, got)
		}
	})
}

func TestFilterCases(t *testing.T) {
	id := native(t).ID
	for name, c := range map[string]struct{ got, want bool }{
		"read":                                {allows(t, calls, id, unix.SYS_READ), true},
		"read, as a 32-bit program":           {allows(t, calls, arch.I386.ID, unix.SYS_READ), false},
		"read, by the x32 numbers":            {allows(t, calls, id, unix.SYS_READ|arch.X32.SeccompMask), false},
		"a watch without a folder":            {allows(t, calls, id, unix.SYS_INOTIFY_ADD_WATCH), false},
		"a watch with one":                    {allows(t, Calls{Watch: true}, id, unix.SYS_INOTIFY_ADD_WATCH), true},
		"an argument that is a call's number": {allows(t, calls, id, unix.SYS_FCNTL, 0, unix.SYS_OPENAT), false},
		"io_uring":                            {allows(t, calls, id, unix.SYS_IO_URING_SETUP), false},
	} {
		if c.got != c.want {
			t.Errorf("%s: allowed = %v", name, c.got)
		}
	}
}

func TestGapsOfOlderKernels(t *testing.T) {
	for _, c := range []struct{ got, want []Gap }{
		{gapsOf(0, false), []Gap{NoLandlock, NoSeccomp}},
		{gapsOf(2, true), []Gap{NoTruncate}},
		{gapsOf(3, true), nil},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func TestForeignLibraryIsRefusedWithARemedy(t *testing.T) {
	shell, err := os.ReadFile("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	foreign := bytes.ReplaceAll(shell, []byte("libc."), []byte("libx."))
	if _, err := NeedsLibraries(bytes.NewReader(foreign)); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("got %v", err)
	}
}
