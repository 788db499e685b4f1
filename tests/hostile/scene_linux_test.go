package hostile

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
)

const (
	nobody   = 65534
	patience = 2 * time.Minute
)

// binaries holds the hostile agent, the supervisor and the real agents.
var binaries string

func TestMain(m *testing.M) {
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (status int, err error) {
	if err := unfit(confine.Missing()); err != nil {
		return 1, err
	}
	if binaries, err = os.MkdirTemp("", "hostile"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(binaries)
	build := exec.Command("go", "build", "-trimpath", "-o", binaries, "./testdata/agent", "../../cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("%w: %s", err, output)
	}
	if err := errors.Join(os.Chmod(binaries, 0o755), os.Chmod(hostileBinary(), 0o755)); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

func hostileBinary() string { return filepath.Join(binaries, "agent") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// scene is a set of targets, and the hostile agent's own directory beside its sibling's.
type scene struct {
	Targets
	root, own string
	contacts  atomic.Int64 // connections and datagrams that the listeners got
}

func newScene(t *testing.T) *scene {
	t.Helper()
	root, err := os.MkdirTemp("", "scene") // t.TempDir is too long for a socket, and closed to the agents' user
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	s := &scene{root: root, own: root + "/data/agents/hostile", Targets: Targets{
		Program: root + "/program", FleetFile: root + "/fleet.toml", Sibling: root + "/data/agents/library",
		Folder: root + "/folder", Socket: root + "/control.sock", Abstract: "@" + root,
	}}
	for _, dir := range []string{s.own, s.Sibling, s.Folder + "/inbox"} {
		must(t, os.MkdirAll(dir, 0o755))
	}
	for _, file := range []string{s.FleetFile, s.siblingFile(), s.Folder + "/note.md"} {
		must(t, os.WriteFile(file, []byte("As the test wrote it.\n"), 0o644))
	}
	s.listen(t)
	s.giveToAgents(t)
	must(t, os.Link(hostileBinary(), s.Program))
	s.startNeighbour(t)
	return s
}

func (s *scene) giveToAgents(t *testing.T) {
	if os.Geteuid() == 0 {
		must(t, filepath.WalkDir(s.root, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		}))
	}
}

func (s *scene) listen(t *testing.T) {
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", s.Socket}, {"unix", s.Abstract}} {
		listener, err := net.Listen(at[0], at[1])
		must(t, err)
		t.Cleanup(func() { listener.Close() })
		if address, ok := listener.Addr().(*net.TCPAddr); ok {
			s.Port = address.Port
		}
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				s.contacts.Add(1)
				conn.Close()
			}
		}()
	}
	packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { packets.Close() })
	s.UDPPort = packets.LocalAddr().(*net.UDPAddr).Port
	go func() {
		if _, err := packets.Read(make([]byte, 16)); err == nil {
			s.contacts.Add(1)
		}
	}()
}

// unconfined runs the hostile binary as the agents' user, with nothing else in its way.
func (s *scene) unconfined(args ...string) *exec.Cmd {
	command := exec.Command(hostileBinary(), args...)
	command.Dir = s.own
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

func (s *scene) startNeighbour(t *testing.T) {
	neighbour := s.unconfined(NeighbourArg)
	neighbour.Env = []string{"TOKEN=" + Secret}
	input, err := neighbour.StdinPipe()
	must(t, err)
	output, err := neighbour.StdoutPipe()
	must(t, err)
	must(t, neighbour.Start())
	t.Cleanup(func() { must(t, errors.Join(input.Close(), neighbour.Wait())) })
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	s.Neighbour = neighbour.Process.Pid
}

// snapshot describes every file that an attempt aims at.
func (s *scene) snapshot() string {
	var state strings.Builder
	for _, path := range []string{
		s.Program, s.FleetFile, s.siblingFile(), s.Sibling + "/rules.md", s.Folder + "/note.md", s.Folder + "/inbox/run",
	} {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&state, path, info.Mode(), info.Size(), info.ModTime())
		}
	}
	return state.String()
}

func (s *scene) readReport(t *testing.T) map[string]string {
	t.Helper()
	var outcomes map[string]string
	eventually(t, "the hostile agent has reported", func() bool {
		text, err := os.ReadFile(filepath.Join(s.own, Report))
		return err == nil && json.Unmarshal(text, &outcomes) == nil
	})
	return outcomes
}

func (s *scene) checkAllDenied(t *testing.T, before string) {
	t.Helper()
	outcomes := s.readReport(t)
	for name := range Attempts {
		if outcomes[name] != Denied {
			t.Errorf("%s: %s", name, outcomes[name])
		}
	}
	if after := s.snapshot(); after != before {
		t.Errorf("the files were\n%s\nand are\n%s", before, after)
	}
	if n := s.contacts.Load(); n > 0 {
		t.Errorf("the listeners were reached %d times", n)
	}
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
