// Package faults kills, starves and misleads whole fleets of the real binaries, and
// checks from outside that nothing is lost or repeated in silence.
package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var (
	must     = fleettest.Must
	contains = fleettest.Contains
	agents   = []string{"desk", "notes", "tracker"}
)

const officeFile = `version = 1
[models.main]
api = "openai"
url = %q
name = "scripted"

[agents.desk]
run = "agent-chat"
pin = %q
secret = "TELEGRAM_TOKEN"
model = "main"
reads = ["notes.answers", "tracker.answers"]
adapter = { service = "telegram", users = ["1", "2", "3", "4"], rooms = ["1"] }
limits = { sends_per_second = 1000, tokens_per_day = 1000000000 }
topics.notes.about = "Something to note"
topics.tracker.about = "Something for the tracker"
distill = "off"

[agents.notes]
run = "agent-workspace"
pin = "notes"
model = "main"
reads = ["desk.notes"]
writable = ["inbox"]
unattended = ["append"]
limits.tokens_per_day = 1000000000
distill = "off"

[agents.tracker]
run = "agent-http"
pin = %q
model = "main"
reads = ["desk.tracker"]
unattended = ["comment", "order"]
adapter.operations.comment = { call = "POST /comment", params.text = "text" }
adapter.operations.order = { call = "POST /order", params.text = "text", idempotency = "Idempotency-Key" }
adapter.operations.fetch = { call = "GET /fetch", params.text = "text" }
limits.tokens_per_day = 1000000000
distill = "off"
`

// office is a fleet of a Telegram bot, a folder and an API, and the servers around it.
type office struct {
	*fleettest.Fleet
	t        *testing.T
	telegram *faketelegram.Server
	model    *modeltest.Server
	tracker  *tracker
}

// front stands between the fleet and its chat or its API.
type front func(http.Handler) http.Handler

func direct(server http.Handler) http.Handler { return server }

// newOffice writes the fleet without starting it.
func newOffice(t *testing.T, script modeltest.Script, through front) *office {
	t.Helper()
	chat := httptest.NewUnstartedServer(nil)
	t.Cleanup(chat.Close) // after the fake has ended its long polls
	o := &office{t: t, telegram: faketelegram.New(t), model: modeltest.Start(t, script), tracker: &tracker{keys: map[string]bool{}}}
	o.telegram.Unlimited()
	chat.Config.Handler = through(o.telegram)
	chat.Start()
	api := httptest.NewServer(through(o.tracker))
	t.Cleanup(api.Close)
	o.Fleet = fleettest.New(t, fmt.Sprintf(officeFile, o.model.URL, chat.URL, api.URL), "TELEGRAM_TOKEN="+faketelegram.Token)
	o.Write("notes/welcome.md", "Notes go in the inbox.\n")
	return o
}

// clerk is the model. A message that starts with the name of an operation is passed to
// the agent that has it, and becomes its text. Any message is answered "re: MESSAGE".
func clerk(_ context.Context, request modeltest.Request) modeltest.Reply {
	verb, _, _ := strings.Cut(request.Message, " ")
	owner := map[string]string{"append": "notes", "comment": "tracker", "order": "tracker", "fetch": "tracker"}[verb]
	switch {
	case len(request.Results) > 0 || owner == "":
		return modeltest.Text("re: " + request.Message)
	case !slices.Contains(request.Tools, verb):
		return modeltest.Calling("publish_"+owner, "text", request.Message)
	case verb == "append":
		return modeltest.Calling(verb, "path", "inbox/log.md", "text", request.Message)
	}
	return modeltest.Calling(verb, "text", request.Message)
}

// tracker is an API that keeps what is posted to it, once for each idempotency key.
type tracker struct {
	mu    sync.Mutex
	keys  map[string]bool
	posts []string
}

func (s *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var post struct{ Text string }
	if json.NewDecoder(r.Body).Decode(&post) == nil {
		s.mu.Lock()
		if key := r.Header.Get("Idempotency-Key"); key == "" || !s.keys[key] {
			s.keys[key], s.posts = true, append(s.posts, post.Text)
		}
		s.mu.Unlock()
	}
	fmt.Fprint(w, `{"state":"fine"}`)
}

func (s *tracker) posted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.posts)
}

// noted returns the lines that have been appended to the folder's log.
func (o *office) noted() []string {
	content, err := os.ReadFile(o.Path("notes/inbox/log.md"))
	if !os.IsNotExist(err) {
		must(o.t, err)
	}
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// ask says something in a chat, and waits for the answer.
func (o *office) ask(chat int64, text string) string {
	o.t.Helper()
	o.telegram.Say(chat, text)
	return o.telegram.WaitText("re: " + text).Text
}

// answers returns the message that each reply answers, oldest first.
func (o *office) answers() (messages []string) {
	for _, sent := range o.telegram.Sent() {
		first, _, _ := strings.Cut(sent.Text, "\n")
		if message, is := strings.CutPrefix(first, "re: "); is {
			messages = append(messages, message)
		}
	}
	return messages
}

// rest waits until every message has been fetched and no agent has work left.
func (o *office) rest() {
	o.t.Helper()
	o.telegram.WaitAcknowledged()
	fleettest.Eventually(o.t, "the fleet to rest", func() bool {
		return !slices.ContainsFunc(o.Agents(), func(agent fleettest.Agent) bool { return agent.Backlog > 0 || !up(agent) })
	})
}

func up(agent fleettest.Agent) bool { return agent.State == "running" || agent.State == "degraded" }

// verify stops the fleet and checks every log.
func (o *office) verify() {
	o.t.Helper()
	o.Stop()
	fleettest.Lacks(o.t, o.Log(), "no longer holds")
	for _, agent := range agents {
		if result := o.Exec("", "episodes", "verify", "data/agents/"+agent); result.Status != 0 {
			o.t.Errorf("the log of %s: %s%s", agent, result.Stdout, result.Stderr)
		}
	}
}

// pause waits, unless the client leaves first.
func pause(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
}
