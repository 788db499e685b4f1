//go:build real

// Package hosts runs a fleet on two supervisors and three real nats-server processes.
package hosts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var (
	must     = fleettest.Must
	contains = fleettest.Contains
	lacks    = fleettest.Lacks
)

// On front, desk asks back's library, and ears relays to back's mouth. The host spare
// never runs: it is the rogue's.
const fleetFile = `version = 1
[cluster]
servers = ["tls://%s"]
ca = "ca.pem"
secret = "CLUSTER_KEY"
%s
[models.main]
api = "openai"
url = %q
name = "scripted"

[agents.desk]
host = "front"
run = "agent-chat"
pin = %q
secret = "FRONT_TOKEN"
model = "main"
reads = ["library.answers"]
topics.hand-book.about = "A question about the handbook"
adapter = { service = "telegram", users = ["42"] }

[agents.ears]
host = "front"
run = "agent-chat"
pin = %q
secret = "FRONT_TOKEN"
adapter = { service = "telegram", users = ["42"] }

[agents.library]
host = "back"
run = "agent-workspace"
pin = "handbook"
model = "main"
reads = ["desk.hand-book"]

[agents.mouth]
host = "back"
run = "agent-chat"
pin = %q
secret = "BACK_TOKEN"
reads = ["ears.news", "third.news"]
adapter = { service = "telegram", rooms = ["42"] }
limits = { sends_per_second = 1000 }

[agents.third]
host = "spare"
run = "agent-workspace"
pin = "/only/on/spare"
`

type world struct {
	t                 *testing.T
	nodes             []*node
	ca, hostTables    string
	keys              map[string]string // private, by host
	model             *modeltest.Server
	desk, ears, mouth *faketelegram.Server
	front, back       host
	said              int
}

type host struct {
	*fleettest.Fleet
	link *link
}

// newWorld sets everything up as the manual says, and starts nothing.
func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	w := &world{t: t, nodes: newNodes(t, dir), ca: newCertificate(t, dir), keys: map[string]string{}, model: modeltest.Start(t, lookUp)}
	w.desk, w.ears, w.mouth = faketelegram.Start(t), faketelegram.Start(t), faketelegram.Start(t)
	w.mouth.Unlimited()
	for _, name := range []string{"front", "back", "spare"} {
		made := fleettest.New(t, "").Try("cluster", "key")
		_, line, _ := strings.Cut(made.Stderr, "\n")
		w.keys[name] = strings.TrimSpace(made.Stdout)
		w.hostTables += "[hosts." + name + "]\n" + line
	}
	w.front, w.back = w.newHost("front"), w.newHost("back")
	w.back.Write("handbook/leave.md", "# Leave\n\nEveryone has thirty days of holiday.\n")
	must(t, os.WriteFile(filepath.Join(dir, "bulkhead.conf"), []byte(w.front.Do("cluster", "accounts")), 0o600))
	return w
}

// newHost has only its own secrets.
func (w *world) newHost(name string) host {
	h := host{link: newLink(w.t, w.nodes)}
	text := fmt.Sprintf(fleetFile, strings.Join(h.link.addresses, `", "tls://`), w.hostTables, w.model.URL, w.desk.URL, w.ears.URL, w.mouth.URL)
	h.Fleet = fleettest.New(w.t, text, "BULKHEAD_HOST="+name, "CLUSTER_KEY="+w.keys[name], strings.ToUpper(name)+"_TOKEN="+faketelegram.Token)
	h.Write("ca.pem", w.ca)
	return h
}

func lookUp(_ context.Context, request modeltest.Request) modeltest.Reply {
	switch {
	case len(request.Results) > 0:
		return modeltest.Text(strings.Join(modeltest.Wrapped(request.Results[0].Text), ""))
	case slices.Contains(request.Tools, "search"):
		return modeltest.Calling("search", "query", request.Message)
	default:
		return modeltest.Calling("publish_hand-book", "text", request.Message)
	}
}

func (w *world) startNodes() {
	for _, n := range w.nodes {
		n.start()
	}
}

func (h host) await(t *testing.T, what string, wanted func(cluster.Status) bool) {
	t.Helper()
	fleettest.Eventually(t, what, func() bool {
		return wanted(fleettest.JSON[struct{ Cluster cluster.Status }](h.Fleet, "status").Cluster)
	})
}

func connected(s cluster.Status) bool { return s.Connected }

// say has ears hear n more numbered notes.
func (w *world) say(n int) {
	for range n {
		w.said++
		w.ears.Say(42, fmt.Sprintf("note-%d", w.said))
	}
}

var note = regexp.MustCompile(`note-\d+`)

func (w *world) posted() (all string) {
	for _, sent := range w.mouth.Sent() {
		all += sent.Text + "\n"
	}
	return all
}

// hear waits until mouth has posted every note, which must be once each and in order.
func (w *world) hear(when string) {
	w.t.Helper()
	last := fmt.Sprintf("note-%d", w.said)
	fleettest.Eventually(w.t, last+" "+when, func() bool { return slices.Contains(note.FindAllString(w.posted(), -1), last) })
	notes := note.FindAllString(w.posted(), -1)
	for i, got := range notes {
		fleettest.Equal(w.t, "the next note "+when, got, fmt.Sprintf("note-%d", i+1))
	}
	w.t.Logf("%d notes had crossed %s", len(notes), when)
}
