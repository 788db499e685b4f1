package confine

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// The versions of Landlock that brought the rights which matter here. Ports, signals
// and sockets came later, and seccomp denies those on any version.
const (
	abiRefer    = 2
	abiTruncate = 3
)

const (
	readRights  = ll.AccessFSReadFile | ll.AccessFSReadDir
	writeRights = readRights | ll.AccessFSWriteFile | ll.AccessFSTruncate |
		ll.AccessFSMakeReg | ll.AccessFSMakeDir | ll.AccessFSRemoveFile | ll.AccessFSRemoveDir
)

var landlockABI = sync.OnceValue(func() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
})

var hasSeccomp = sync.OnceValue(func() bool {
	return (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") && seccomp.Supported()
})

// Missing lists the protections that this machine lacks.
func Missing() []Gap { return gapsOf(landlockABI(), hasSeccomp()) }

func gapsOf(abi int, filters bool) []Gap {
	var missing []Gap
	if abi == 0 {
		missing = append(missing, NoLandlock)
	} else if abi < abiTruncate {
		missing = append(missing, NoTruncate)
	}
	if !filters {
		missing = append(missing, NoSeccomp)
	}
	return missing
}

// Ruleset builds the Landlock ruleset that allows g and nothing else: no other
// file, no port, no signal to another process. It is nil where there is no Landlock.
func (g Grant) Ruleset() (*os.File, error) {
	if landlockABI() == 0 {
		return nil, nil
	}
	write := landlock.AccessFSSet(writeRights)
	if landlockABI() >= abiRefer {
		// Asking an older kernel for this right would make the library restrict nothing.
		write |= ll.AccessFSRefer
	}
	rules := []landlock.Rule{
		landlock.PathAccess(readRights, pathsOf(g.Read)...),
		landlock.PathAccess(write, pathsOf(g.Write)...),
	}
	if g.Libraries {
		rules = append(rules, landlock.PathAccess(ll.AccessFSReadFile|ll.AccessFSExecute, libraries()...).IgnoreIfMissing())
	}
	fd, _, err := landlock.V10.BestEffort().NewRulesetFD(rules...)
	runtime.KeepAlive(g)
	if err != nil {
		return nil, fmt.Errorf("build the Landlock ruleset: %w", err)
	}
	if fd < 0 {
		return nil, fmt.Errorf("the kernel has Landlock %d, but no ruleset could be built for it", landlockABI())
	}
	return os.NewFile(uintptr(fd), "ruleset"), nil
}

func pathsOf(files []*os.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	}
	return paths
}
