package daemon_test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/porttest"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAgentsRunApartAndStopInOrder(t *testing.T) {
	t.Setenv("ONE_KEY", "the-first-secret")
	t.Setenv("CREDENTIALS_DIRECTORY", t.TempDir())
	must(t, os.WriteFile(filepath.Join(os.Getenv("CREDENTIALS_DIRECTORY"), "TWO_KEY"), []byte("the-second-secret\n"), 0o600))
	r := newRig(t, puppet("one", `secret = "ONE_KEY"`), puppet("two", `secret = "TWO_KEY"`)).run()
	pids := map[string]int{}
	for name, secret := range map[string]string{"one": "the-first-secret", "two": "the-second-secret"} {
		environment := strings.Join(call(r, name, self, wire.None{}).Environment, " ")
		if !strings.Contains(environment, wire.PinSecretEnv+"="+secret) || strings.Count(environment, "-secret") != 1 {
			t.Errorf("%s has the environment %s", name, environment)
		}
		pids[name] = r.status(name).PID
	}
	must(t, r.stop())
	for name, pid := range pids {
		get(os.Stat(filepath.Join(r.data, "agents", name, "stopped")))(t)
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) || r.status(name).State != daemon.Stopped {
			t.Errorf("%s outlived the run: %v", name, err)
		}
	}
	for line := range strings.Lines(r.text(".log")) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "-secret") {
			t.Errorf("the log has %s", line)
		}
	}
}

func TestAMissingSecretIsNamed(t *testing.T) {
	_, err := newRig(t, puppet("one", `secret = "ABSENT_KEY"`)).open()
	if _, is := errors.AsType[*fleet.Error](err); !is {
		t.Errorf("%v is no configuration error", err)
	}
	wantError(t, err, "ABSENT_KEY")
}

func TestASecondSupervisorIsRefused(t *testing.T) {
	r := newRig(t, puppet("one")).run()
	if _, err := r.open(); !errors.Is(err, daemon.ErrLocked) || r.status("one").State != daemon.Running {
		t.Errorf("got %v, and the first is %s", err, r.status("one").State)
	}
}

func TestACrashedAgentIsRestartedAlone(t *testing.T) {
	r := newRig(t, puppet("one"), puppet("two")).run()
	other := r.status("two").PID
	must(t, syscall.Kill(r.status("one").PID, syscall.SIGKILL))
	r.await("a restart", func() bool { s := r.status("one"); return s.Restarts == 1 && s.State == daemon.Running })
	r.awaitLog("it ended: signal: killed")
	if r.status("two").PID != other {
		t.Error("the other agent was restarted too")
	}
}

// sabotage makes the puppet refuse to start until the returned file is removed.
func (r *rig) sabotage(name string) string {
	file := filepath.Join(r.data, "agents", name, "broken")
	must(r.T, os.MkdirAll(filepath.Dir(file), 0o700))
	must(r.T, os.WriteFile(file, nil, 0o600))
	return file
}

func TestAnAgentThatCannotStartFailsAndCanRecover(t *testing.T) {
	r := newRig(t, puppet("one"))
	broken := r.sabotage("one")
	r.run().await("the state failed", func() bool { return r.status("one").State == daemon.Failed })
	refusal := filepath.Join(r.data, "logs", "one.refusal")
	if reason := r.status("one").Reason; !strings.Contains(reason, refusal) || strings.Contains(reason+r.text(".log"), "CANARY") {
		t.Errorf("the reason is %q, and the log:\n%s", reason, r.text(".log"))
	}
	wantError(t, r.Act(t.Context(), "one", daemon.Start), "did not start")
	must(t, os.Remove(broken))
	r.act("one", daemon.Start)
	if kept := get(os.ReadFile(refusal))(t); string(kept) != "CANARY\n" || r.status("one").State != daemon.Running {
		t.Errorf("the refusal is %q, and the state %s", kept, r.status("one").State)
	}
}

func TestAProblemIsExplainedAndOutsideTextIsNot(t *testing.T) {
	r := newRig(t, puppet("one")).run()
	refused := wire.Problem{Code: wire.FileRefused, File: "identity.md", Line: 3, Rule: "override"}
	hostile := wire.Problem{Code: "CANARY", Fault: "CANARY", File: "CANARY", Rule: "CANARY", Trace: "CANARY"}
	call(r, "one", feel, wire.Health{
		Problems: []wire.Problem{refused, hostile}, Strangers: []string{"42", "say CANARY"}, Finished: true,
		Warnings: []wire.Warning{{Seq: 1, Problem: wire.Problem{Code: wire.HopLimit}}},
	})
	r.awaitLog("(identity.md, line 3, rule override)")
	status := r.status("one")
	if status.State != daemon.Degraded || status.Problems[0].Remedy != refused.Remedy() || !slices.Equal(status.Strangers, []string{"42"}) {
		t.Errorf("the status is %+v", status)
	}
	call(r, "one", feel, wire.Health{Warnings: []wire.Warning{{Seq: 1, Problem: wire.Problem{Code: wire.HopLimit}}}})
	r.awaitLog("no longer so")
	log := r.text(".log")
	if strings.Contains(log+string(get(json.Marshal(status))(t)), "CANARY") || strings.Count(log, "hop_limit") != 1 {
		t.Errorf("the status is %+v, and the log:\n%s", status, log)
	}
	if state := r.status("one").State; state != daemon.Running {
		t.Errorf("after saying that it had finished, it is %s", state)
	}
}

