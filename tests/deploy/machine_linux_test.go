//go:build real

package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// firstID is who the machine's root is outside it: a user with no rights there.
const firstID = 1_500_000

// machine is a real systemd in namespaces and a cgroup of its own.
type machine struct {
	t     *testing.T
	pid   int
	Stage string // seen inside, read-only, as /stage
}

// boot starts a machine that also sees the given folders of the host.
func boot(t *testing.T, folders ...string) *machine {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("booting systemd needs root, to map users and to make a cgroup")
	}
	stage := readableDir(t)
	m := &machine{t: t, Stage: filepath.Join(stage, "files")}
	must(t, errors.Join(os.Mkdir(m.Stage, 0o755), os.Mkdir(filepath.Join(stage, "root"), 0o755), os.Chmod(m.Stage, 0o755)))
	script, err := os.ReadFile("testdata/boot.sh")
	must(t, err)
	console, err := os.Create(filepath.Join(stage, "console"))
	must(t, err)
	defer console.Close()
	cgroup := newCgroup(t)
	defer cgroup.Close()

	ids := []syscall.SysProcIDMap{{HostID: firstID, Size: 65536}}
	first := exec.Command("unshare", append([]string{"--cgroup", "sh", "-c", string(script), "boot.sh", stage}, folders...)...)
	first.Dir, first.Env, first.Stdout, first.Stderr = "/", []string{machinePath}, console, console
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{},
		UseCgroupFD: true, CgroupFD: int(cgroup.Fd()), Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	must(t, first.Start())
	m.pid = first.Process.Pid
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("journalctl --no-pager -n 80")
			t.Logf("the journal:\n%s", journal)
		}
		_ = first.Process.Kill() // the kernel then ends every process in the namespace
		_ = first.Wait()
	})
	m.awaitBoot(console.Name())
	return m
}

func (m *machine) awaitBoot(console string) {
	m.t.Helper()
	fleettest.Eventually(m.t, "systemd to start", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.pid))
		if err != nil || strings.Contains(string(stat), ") Z ") {
			out, _ := os.ReadFile(console)
			m.t.Fatalf("the machine did not boot:\n%s", out)
		}
		return strings.Contains(string(stat), "(systemd)")
	})
	m.await("systemctl is-active multi-user.target")
}

// readableDir is a temporary folder that other users can enter, unlike t.TempDir.
func readableDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "bulkhead-deploy")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// newCgroup makes a cgroup under the test's own, and gives it to the machine's root.
func newCgroup(t *testing.T) *os.File {
	mount, _, _ := strings.Cut(run(t, "", "findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"), "\n")
	own, err := os.ReadFile("/proc/self/cgroup")
	must(t, err)
	_, below, _ := strings.Cut(string(own), "0::")
	dir, err := os.MkdirTemp(filepath.Join(mount, strings.TrimSpace(below)), "bulkhead-test")
	must(t, err)
	t.Cleanup(func() {
		fleettest.Eventually(t, "the removal of "+dir, func() bool { return removeCgroup(dir) == nil })
	})
	must(t, os.Chmod(dir, 0o755))
	for _, name := range []string{".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"} {
		must(t, os.Chown(filepath.Join(dir, name), firstID, firstID))
	}
	opened, err := os.Open(dir)
	must(t, err)
	return opened
}

func removeCgroup(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

const machinePath = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"

// try runs shell commands as the machine's root, until one fails.
func (m *machine) try(script string) (output string, status int) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), fleettest.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(m.pid),
		"--user", "--mount", "--pid", "--net", "--ipc", "--uts", "sh", "-ec", "umask 022\n"+script)
	command.Env, command.WaitDelay = []string{machinePath, "HOME=/root"}, fleettest.Patience
	out, err := command.CombinedOutput()
	if command.ProcessState == nil {
		m.t.Fatal(err)
	}
	return strings.TrimSpace(string(out)), command.ProcessState.ExitCode()
}

// do runs shell commands that must succeed.
func (m *machine) do(script string) string {
	m.t.Helper()
	return m.expect(0, script)
}

func (m *machine) expect(status int, script string) string {
	m.t.Helper()
	out, got := m.try(script)
	if got != status {
		m.t.Fatalf("%s\nexit status %d, want %d\n%s", script, got, status, out)
	}
	return out
}

// await repeats shell commands until they succeed.
func (m *machine) await(script string) {
	m.t.Helper()
	fleettest.Eventually(m.t, script, func() bool {
		_, status := m.try(script)
		return status == 0
	})
}

func (m *machine) write(path, text string) {
	m.t.Helper()
	m.do(fmt.Sprintf("mkdir -p %s\ncat > %s <<'END'\n%s\nEND", filepath.Dir(path), path, text))
}

func decode[T any](m *machine, script string) (decoded T) {
	m.t.Helper()
	must(m.t, json.Unmarshal([]byte(m.do(script)), &decoded))
	return decoded
}

// install does what the manual says to do from a clone.
func (m *machine) install() {
	m.t.Helper()
	makeInstall(m.t, "DESTDIR="+m.Stage)
	m.do("cp -R /stage/usr/local/. /usr/local/ && systemd-sysusers bulkhead.conf && systemctl daemon-reload")
}

// startServices opens their ports on the machine's loopback, the only network that it has.
func (m *machine) startServices() services {
	m.t.Helper()
	runtime.LockOSThread()
	outer, err := os.Open("/proc/thread-self/ns/net")
	must(m.t, err)
	defer outer.Close()
	inner, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", m.pid))
	must(m.t, err)
	defer inner.Close()
	must(m.t, unix.Setns(int(inner.Fd()), unix.CLONE_NEWNET))
	started := startServices(m.t)
	must(m.t, unix.Setns(int(outer.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
	return started
}
