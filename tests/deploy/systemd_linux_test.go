//go:build real

package deploy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// asAda runs the rest of a command as the machine's ordinary user.
const asAda = "setpriv --reuid=ada --regid=ada --clear-groups env HOME=/home/ada XDG_RUNTIME_DIR=/run/ada "

// service is the fleet "team", run by the system unit.
type service struct {
	*machine
	services
}

// startService follows the manual's first install.
func startService(m *machine) service {
	m.t.Helper()
	s := service{m, m.startServices()}
	contains(m.t, m.do("supervisor init notes --chat telegram --user 42 -f team"),
		"/srv/bulkhead/team/notes", "/etc/bulkhead/team.credentials/TELEGRAM_TOKEN", "systemctl enable --now bulkhead@team")
	contains(m.t, m.do("supervisor check"), "/srv/bulkhead/team/notes", "team.credentials/TELEGRAM_TOKEN")
	m.write("/etc/bulkhead/team.toml", s.fleetFile("/srv/bulkhead/team/notes"))
	m.write("/etc/bulkhead/team.credentials/TELEGRAM_TOKEN", faketelegram.Token)
	m.do("supervisor approvals") // so that root, not systemd, makes the data directory
	m.do("supervisor check --connect && systemctl enable --now bulkhead@team")
	return s
}

func (s service) property(name string) string {
	s.t.Helper()
	return s.do("systemctl show bulkhead@team --value -p " + name)
}

func (s service) agents() []fleettest.Agent {
	s.t.Helper()
	return decode[struct{ Agents []fleettest.Agent }](s.machine, "supervisor status --json").Agents
}

// requestNote returns the id of a waiting append.
func (s service) requestNote(text string) string {
	s.t.Helper()
	s.telegram.Say(42, "note "+text)
	s.await("supervisor approvals --json | grep -q append")
	return decode[[]approval](s.machine, "supervisor approvals --json")[0].ID
}

func TestRealSystemUnit(t *testing.T) {
	m := boot(t)
	m.install()
	s := startService(m)
	for _, step := range []struct {
		name string
		run  func(service)
	}{
		{"ready", isReady}, {"approve", approves}, {"reload", reloads}, {"watchdog", survivesAHang},
		{"stop", stops}, {"restore", restores}, {"misspelt key", waitsOnABadFile}, {"second fleet", runsASecondFleet},
	} {
		t.Log(step.name)
		step.run(s)
	}
}

func isReady(s service) {
	for _, agent := range s.agents() {
		fleettest.Equal(s.t, agent.Name+" as systemctl returns", fmt.Sprint(agent.State, " ", agent.Confined), "running true")
	}
	s.converse("hello") // the fake takes only the token in the credential
	pid := s.property("MainPID")
	fleettest.Equal(s.t, "owners", s.do("stat -c %U /proc/"+pid+" /var/lib/bulkhead/team"), "bulkhead\nbulkhead")
	lacks(s.t, s.do("cat /proc/"+pid+"/environ; journalctl; systemctl show bulkhead@team"), faketelegram.Token)
	contains(s.t, s.expect(1, asAda+"supervisor status"), "sudo")
	s.do("supervisor audit")
}

func approves(s service) {
	s.do("supervisor approve " + s.requestNote("buy milk"))
	s.await(asAda + "grep -q 'buy milk' /srv/bulkhead/team/notes/inbox/inbox.md")
}

func reloads(s service) {
	before := s.agents()
	s.do(`sed -i '$a role = "Keep notes."' /etc/bulkhead/team.toml && systemctl reload bulkhead@team`)
	after := s.agents()
	fleettest.Equal(s.t, "desk's process is kept", after[0].PID, before[0].PID)
	fleettest.Equal(s.t, "notes' process is new", after[1].PID != before[1].PID, true)

	s.expect(1, `sed -i 's/^role/rloe/' /etc/bulkhead/team.toml && systemctl reload bulkhead@team`)
	s.converse("after a bad reload")
	fleettest.Equal(s.t, "notes' process", s.agents()[1].PID, after[1].PID)
	fleettest.Equal(s.t, "the unit", s.property("SubState"), "running")
	s.do(`sed -i 's/^rloe/role/' /etc/bulkhead/team.toml`)
}

