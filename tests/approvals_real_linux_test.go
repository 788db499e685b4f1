//go:build real

package tests

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

func TestRealAnotherUserCannotApprove(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Fatal("only root can act as another user; run this as root")
	}
	t.Parallel()
	b, tracker := newCommenter(t, "")
	id := propose(t, b, "Not yours.")
	approve := func() string {
		command := supervisorCommand(t, b, "approve", id)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 12345, Gid: 12345}}
		out, _ := command.CombinedOutput() // the status is checked next
		fleettest.Equal(t, "exit status", command.ProcessState.ExitCode(), 1)
		return string(out)
	}
	must(t, os.Chmod(filepath.Dir(b.Dir), 0o755))
	must(t, os.Chmod(b.Dir, 0o755))
	contains(t, approve(), "belongs to another user")

	// An operator's careless chmod leaves the check of the caller's uid.
	must(t, os.Chmod(b.Path("data"), 0o777))
	must(t, os.Chmod(b.Path("data/control.sock"), 0o777))
	contains(t, approve(), "only root and the supervisor's own user")
	fleettest.Equal(t, "what waits", awaitApproval(t, b).ID, id)
	fleettest.Equal(t, "comments", len(tracker.Comments(t, 1)), 0)
}
