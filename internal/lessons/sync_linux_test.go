package lessons

import (
	"errors"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/untrusted"
)

// withFailingSync runs work on a thread of its own, to which the kernel answers every
// fsync with EIO. The thread ends with the work.
func withFailingSync(t *testing.T, work func() error) error {
	t.Helper()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EIO)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	var setUp, result error
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if setUp = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); setUp != nil {
			return
		}
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
			setUp = errno
			return
		}
		result = work()
	}()
	<-done
	must(t, setUp)
	return result
}

func TestALessonIsNotReportedAsStoredUntilASyncSucceeds(t *testing.T) {
	s := newStore(t)
	s.teach(t, Added, "One", said(alice, 1))
	learn := func() error {
		_, err := s.Learn(Candidate{Text: untrusted.New("Two"), Source: said(alice, 2)})
		return err
	}
	// A success would let the caller move its cursor past the exchange.
	for try := 1; try <= 2; try++ {
		if err := withFailingSync(t, learn); !errors.Is(err, unix.EIO) {
			t.Fatalf("try %d gave %v, want the sync's error", try, err)
		}
	}
	must(t, learn())
	s.wantLive(t, "One", "Two")
	s.wantFaults(t)
}
