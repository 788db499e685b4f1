package audit

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
)

func libraryPlan(t *testing.T) *plan.Plan {
	t.Helper()
	p, err := plan.Survey(t.Context(), writeFleet(t, library(t)))
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func TestLaunchedProcessPasses(t *testing.T) {
	p := libraryPlan(t)
	process, err := launch.Start(t.Context(), launch.Spec{
		Binary: p.Binaries["library"], Dir: p.AgentDir("library"), Folder: p.Agent("library").Pin, UID: p.UID, GID: p.GID,
	})
	must(t, err)
	defer process.Kill()
	running := Running{PIDs: map[string]int{"library": process.PID()}}
	report := Run(p, running)
	expect(t, report, "yyyyyyyy")
	seen := false
	for _, evidence := range report.Answers[0].Evidence {
		seen = seen || strings.Contains(evidence.Text, "runs under a seccomp filter")
	}
	if !seen {
		t.Errorf("the process was not examined: %v", report.Answers[0].Evidence)
	}
	process.Kill()
	expect(t, Run(p, running), "uuyuyyuu", "unreadable-process")
}

func TestUnconfinedProcessFails(t *testing.T) {
	p := libraryPlan(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()
	fleetFile, err := os.Open(p.Path)
	must(t, err)
	defer fleetFile.Close()

	process := exec.Command(filepath.Join(binaries, "careless"))
	process.Env, process.ExtraFiles = []string{"CARELESS=wait"}, []*os.File{socket, fleetFile}
	input, err := process.StdinPipe()
	must(t, err)
	output, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	defer func() { input.Close(); must(t, process.Wait()) }()
	_, err = output.Read(make([]byte, 1))
	must(t, err)

	// Privileges are told by the user and by no_new_privs, which a container may have set already.
	want := []string{"unconfined", "stale-binary", "stray-environment", "stray-file", "network-socket"}
	if own, _ := readStatus("/proc/self"); os.Geteuid() == 0 || own["NoNewPrivs"] != "1" {
		want = append(want, "privileged")
	}
	expect(t, Run(p, Running{PIDs: map[string]int{"library": process.Process.Pid}}), "nnynyynn", want...)
}
