//go:build real

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

var programs = []string{"supervisor", "episodes", "agent-chat", "agent-http", "agent-workspace"}

// makeInstall installs the programs that the tests have built, so the checkout is not written to.
func makeInstall(t *testing.T, variables ...string) {
	t.Helper()
	run(t, fleettest.Root(t), append([]string{"make", "install", "FROM=" + fleettest.Bin(t)}, variables...)...)
}

// manualBlock returns the block of code in the operations page that holds text, without sudo.
func manualBlock(t *testing.T, text string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(fleettest.Root(t), "docs/operations.md"))
	must(t, err)
	for i, part := range strings.Split(string(page), "```") {
		if _, code, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(code, text) {
			return strings.ReplaceAll(code, "sudo ", "")
		}
	}
	t.Fatalf("the page has no block with %q", text)
	return ""
}

// firstRun is a newcomer's first minute, as a shell script. Its output holds firstAnswer.
const (
	firstRun    = `cd "$(mktemp -d)" && supervisor init && echo "How do I add a document?" | supervisor run`
	firstAnswer = "welcome.md:"
)

// tryOutside runs firstRun with only the programs in bin, and a home of its own.
func tryOutside(t *testing.T, bin string) {
	t.Helper()
	home := t.TempDir()
	command := exec.Command("sh", "-c", firstRun)
	command.Dir, command.Env = home, []string{"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + home, "TMPDIR=" + home}
	out, err := command.CombinedOutput()
	contains(t, string(out), firstAnswer)
	must(t, err)
}

func TestRealMakeInstallAndUninstall(t *testing.T) {
	stage := filepath.Join(t.TempDir(), "a stage")
	variables := []string{"DESTDIR=" + stage, "PREFIX=/opt/bulkhead"}
	makeInstall(t, variables...)
	top := stage + "/opt/bulkhead"
	for _, program := range programs {
		contains(t, run(t, "", filepath.Join(top, "bin", program), "--version"), program)
	}
	contains(t, run(t, top, "cat", "lib/systemd/system/bulkhead@.service"),
		"ExecStart=/opt/bulkhead/bin/supervisor", "file:///opt/bulkhead/share/doc/bulkhead/docs/operations.md")
	run(t, top, "test", "-s", "share/doc/bulkhead/docs/operations.md")
	contains(t, run(t, top, "bash", "-c", ". share/bash-completion/completions/supervisor && complete -p supervisor"), "-C")
	contains(t, run(t, top, "env", "COMP_LINE=supervisor appr", "bin/supervisor"), "approvals")
	tryOutside(t, top+"/bin")

	run(t, fleettest.Root(t), append([]string{"make", "uninstall"}, variables...)...)
	fleettest.Equal(t, "files left", run(t, stage, "find", ".", "-type", "f"), "")
}

// The module comes from a clone of HEAD, and its dependencies from the local module cache.
func TestRealGoInstallFromAGitURL(t *testing.T) {
	const module = "github.com/bulkhead/bulkhead"
	dir := t.TempDir()
	run(t, dir, "git", "-c", "safe.directory=*", "clone", "--quiet", "--bare", fleettest.Root(t), "bulkhead.git")
	commit := strings.TrimSpace(run(t, dir, "git", "-C", "bulkhead.git", "rev-parse", "HEAD"))
	cache := strings.TrimSpace(run(t, dir, "go", "env", "GOMODCACHE"))
	run(t, dir, "env", "GOBIN="+dir+"/bin", "CGO_ENABLED=0", "GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off",
		"GOMODCACHE="+dir+"/modules", "GOPROXY=file://"+cache+"/cache/download", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+dir+"/bulkhead.git.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"go", "install", "-trimpath", "-modcacherw", module+"/cmd/...@"+commit)
	contains(t, run(t, dir, "bin/supervisor", "--version"), commit[:12])
	tryOutside(t, dir+"/bin")
}