func survivesAHang(s service) {
	fleettest.Equal(s.t, "the watchdog", s.property("WatchdogUSec"), "1min")
	s.write("/etc/systemd/system/bulkhead@team.service.d/quick.conf", "[Service]\nWatchdogSec=6s\nTimeoutAbortSec=1s\nRestartSec=100ms")
	s.do("systemctl daemon-reload && systemctl restart bulkhead@team")
	fed, pid := s.property("WatchdogTimestampMonotonic"), s.property("MainPID")
	fleettest.Eventually(s.t, "the watchdog to be fed", func() bool { return s.property("WatchdogTimestampMonotonic") != fed })
	fleettest.Equal(s.t, "the fed process", s.property("MainPID"), pid)

	s.do("kill -STOP " + pid)
	s.converse("during the hang")
	s.await("journalctl -u bulkhead@team | grep -q 'Watchdog timeout'")
	fleettest.Equal(s.t, "a new supervisor", s.property("MainPID") != pid, true)
	s.do("rm -r /etc/systemd/system/bulkhead@team.service.d && systemctl daemon-reload && systemctl restart bulkhead@team")
}

func stops(s service) {
	id := s.requestNote("call the bank")
	s.do("systemctl stop bulkhead@team")
	fleettest.Equal(s.t, "the result", s.property("Result"), "success")
	s.expect(1, "grep -s 'agent-[cw]' /proc/[0-9]*/cmdline")

	s.do("supervisor approve " + id)
	contains(s.t, s.expect(1, "supervisor run -f team"), "systemctl start bulkhead@team")
	fleettest.Equal(s.t, "what root's commands left as root's", s.do("find /var/lib/bulkhead/team ! -user bulkhead"), "")
	s.do("systemctl start bulkhead@team")
	s.await("grep -q 'call the bank' /srv/bulkhead/team/notes/inbox/inbox.md")
}

// restores runs the manual's own commands.
func restores(s service) {
	id := s.requestNote("water the plants")
	s.do("cd /root\n" + manualBlock(s.t, "tar -czf"))
	s.do("systemctl stop bulkhead@team && rm -r /etc/bulkhead /var/lib/bulkhead /srv/bulkhead")
	s.do("cd /root\n" + manualBlock(s.t, "tar -xzf"))
	s.do("supervisor approve " + id)
	s.await("grep -q 'water the plants' /srv/bulkhead/team/notes/inbox/inbox.md")
	contains(s.t, s.do("cat /srv/bulkhead/team/notes/inbox/inbox.md"), "buy milk")
}

func waitsOnABadFile(s service) {
	s.expect(1, `sed -i 's/^role/rloe/' /etc/bulkhead/team.toml && systemctl restart bulkhead@team`)
	// A unit that was to be restarted would be "activating".
	fleettest.Equal(s.t, "the end", s.property("ActiveState")+" "+s.property("ExecMainStatus")+" "+s.property("NRestarts"), "failed 78 0")
	s.await(`journalctl -t bulkhead --since -1min | grep 'team.toml:[0-9].*rloe.*role'`)
	s.do(`sed -i 's/^rloe/role/' /etc/bulkhead/team.toml && systemctl start bulkhead@team`)
}

// runsASecondFleet has no credentials, and pins a folder in a home by the manual's drop-in.
func runsASecondFleet(s service) {
	s.write("/etc/bulkhead/home.toml", "version = 1\n[agents.notes]\nrun = \"agent-workspace\"\npin = \"/home/ada/notes\"\nwritable = [\"inbox\"]")
	s.do("umask 077; " + asAda + "mkdir -p /home/ada/notes/inbox")
	s.expect(1, "systemctl start bulkhead@home")
	s.write("/etc/systemd/system/bulkhead@home.service.d/override.conf", manualBlock(s.t, "BindPaths"))
	s.do(manualBlock(s.t, "setfacl") + "systemctl daemon-reload && systemctl start bulkhead@home")
	inside := "nsenter --mount --target $(systemctl show bulkhead@home --value -p MainPID) "
	s.do(inside + "setpriv --reuid=bulkhead --regid=bulkhead --clear-groups touch /home/ada/notes/inbox/new.md")
	s.do(asAda + "test -w /home/ada/notes/inbox/new.md")
	fleettest.Equal(s.t, "the data that it sees", s.do(inside+"ls /var/lib/bulkhead"), "home")
	contains(s.t, s.expect(2, "supervisor status"), "-f home or -f team")
	contains(s.t, s.do("supervisor status -f home --json"), `"state": "running"`)
	contains(s.t, s.expect(78, "supervisor status -f fleet.toml"), "no such fleet file")

	s.write("/etc/bulkhead/copied.toml", "data = \"data\"\n"+s.fleetFile("/srv/bulkhead/team/notes"))
	contains(s.t, s.expect(78, "supervisor check -f copied"), "/var/lib/bulkhead/copied")
	s.do("supervisor init -f remote --model openai")
	contains(s.t, s.expect(78, "supervisor check -f remote"), "TRUSTED_LLM_HOSTS")
	s.write("/etc/bulkhead/remote.credentials/TRUSTED_LLM_HOSTS", "api.openai.com")
	contains(s.t, s.do("supervisor check -f remote"), "a service has no terminal")
}

