package daemon_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	someID     = "0123456789abcdef0123456789abcdef"
	readsNews  = `reads = ["steady.news"]` + "\nmodel = \"main\""
	localModel = "[models.main]\napi = \"keyword\""
)

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	t.Setenv("KEY", "the-old-secret")
	r := newRig(t, localModel, puppet("steady"), puppet("edited", readsNews), puppet("gone"), puppet("keyed", `secret = "KEY"`), puppet("resting")).run()
	steady := r.status("steady").PID
	r.act("resting", daemon.Stop)
	call(r, "steady", publish, someID)

	t.Setenv("KEY", "the-new-secret")
	r.write("# Moving a table to another line is no change.\n", localModel, puppet("new"), puppet("steady"),
		puppet("edited", readsNews, `role = "Be brief."`), puppet("keyed", `secret = "KEY"`), puppet("resting", "limits.hops = 3"))
	want := daemon.Reloaded{Added: []string{"new"}, Changed: []string{"edited", "keyed", "resting"}, Removed: []string{"gone"}, Warnings: []fleet.Problem{}, Down: []string{}}
	got := get(r.Reload(t.Context()))(t)
	if got.Warnings = got.Warnings[:0]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if r.status("steady").PID != steady || r.status("new").State != daemon.Running || r.status("resting").State != daemon.Stopped {
		t.Errorf("the fleet is %+v", get(r.Status(t.Context()))(t))
	}
	if call(r, "edited", self, wire.None{}).Config.Role != "Be brief." || call(r, "edited", read, "steady") != someID {
		t.Error("the edited agent has its old role, or lost its message")
	}
	get(os.Stat(filepath.Join(r.data, "agents", "gone", "stopped")))(t)
	wantError(t, r.Act(t.Context(), "gone", daemon.Start), `no agent named "gone"`)
	r.act("steady", daemon.Restart)
}

func TestABadFileChangesNothing(t *testing.T) {
	r := newRig(t, puppet("one")).run()
	before := r.status("one").PID
	for words, tables := range map[string][]string{
		"rolle":                  {puppet("one", `rolle = "x"`)},
		"ABSENT_KEY":             {puppet("two", `secret = "ABSENT_KEY"`)},
		"restart the supervisor": {`metrics = "127.0.0.1:9"`, puppet("two")},
	} {
		r.write(tables...)
		_, err := r.Reload(t.Context())
		wantError(t, err, words)
		if _, is := errors.AsType[*fleet.Error](err); !is || r.status("one").PID != before {
			t.Errorf("%v is no configuration error, or the agent was restarted", err)
		}
	}
}

func TestReloadIsOnlyForTheFileThatRuns(t *testing.T) {
	r := newRig(t, puppet("one"))
	if _, err := r.Reload(t.Context()); !errors.Is(err, daemon.ErrNotRunning) {
		t.Errorf("with no supervisor: %v", err)
	}
	r.run()
	must(t, os.WriteFile(r.file+".other", []byte("version = 1"), 0o600))
	_, err := get(control.Open(r.file + ".other"))(t).Reload(t.Context())
	wantError(t, err, "reload that file")
}

func TestMessagesWaitForAStoppedAgent(t *testing.T) {
	r := newRig(t, localModel, puppet("steady"), puppet("reader", readsNews)).run()
	r.act("reader", daemon.Stop)
	call(r, "steady", publish, someID)
	r.await("one unread", func() bool { return r.status("reader").Unread == 1 })
	if s := r.status("reader"); s.PID != 0 || !strings.Contains(s.Reason, "supervisor start reader") || !call(r, "reader", self, wire.None{}).Config.Offline {
		t.Errorf("the stopped agent is %+v", s)
	}
	r.act("reader", daemon.Start)
	if call(r, "reader", read, "steady") != someID {
		t.Error("the message was lost")
	}
}

func TestAStoppedFleetIsCalledWithNoSecretAndNoPin(t *testing.T) {
	r := newRig(t, puppet("one", `secret = "ABSENT_KEY"`), puppet("two", `secret = "KEY"`))
	t.Setenv("KEY", "a-present-secret")
	if _, err := os.Stat(r.data); r.status("one").State != daemon.Stopped || err == nil {
		t.Error("status needs a supervisor, or made the data directory")
	}
	for _, reply := range get(control.Each(t.Context(), r.Client, self, wire.None{}))(t) {
		if reply.Err != nil || !reply.Value.Config.Offline || strings.Contains(strings.Join(reply.Value.Environment, " "), "secret") {
			t.Errorf("got %+v", reply)
		}
		get(os.Stat(filepath.Join(r.data, "agents", reply.Agent, "stopped")))(t)
	}
	if _, err := daemon.Hold(r.file); !errors.Is(err, daemon.ErrLocked) {
		t.Errorf("a second holder got %v", err)
	}
	wantError(t, r.Act(t.Context(), "one", daemon.Start), "not running")
}

func TestCallsAreTheSameRunningOrStopped(t *testing.T) {
	r := newRig(t, puppet("one"))
	for range 2 {
		if got := call(r, "one", echo, wire.Decision{Hash: "<a>", UID: 4242}); got != (wire.Decision{Hash: "<a>", UID: os.Geteuid()}) {
			t.Errorf("the agent was told %+v", got)
		}
		_, err := refuse.Call(t.Context(), r.Agent("one"), wire.None{})
		if refusal, is := errors.AsType[*wire.Refusal](err); !is || refusal.Text != "CANARY" || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("a refusal gave %#v", err)
		}
		_, err = wire.Start.Call(t.Context(), r.Agent("one"), wire.Config{})
		wantError(t, err, "only the supervisor")
		_, err = self.Call(t.Context(), r.Agent("none"), wire.None{})
		wantError(t, err, "the fleet has one")
		if r.stop == nil {
			r.run()
		}
	}
}
