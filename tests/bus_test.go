package tests

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

const withLibrary = `reads = ["library.answers"]
topics.handbook.about = "A question about the handbook"

[agents.library]
run = "agent-workspace"
pin = "handbook"
model = "main"
reads = ["desk.handbook"]
`

// lookUp has the desk ask the library, and the library search its folder.
func lookUp(_ context.Context, request modeltest.Request) modeltest.Reply {
	switch {
	case len(request.Results) > 0:
		return modeltest.Text(lastResult(request))
	case slices.Contains(request.Tools, "search"):
		return modeltest.Calling("search", "query", request.Message)
	default:
		return modeltest.Calling("publish_handbook", "text", request.Message)
	}
}

func TestAQuestionWaitsForAStoppedPeerAcrossAKillOfTheSupervisor(t *testing.T) {
	t.Parallel()
	b := newBot(t, lookUp, withLibrary)
	b.Write("handbook/leave.md", "# Leave\n\nEveryone has thirty days of holiday.\n")
	b.Start()
	b.Do("stop", "library")
	b.telegram.Say(42, "How much holiday?")
	fleettest.Eventually(t, "the question", func() bool { return strings.Contains(b.Stored("data/bus"), "How much holiday?") })
	b.Kill()
	b.Start()
	contains(t, b.replies(1)[0], "leave.md:3", "thirty days")
	b.rest("desk")
	fleettest.Equal(t, "replies", len(b.replies(1)), 1)
	fleettest.Equal(t, "model calls", len(b.model.Requests()), 4)

	trace := b.Do("trace", b.Episodes("library")[0].Trace)
	contains(t, trace, "desk", "library")
	lacks(t, trace+b.Log(), "holiday")
}

func TestTheHopLimitEndsALoopBetweenTwoAgents(t *testing.T) {
	t.Parallel()
	b := newBot(t, echo, `
[agents.ping]
run = "agent-workspace"
pin = "a"
model = "main"
reads = ["pong.news"]

[agents.pong]
run = "agent-workspace"
pin = "b"
model = "main"
reads = ["ping.news"]
adapter = { news = true }
`)
	b.Write("a/note.md", "a\n")
	b.Write("b/note.md", "b\n")
	b.Start()
	fleettest.Eventually(t, "the baseline", func() bool { return len(b.Episodes("pong")) > 0 })
	b.Write("b/new.md", "This starts them.\n")
	fleettest.Eventually(t, "the warning", func() bool { return strings.Contains(b.Log(), "hop limit") })
	b.rest("ping")
	b.rest("pong")
	fleettest.Equal(t, "model calls", len(b.model.Requests()), 9)
	fleettest.Equal(t, "warnings", strings.Count(b.Log(), "passed the hop limit"), 1)
}
