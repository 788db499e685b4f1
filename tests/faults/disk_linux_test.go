//go:build real

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

const isolated = "BULKHEAD_TEST_HAS_OWN_MOUNTS"

// rerunWithOwnMounts runs the test again in a mount namespace that nothing else sees.
func rerunWithOwnMounts(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	rerun := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	rerun.Env = append(os.Environ(), isolated+"=1")
	rerun.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		rerun.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	out, err := rerun.CombinedOutput()
	if err != nil {
		t.Fatalf("in a mount namespace, which needs root or user namespaces: %v\n%s", err, out)
	}
	contains(t, string(out), "--- PASS: "+t.Name())
}

func TestRealAFullDiskStopsAllWorkUntilThereIsRoom(t *testing.T) {
	if os.Getenv(isolated) == "" {
		rerunWithOwnMounts(t)
		return
	}
	o := newOffice(t, clerk, direct)
	must(t, os.Mkdir(o.Path("data"), 0o700))
	must(t, syscall.Mount("tmpfs", o.Path("data"), "tmpfs", 0, "size=4m,mode=700"))
	t.Cleanup(func() { must(t, syscall.Unmount(o.Path("data"), syscall.MNT_DETACH)) })
	o.Start()
	o.ask(1, "append before")
	o.Write("one.md", "- The office closes at six.\n")
	o.Do("knowledge", "import", "desk", "one.md")
	o.rest()

	if err := os.WriteFile(o.Path("data/ballast"), make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	// Each is too long for what is left of its file's last page.
	long := "append " + strings.Repeat("語", 2000)
	var lessons strings.Builder
	for n := range 200 {
		fmt.Fprintf(&lessons, "- Locker %d is on floor %d.\n", n, n%7)
	}
	o.Write("many.md", lessons.String())
	asked := len(o.model.Requests())
	o.telegram.Say(1, long)
	o.Await("desk", "the problem", func(desk fleettest.Agent) bool { return desk.State == "degraded" })
	contains(t, o.Do("status"), "cannot be written", "free some disk space")
	o.telegram.Say(1, "order meanwhile")
	refused := o.Try("knowledge", "import", "desk", "many.md")
	fleettest.Equal(t, "the import's exit status", refused.Status, 1)
	contains(t, refused.Stderr, "no space left")
	contains(t, o.Do("knowledge", "list", "desk"), "closes at six")
	fleettest.Equal(t, "model calls, replies, notes and orders",
		fmt.Sprint(len(o.model.Requests())-asked, len(o.telegram.Sent()), len(o.noted()), len(o.tracker.posted())), "0 1 1 0")
	fleettest.Equal(t, "messages that Telegram still keeps", o.telegram.Unacknowledged(), 2)

	must(t, os.Remove(o.Path("data/ballast")))
	o.telegram.WaitText("re: order meanwhile")
	o.rest()
	o.Do("knowledge", "import", "desk", "many.md")
	fleettest.Equal(t, "lessons", len(fleettest.JSON[[]struct{}](o.Fleet, "knowledge", "list", "desk")), 201)
	fleettest.Equal(t, "replies, notes and orders", fmt.Sprint(len(o.answers()), len(o.noted()), len(o.tracker.posted())), "3 2 1")
	desk := o.Agent("desk")
	fleettest.Equal(t, "state and restarts", fmt.Sprint(desk.State, desk.Restarts), "running0")
	o.verify()
}
