package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (a *auditor) kernel(running Running) {
	for _, gap := range a.gaps {
		c := confinementGap
		c.fix = gap.Remedy()
		a.find(c, "", "%s", gap.Cause())
	}
	if len(a.gaps) == 0 {
		a.measured(noCapability, "", "this kernel has Landlock and seccomp; it does not show which processes Landlock holds")
	}
	if running.Err != nil {
		a.find(unreadableProcess, "", "the supervisor cannot be asked for its processes: %v", running.Err)
		return
	}
	for _, agent := range a.fleet.Agents {
		if pid := running.PIDs[agent.Name]; pid == 0 {
			a.measured(noCapability, agent.Name, "not running, so there is no process to examine")
		} else if err := a.process(agent, filepath.Join(a.proc, strconv.Itoa(pid))); err != nil {
			a.find(unreadableProcess, agent.Name, "%v", err)
		}
	}
}

// process examines one process, by its folder in /proc.
func (a *auditor) process(agent *fleet.Agent, dir string) error {
	for _, examine := range []func(*fleet.Agent, string) error{a.status, a.image, a.environment, a.openFiles} {
		if err := examine(agent, dir); err != nil {
			return err
		}
	}
	return nil
}

func readStatus(dir string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, "status"))
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields, err
}

func (a *auditor) status(agent *fleet.Agent, dir string) error {
	status, err := readStatus(dir)
	if err != nil {
		return err
	}
	if slices.Contains(strings.Fields(status["Uid"]), "0") || strings.Trim(status["CapPrm"], "0") != "" || status["NoNewPrivs"] != "1" {
		a.find(privileged, agent.Name, "the process is root, holds capabilities, or can gain privileges")
	} else {
		a.measured(nothingRuns, agent.Name, "the process is not root, holds no capability and can gain none")
	}
	if slices.Contains(a.gaps, confine.NoSeccomp) {
		return nil
	}
	// A container or a service manager filters the supervisor too, so a filter of the agent's own is one more.
	parent, err := readStatus(filepath.Join(a.proc, status["PPid"]))
	if err != nil {
		return err
	}
	if filters := status["Seccomp_filters"]; status["Seccomp"] != "2" || filters != "" && filters == parent["Seccomp_filters"] {
		a.find(unconfined, agent.Name, "the process has no seccomp filter of its own")
	} else {
		a.measured(noCapability, agent.Name, "the process runs under a seccomp filter")
	}
	return nil
}

func (a *auditor) image(agent *fleet.Agent, dir string) error {
	file, err := os.Open(filepath.Join(dir, "exe"))
	if err != nil {
		return err
	}
	defer file.Close()
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(file.Fd()), &stat); err != nil {
		return err
	}
	identity := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some systems
	if a.images[identity] == "" {
		a.images[identity] = hashOf(file)
	}
	if a.images[identity] != a.hashes[agent.Name] {
		a.find(staleBinary, agent.Name, "the process runs another binary than the one that the fleet file now names")
	} else {
		a.measured(noCapability, agent.Name, "the process runs the very binary that was read")
	}
	return nil
}

// environment only counts what it finds: the process can write there, and secrets lie there.
func (a *auditor) environment(agent *fleet.Agent, dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "environ"))
	if err != nil {
		return err
	}
	own := map[string]bool{"": true, wire.PinSecretEnv: agent.Secret != "", wire.ModelSecretEnv: agent.ModelSecret != ""}
	strays := 0
	for variable := range strings.SplitSeq(string(text), "\x00") {
		if name, _, _ := strings.Cut(variable, "="); !own[name] {
			strays++
		}
	}
	if strays > 0 {
		a.find(strayEnv, agent.Name, "the process has %d variables besides its own secrets", strays)
	} else {
		a.measured(ownSecrets, agent.Name, "the process's environment holds nothing but its own secrets")
	}
	return nil
}

// openFiles also only counts, since an agent chooses the names of its files.
func (a *auditor) openFiles(agent *fleet.Agent, dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, "fd"))
	if err != nil {
		return err
	}
	own, _ := filepath.EvalSymlinks(a.fleet.AgentDir(agent.Name))
	var files, sockets int
	for _, entry := range entries {
		link := filepath.Join(dir, "fd", entry.Name())
		target, err := os.Readlink(link)
		switch {
		case errors.Is(err, fs.ErrNotExist): // closed meanwhile
		case err != nil:
			return err
		case strings.HasPrefix(target, "socket:") && isNetworkSocket(link):
			sockets++
		case filepath.IsAbs(target) && target != os.DevNull && !inside(target, own) &&
			(agent.PinKind != adapters.PinFolder || !inside(target, agent.Pin)):
			files++
		}
	}
	if files > 0 {
		a.find(strayFile, agent.Name, "the process holds %d files outside its directory and its pin", files)
	} else {
		a.measured(oneAdapter, agent.Name, "the process holds no file outside its directory and its pin")
	}
	if sockets > 0 {
		a.find(straySocket, agent.Name, "the process holds %d network sockets", sockets)
	} else {
		a.measured(pinnedAdapter, agent.Name, "the process holds no network socket")
	}
	return nil
}

func inside(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// isNetworkSocket asks the kernel for the name of the socket's protocol.
func isNetworkSocket(link string) bool {
	var protocol [32]byte
	n, err := unix.Getxattr(link, "system.sockprotoname", protocol[:])
	return err == nil && !strings.HasPrefix(string(protocol[:n]), "UNIX")
}