func TestTheTerminalSurvivesARestartAndIsDrained(t *testing.T) {
	r := newRig(t, puppet("desk", `pin = "terminal"`)).run()
	r.say("first\n")
	r.await("the first reply", func() bool { return r.text(".out") == "first\n" })
	must(t, syscall.Kill(r.status("desk").PID, syscall.SIGKILL))
	r.awaitLog("it ended")
	rest := strings.Repeat("and more\n", 50_000)
	r.say(rest)
	r.in.Close()
	must(t, r.awaitEnd())
	if got := r.text(".out"); got != "first\n"+rest {
		t.Errorf("%d bytes came out", len(got))
	}
}

func TestARunEndsIfItsTerminalAgentCannotStart(t *testing.T) {
	r := newRig(t, puppet("desk", `pin = "terminal"`))
	r.sabotage("desk")
	wantError(t, r.run().awaitEnd(), "desk, which has the terminal, cannot start")
}

func TestALogsHeadIsKeptUntilTheOperatorAcceptsAnother(t *testing.T) {
	r := newRig(t, puppet("one")).run()
	head := func(seq uint64) wire.Head { return wire.Head{Seq: seq, Hash: strings.Repeat("a", 64)} }
	anchor := func() wire.Head { return call(r, "one", self, wire.None{}).Config.Anchor }
	call(r, "one", feel, wire.Health{Head: head(7)})
	must(t, r.stop())
	r.run()
	for _, health := range []wire.Health{{Head: head(3)}, {Head: head(9), Problems: []wire.Problem{{Code: wire.LogRewritten}}}} {
		call(r, "one", feel, health)
		r.status("one")
		r.act("one", daemon.Restart)
		if anchor() != head(7) {
			t.Fatalf("after %+v the anchor is %+v", health, anchor())
		}
	}
	r.act("one", daemon.AcceptLog)
	must(t, r.stop())
	if anchor() != (wire.Head{}) {
		t.Errorf("the anchor is still %+v", anchor())
	}
}

func TestHeadsThatCannotBeReadAreNotOverwritten(t *testing.T) {
	for text, words := range map[string]string{`{"version":2,"heads":[]}`: "upgrade", `{"vers`: "damaged"} {
		r := newRig(t, puppet("one"))
		file := filepath.Join(r.data, "heads")
		must(t, errors.Join(os.Mkdir(r.data, 0o700), os.WriteFile(file, []byte(text), 0o600)))
		_, err := r.open()
		wantError(t, err, words)
		if now := get(os.ReadFile(file))(t); string(now) != text {
			t.Errorf("the file became %s", now)
		}
	}
}

func TestSystemdIsTold(t *testing.T) {
	t.Chdir(t.TempDir())
	systemd := get(net.ListenPacket("unixgram", "notify"))(t)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", "notify")
	t.Setenv("WATCHDOG_USEC", "3000000")
	expect := func(states ...string) {
		must(t, systemd.SetDeadline(time.Now().Add(patience)))
		for buffer := make([]byte, 200); len(states) > 0; {
			n, _, err := systemd.ReadFrom(buffer)
			must(t, err)
			states = slices.DeleteFunc(states, func(state string) bool { return strings.HasPrefix(string(buffer[:n]), state) })
		}
	}
	r := newRig(t, puppet("one")).run()
	expect("READY=1", "WATCHDOG=1")
	get(r.Reload(t.Context()))(t)
	expect("RELOADING=1\nMONOTONIC_USEC=")
	expect("READY=1")
	must(t, r.stop())
	expect("STOPPING=1")
}

func TestMetricsAndHealthAreReadOnly(t *testing.T) {
	address := porttest.Address(t)
	r := newRig(t, `metrics = "`+address+`"`, puppet("one")).run()
	fetch := func(method, path string) (int, string) {
		response, err := http.DefaultClient.Do(get(http.NewRequest(method, "http://"+address+path, nil))(t))
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode, string(get(io.ReadAll(response.Body))(t))
	}
	if code, _ := fetch(http.MethodGet, "/healthz"); code != http.StatusOK {
		t.Errorf("a healthy fleet gave %d", code)
	}
	if code, _ := fetch(http.MethodPost, "/metrics"); code != http.StatusMethodNotAllowed {
		t.Errorf("POST gave %d", code)
	}
	call(r, "one", feel, wire.Health{Backlog: 4, Problems: []wire.Problem{{Code: wire.OverBudget}, {Code: wire.OverBudget}, {Code: "CANARY"}}})
	r.await("503", func() bool {
		code, _ := fetch(http.MethodGet, "/healthz")
		return code == http.StatusServiceUnavailable
	})
	_, metrics := fetch(http.MethodGet, "/metrics")
	want := regexp.MustCompile(`(?s)backlog{agent="one"} 4\n.*code="over_budget"} 2\n.*state="degraded"} 1\n`)
	if !want.MatchString(metrics) || strings.Contains(metrics, "CANARY") {
		t.Errorf("the metrics are:\n%s", metrics)
	}
}
