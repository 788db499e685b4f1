// Package fleettest runs whole fleets of the real binaries, for tests.
//
// The binaries are built once for each test process, with the race detector if the
// test has it. A fleet lives in a folder of its own and is stopped when its test ends.
package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var binaries struct {
	once sync.Once
	dir  string
	err  error
}

// Main runs a package's tests and removes the binaries. Call it from TestMain.
func Main(m *testing.M) {
	status := m.Run()
	if binaries.dir != "" {
		os.RemoveAll(binaries.dir)
	}
	os.Exit(status)
}

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	Must(t, err)
	return strings.TrimSpace(string(out))
}

// Bin returns the folder that holds every program of the project.
func Bin(t testing.TB) string {
	t.Helper()
	binaries.once.Do(func() {
		if binaries.dir, binaries.err = os.MkdirTemp("", "bulkhead-bin"); binaries.err != nil {
			return
		}
		build := exec.Command("go", "build", "-o", binaries.dir+string(filepath.Separator), "./cmd/...", "./examples/sampleapi")
		build.Dir, build.Env = Root(t), os.Environ()
		if Race() {
			build.Args = slices.Insert(build.Args, 2, "-race")
		} else {
			// These are the flags of `make build`, so the two share a build cache.
			build.Args, build.Env = slices.Insert(build.Args, 2, "-trimpath"), append(build.Env, "CGO_ENABLED=0")
		}
		if out, err := build.CombinedOutput(); err != nil {
			binaries.err = fmt.Errorf("build the programs: %w\n%s", err, out)
			return
		}
		binaries.err = os.Chmod(binaries.dir, 0o755)
	})
	Must(t, binaries.err)
	return binaries.dir
}

// Race reports whether this test, and so the binaries, have the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