func TestRealUserUnit(t *testing.T) {
	m := boot(t)
	m.install()
	s := m.startServices()
	m.write("/etc/systemd/system/ada.service", `[Service]
Type=notify
User=ada
Delegate=yes
RuntimeDirectory=ada
Environment=XDG_RUNTIME_DIR=/run/ada
ExecStart=/usr/lib/systemd/systemd --user --unit=basic.target`)
	m.do("systemctl start ada")
	contains(t, m.do(asAda+"supervisor init notes --chat telegram --user 42 -f mine"), "systemctl --user enable --now bulkhead@mine")
	m.write("/home/ada/.config/bulkhead/mine.toml", s.fleetFile("/home/ada/.local/share/bulkhead/mine/notes"))
	m.write("/home/ada/.config/bulkhead/mine.credentials/TELEGRAM_TOKEN", faketelegram.Token)
	m.do(asAda + "systemctl --user enable --now bulkhead@mine")
	s.converse("hello")
	m.do(asAda + "systemctl --user reload bulkhead@mine")
	contains(t, m.do(asAda+"supervisor status"), "has been running", "Confinement: full")
	m.do(asAda + "systemctl --user stop bulkhead@mine")
	m.do(asAda + "episodes verify /home/ada/.local/state/bulkhead/mine/agents/desk")
}

// bootWithLlama also gives the machine llama-server, and the libraries beside it.
func bootWithLlama(t *testing.T) *machine {
	server, err := exec.LookPath("llama-server")
	must(t, err)
	server, err = filepath.EvalSymlinks(server)
	must(t, err)
	m := boot(t, filepath.Dir(filepath.Dir(server)))
	m.install()
	m.do(fmt.Sprintf("test -x /usr/local/bin/llama-server || ln -s '%s' /usr/local/bin/", server))
	return m
}

func TestRealUnitsVerifyAndAreLittleExposed(t *testing.T) {
	m := bootWithLlama(t)
	const verify = "systemd-analyze verify --recursive-errors=no "
	m.do("cd /usr/local/lib/systemd/system && " + verify + "bulkhead*")
	m.do("XDG_RUNTIME_DIR=/run " + verify + "--user /usr/local/share/systemd/user/bulkhead@.service")
	m.do("sed s/ProtectClock/ProtectClok/ /usr/local/lib/systemd/system/bulkhead@.service > /tmp/misspelt@.service")
	contains(t, m.expect(1, verify+"/tmp/misspelt@.service"), "ProtectClok")
	for _, unit := range []string{"bulkhead@", "bulkhead-model", "bulkhead-model-proxy"} {
		report := m.do("systemd-analyze security --offline=true --threshold=20 /usr/local/lib/systemd/system/" + unit + ".service")
		t.Log(report[strings.LastIndex(report, "\n")+1:])
	}
}

func TestRealModelUnitAnswersAndCannotCallOut(t *testing.T) {
	m := bootWithLlama(t)
	neighbour := m.startServices().telegram.URL
	// With no model, llama-server still serves its API.
	m.write("/etc/systemd/system/bulkhead-model.service.d/empty.conf", "[Service]\nUnsetEnvironment=LLAMA_ARG_MODEL")
	m.do("systemctl enable --now bulkhead-model-proxy.socket")
	m.await("curl -sf http://127.0.0.1:8080/health")

	inside := "nsenter --net --target $(systemctl show bulkhead-model --value -p MainPID) "
	m.do(inside + "curl -sf http://127.0.0.1:8080/health")
	const noConnection = 7
	m.expect(noConnection, inside+"curl -s "+neighbour)
	m.do("curl -s " + neighbour)
	fleettest.Equal(t, "its interfaces", m.do(inside+"grep -o '[a-z0-9]*:' /proc/self/net/dev"), "lo:")
}
