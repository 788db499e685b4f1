//go:build real && full

package deploy

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

func TestFullDist(t *testing.T) {
	dist := readableDir(t)
	run(t, fleettest.Root(t), "make", "dist", "DIST="+dist, "VERSION=v1.2.3")
	fleettest.Equal(t, "files with a sum", strings.Count(run(t, dist, "sha256sum", "--check", "SHA256SUMS"), "OK"), 4)
	for arch, processor := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		deb, unpacked := "bulkhead_1.2.3_"+arch+".deb", t.TempDir()
		contains(t, run(t, dist, "dpkg-deb", "--field", deb), "Version: 1.2.3\n", "Architecture: "+arch)
		run(t, dist, "dpkg-deb", "--extract", deb, unpacked)
		run(t, dist, "tar", "-xf", "bulkhead_1.2.3_linux_"+arch+".tar.gz", "-C", unpacked, "--strip-components=1")
		for _, program := range programs {
			isStaticFor(t, filepath.Join(unpacked, "usr/bin", program), processor)
			isStaticFor(t, filepath.Join(unpacked, "bin", program), processor)
		}
	}
	t.Run("deb", func(t *testing.T) { installsUpgradesAndPurges(boot(t, dist), dist) })
	t.Run("tarball", func(t *testing.T) {
		m := boot(t, dist)
		m.do("tar -xf " + dist + "/bulkhead_*_" + runtime.GOARCH + ".tar.gz -C /usr/local --strip-components=1 --no-overwrite-dir")
		m.do(manualBlock(t, "systemd-sysusers"))
		contains(t, m.do(firstRun), firstAnswer)
		startService(m).converse("hello")
	})
}

func isStaticFor(t *testing.T, path string, processor elf.Machine) {
	t.Helper()
	binary, err := elf.Open(path)
	must(t, err)
	defer binary.Close()
	fleettest.Equal(t, "the processor of "+path, binary.Machine, processor)
	fleettest.Equal(t, path+" is static", binary.Section(".interp") == nil, true)
}

func installsUpgradesAndPurges(m *machine, dist string) {
	t, install := m.t, "dpkg --install "+dist+"/bulkhead_1.2.3_"+runtime.GOARCH+".deb"
	m.do(install)
	for _, program := range programs {
		contains(t, m.do(program+" --version"), "v1.2.3")
	}
	contains(t, m.do("dpkg --listfiles bulkhead"), "/usr/share/bash-completion/completions/supervisor",
		"/usr/share/zsh/vendor-completions/_supervisor", "/usr/share/fish/vendor_completions.d/supervisor.fish",
		"/usr/lib/systemd/user/bulkhead@.service", "/usr/share/doc/bulkhead/docs/operations.md")
	contains(t, m.do(asAda+"sh -c '"+firstRun+"'"), firstAnswer)

	s := startService(m)
	s.converse("hello")
	before := s.property("MainPID")
	m.do(install)
	fleettest.Equal(t, "the upgrade restarted the fleet", s.property("MainPID") != before, true)
	s.converse("after the upgrade")

	m.do("dpkg --purge bulkhead")
	fleettest.Equal(t, "the fleet's process", s.property("MainPID"), "0")
	m.do("test ! -e /usr/bin/supervisor && test -s /etc/bulkhead/team.toml && test -s /var/lib/bulkhead/team/heads")
}
