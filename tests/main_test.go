// Package tests runs whole fleets of the real binaries against servers on loopback.
package tests

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

const modelKey = "sk-model-key-only-for-tests-0123456789"

var (
	must     = fleettest.Must
	contains = fleettest.Contains
	lacks    = fleettest.Lacks
)

// bot is a fleet whose agent desk is a Telegram bot with a scripted model. It hears
// the users 42 and 43.
type bot struct {
	*fleettest.Fleet
	telegram *faketelegram.Server
	model    *modeltest.Server
}

// newBot writes the fleet without starting it. The text of more continues desk's table.
func newBot(t testing.TB, script modeltest.Script, more string) bot {
	t.Helper()
	b := bot{telegram: faketelegram.Start(t), model: modeltest.Start(t, script)}
	b.telegram.Unlimited()
	b.Fleet = fleettest.New(t, fmt.Sprintf(`version = 1
[models.main]
api = "openai"
url = %q
name = "scripted"
secret = "MODEL_KEY"

[agents.desk]
run = "agent-chat"
pin = %q
secret = "TELEGRAM_TOKEN"
model = "main"
adapter = { service = "telegram", users = ["42", "43"], rooms = ["42"] }
limits = { sends_per_second = 1000 }
%s
`, b.model.URL, b.telegram.URL, more), "TELEGRAM_TOKEN="+faketelegram.Token, "MODEL_KEY="+modelKey)
	return b
}

// replies waits for n messages from the bot, and returns the text of all.
func (b bot) replies(n int) (texts []string) {
	for _, sent := range b.telegram.WaitSent(n) {
		texts = append(texts, sent.Text)
	}
	return texts
}

// rest waits until the named agent has nothing left to do.
func (b bot) rest(name string) fleettest.Agent {
	return b.Await(name, "the rest", func(agent fleettest.Agent) bool { return agent.Backlog == 0 })
}

func echo(_ context.Context, request modeltest.Request) modeltest.Reply {
	return modeltest.Text("re: " + request.Message)
}

// lastResult returns what the latest call gave, without the receipts.
func lastResult(request modeltest.Request) string {
	texts := modeltest.Wrapped(request.Results[len(request.Results)-1].Text)
	return strings.Join(texts[max(0, len(texts)-1):], "")
}
