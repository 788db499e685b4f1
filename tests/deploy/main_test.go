// Package deploy tests how Bulkhead is installed, run as a service, and backed up.
package deploy

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var (
	must     = fleettest.Must
	contains = fleettest.Contains
	lacks    = fleettest.Lacks
)

// run runs a program that must succeed, and returns all its output.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	command := exec.Command(words[0], words[1:]...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, out)
	}
	return string(out)
}

// services are what the fleet of fleetFile talks to.
type services struct {
	telegram *faketelegram.Server
	model    *modeltest.Server
}

func startServices(t *testing.T) services {
	s := services{faketelegram.Start(t), modeltest.Start(t, takeNotes)}
	s.telegram.Unlimited()
	return s
}

// fleetFile describes a bot that appends what it is told to a folder, with approval.
func (s services) fleetFile(folder string) string {
	return fmt.Sprintf(`version = 1
[models.main]
api = "openai"
url = %q
name = "scripted"

[agents.desk]
run = "agent-chat"
pin = %q
secret = "TELEGRAM_TOKEN"
model = "main"
adapter = { service = "telegram", users = ["42"] }
limits = { sends_per_second = 1000 }
reads = ["notes.answers"]
topics.capture.about = "Text to keep"

[agents.notes]
run = "agent-workspace"
pin = %q
writable = ["inbox"]
model = "main"
reads = ["desk.capture"]
`, s.model.URL, s.telegram.URL, folder)
}

// takeNotes has a message that starts with "note" appended to the inbox, and echoes any other.
func takeNotes(_ context.Context, request modeltest.Request) modeltest.Reply {
	switch {
	case len(request.Results) > 0:
		return modeltest.Text("passed on")
	case !strings.HasPrefix(request.Message, "note"):
		return modeltest.Text("re: " + request.Message)
	case slices.Contains(request.Tools, "append"):
		return modeltest.Calling("append", "path", "inbox/inbox.md", "text", request.Message)
	default:
		return modeltest.Calling("publish_capture", "text", request.Message)
	}
}

// converse shows that the bot hears and answers.
func (s services) converse(text string) {
	s.telegram.Say(42, text)
	s.telegram.WaitText("re: " + text)
}

type approval struct{ ID, Agent, Operation string }
