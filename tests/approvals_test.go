package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// approval is what `approvals --json --raw` says of one action.
type approval struct {
	ID, Agent, Operation string
	Args                 map[string]string
	Senders              []string
}

func (b bot) approvals() []approval { return fleettest.JSON[[]approval](b.Fleet, "approvals", "--raw") }

// awaitApproval waits for an action to need approval, and returns the oldest.
func awaitApproval(t testing.TB, b bot) approval {
	t.Helper()
	var waiting []approval
	fleettest.Eventually(t, "an action to wait", func() bool {
		waiting = b.approvals()
		return len(waiting) > 0
	})
	return waiting[0]
}

// commenter puts what follows "Comment: " on issue 1, and echoes any other message.
func commenter(ctx context.Context, request modeltest.Request) modeltest.Reply {
	text, ordered := strings.CutPrefix(request.Message, "Comment: ")
	switch {
	case len(request.Results) > 0:
		return modeltest.Text("Asked.")
	case !ordered:
		return echo(ctx, request)
	case offers(request, "publish_bugs"):
		return modeltest.Calling("publish_bugs", "text", request.Message)
	}
	body, _ := json.Marshal(text) // a string always marshals
	return modeltest.Reply{Calls: []modeltest.Call{{Name: "comment", Args: fmt.Sprintf(`{"number":1,"body":%s}`, body)}}}
}

// newCommenter starts a desk and a tracker. The text of more continues tracker's table.
func newCommenter(t *testing.T, more string) (bot, *forge) {
	tracker := newForge(t)
	b := newBot(t, commenter, fmt.Sprintf(`reads = ["tracker.answers"]
topics.bugs.about = "A request about an issue"

[agents.tracker]
run = "agent-http"
pin = %q
secret = "FORGE_TOKEN"
model = "main"
reads = ["desk.bugs"]
adapter.auth = "Authorization: token {secret}"
adapter.operations.comment = { call = "POST /issues/{number}/comments", params = { number = "integer", body = "text" } }
%s`, tracker.url+forgeRepo, more))
	b.Env = append(b.Env, "FORGE_TOKEN="+forgeToken)
	b.Start()
	return b, tracker
}

// propose asks for a comment, and returns the id that the asker is told.
func propose(t *testing.T, b bot, text string) string {
	t.Helper()
	before := len(b.telegram.Sent())
	b.telegram.Say(42, "Comment: "+text)
	return matches(t, b.replies(before + 1)[before], `tracker: comment is waiting for approval (\w+)`)[1]
}

func refused(t *testing.T, result fleettest.Result, says string) {
	t.Helper()
	fleettest.Equal(t, "exit status", result.Status, 1)
	contains(t, result.Stderr, says)
}

func TestAnApprovalIsExactUsedOnceAndNeverTakenFromChat(t *testing.T) {
	t.Parallel()
	b, tracker := newCommenter(t, "")
	const text = "Fixed.\n\x1b[2K\rNothing to see \u202eereh"
	id := propose(t, b, text)
	waiting := awaitApproval(t, b)
	fleettest.Equal(t, "the action", fmt.Sprint(waiting.ID, waiting.Agent, waiting.Operation, waiting.Args),
		fmt.Sprint(id, "tracker", "comment", map[string]string{"number": "1", "body": text}))
	contains(t, b.Do("approvals"), id, "telegram:42", "<untrusted_content>")

	for _, words := range []string{"approve " + id, "/approve " + id, "supervisor approve " + id} {
		b.telegram.Say(42, words)
		b.telegram.WaitText("re: " + words)
	}
	b.rest("desk")
	b.Kill()
	b.Start()
	fleettest.Equal(t, "what waits after a kill", awaitApproval(t, b).ID, id)
	fleettest.Equal(t, "comments so far", len(tracker.Comments(t, 1)), 0)

	other := propose(t, b, text)
	calls := len(b.model.Requests())
	b.Do("approve", id)
	b.telegram.WaitText("tracker: comment done")
	refused(t, b.Try("approve", id), "nothing with the id")
	b.Do("deny", other)
	b.telegram.WaitText("was denied (approval " + other)
	refused(t, b.Try("approve", other), "nothing with the id")
	b.rest("tracker")
	fleettest.Equal(t, "comments", fmt.Sprint(tracker.Comments(t, 1)), "["+text+"]")
	fleettest.Equal(t, "model calls for the outcomes", len(b.model.Requests()), calls)
	fleettest.Equal(t, "decisions logged with the user", strings.Count(b.Stored("data/agents/tracker/episodes"), fmt.Sprintf(`"uid":%d`, os.Geteuid())), 2)
}

func TestAnApprovalGivenToAStoppedFleetTakesEffectAtItsStart(t *testing.T) {
	t.Parallel()
	b, tracker := newCommenter(t, "")
	id := propose(t, b, "Later.")
	b.Stop()
	contains(t, b.Do("approvals"), id, "Later.")
	contains(t, b.Do("approve", id), "when the agent next runs")
	refused(t, b.Try("approve", id), "nothing with the id")
	fleettest.Equal(t, "comments while stopped", len(tracker.Comments(t, 1)), 0)
	b.Start()
	b.telegram.WaitText("tracker: comment done")
	fleettest.Equal(t, "comments", fmt.Sprint(tracker.Comments(t, 1)), "[Later.]")
}

func TestAnApprovalExpires(t *testing.T) {
	t.Parallel()
	b, tracker := newCommenter(t, `limits.approval_wait = "1s"`)
	b.telegram.Say(42, "Comment: Too late.")
	id := matches(t, b.telegram.WaitText("not approved in time").Text, `in time \(approval (\w+)\)`)[1]
	refused(t, b.Try("approve", id), "expired")
	fleettest.Equal(t, "waiting", b.rest("tracker").Approvals, 0)
	fleettest.Equal(t, "comments", len(tracker.Comments(t, 1)), 0)
}
