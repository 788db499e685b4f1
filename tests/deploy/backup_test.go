package deploy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
)

const token = "TELEGRAM_TOKEN=" + faketelegram.Token

func startFleet(t *testing.T) (services, *fleettest.Fleet) {
	s := startServices(t)
	f := fleettest.New(t, s.fleetFile("notes"), token)
	f.Write("notes/welcome.md", "Welcome.\n")
	return s, f.Start()
}

func awaitApprovals(f *fleettest.Fleet, n int) []approval {
	f.Await("notes", "the waiting actions", func(agent fleettest.Agent) bool { return agent.Approvals == n })
	return fleettest.JSON[[]approval](f, "approvals")
}

func TestARestoredFleetCarriesOnFromItsBackup(t *testing.T) {
	t.Parallel()
	s, old := startFleet(t)
	s.converse("my bicycle is green")
	old.Write("data/agents/desk/knowledge.jsonl", `{"text":"The shed key hangs by the door."}`+"\n")
	s.telegram.Say(42, "note waiting for approval")
	s.telegram.WaitText("passed on")
	waiting := awaitApprovals(old, 1)[0]
	old.Do("stop", "notes")
	s.telegram.Say(42, "note unread on the bus")
	fleettest.Eventually(t, "the message", func() bool { return strings.Contains(old.Stored("data/bus"), "unread on the bus") })
	old.Stop()
	archive := t.TempDir() + "/fleet.tar.gz"
	run(t, old.Dir, "tar", "-czf", archive, ".")
	must(t, os.RemoveAll(old.Dir))

	restored := fleettest.New(t, "", token)
	run(t, restored.Dir, "tar", "-xzf", archive)
	for _, agent := range []string{"desk", "notes"} {
		fleettest.Equal(t, "verifying "+agent, restored.Exec("", "episodes", "verify", "data/agents/"+agent).Status, 0)
	}
	restored.Start()
	both := awaitApprovals(restored, 2)
	fleettest.Equal(t, "the earlier action waits", slices.Contains(both, waiting), true)
	for _, action := range both {
		restored.Do("approve", action.ID)
	}
	fleettest.Eventually(t, "both notes", func() bool { return strings.Count(restored.Stored("notes/inbox"), "note ") == 2 })
	contains(t, restored.Read("notes/inbox/inbox.md"), "waiting for approval", "unread on the bus")

	s.converse("where is the shed key?")
	requests := s.model.Requests()
	contains(t, string(requests[len(requests)-1].Body), "hangs by the door", "my bicycle is green")
	answers := slices.DeleteFunc(s.telegram.Sent(), func(sent faketelegram.Sent) bool { return !strings.Contains(sent.Text, "bicycle") })
	fleettest.Equal(t, "answers to the first message", len(answers), 1)
	for _, agent := range restored.Agents() {
		fleettest.Equal(t, "problems of "+agent.Name, len(agent.Problems), 0)
	}
}

func TestAnAgentRestoredAloneIsReportedUntilAccepted(t *testing.T) {
	t.Parallel()
	s, f := startFleet(t)
	s.converse("before the backup")
	f.Stop()
	run(t, f.Dir, "tar", "-czf", "desk.tar.gz", "data/agents/desk")
	f.Start()
	s.converse("after the backup")
	f.Stop()

	must(t, os.RemoveAll(f.Path("data/agents/desk")))
	run(t, f.Dir, "tar", "-xzf", "desk.tar.gz")
	f.Start()
	contains(t, f.Do("status", "--json"), "log_rewritten")
	fleettest.Equal(t, "verifying", f.Exec("", "episodes", "verify", "data/agents/desk").Status, 0)
	f.Do("accept-log", "desk")
	s.converse("after the restore")
	lacks(t, f.Do("status", "--json"), "log_rewritten")
}
