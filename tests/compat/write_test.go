package compat

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/tests/compat/redate"
)

var release = flag.String("write", "", "first write testdata/`NAME`.zip with the code as it is")

const fleetFile = `version = 1

[models.main]
api = "openai"
url = "` + storedModel + `"
name = "scripted"

[agents.desk]
run = "agent-chat"
pin = "http://` + address + `"
secret = "TELEGRAM_TOKEN"
model = "main"
role = "Answer the team."
reads = ["notes.answers", "notes.news", "tracker.answers", "tracker.news"]
distill = "off"
adapter = { service = "telegram", users = ["42", "43"], rooms = ["42"] }
limits = { sends_per_second = 1000 }
topics.append.about = "Something to note"
topics.comment.about = "A comment to make"

[agents.notes]
run = "agent-workspace"
pin = "notes"
model = "main"
reads = ["desk.append"]
writable = ["inbox"]
unattended = ["append"]
distill = "off"
adapter.news = true

[agents.tracker]
run = "agent-http"
pin = "http://` + address + `/api"
model = "main"
reads = ["desk.comment"]
distill = "off"
adapter.operations.comment = { call = "POST /comments", params.text = "text" }
adapter.poll = { call = "GET /issues", every = "1s", id = "id" }
`

// write runs a fleet until it has some of every kind of state, and returns the archive.
func write(t *testing.T) []byte {
	s := newScene(t)
	s.Write("fleet.toml", fleetFile)
	s.Edit(storedModel, s.model.URL)
	s.Write("notes/welcome.md", "# Welcome\n\nNotes go in the inbox.\n")
	s.firstDay()
	s.age(t)
	s.secondDay(t)
	s.Edit(s.model.URL, storedModel)

	root, err := os.OpenRoot(s.Path("data/agents/desk/episodes"))
	must(t, err)
	defer root.Close()
	log, err := episodes.Open(root)
	must(t, err)
	must(t, log.Tidy(0))
	must(t, log.Close())
	keepForEver(t, s.Path("data/bus"), "notes")
	for _, name := range []string{"data/logs", "data/lock"} {
		must(t, os.RemoveAll(s.Path(name)))
	}
	return s.archive(t)
}

func (s *scene) firstDay() {
	s.Start()
	s.Write("data/agents/desk/identity.md", "I am formal.\n")
	for _, text := range []string{"Remember the office closes at six", "Be brief and warm", "remind water the plants", "append milk", "comment Fixed."} {
		s.ask(text)
	}
	s.rest()
	s.telegram.Script("sendMessage", faketelegram.Drop(), faketelegram.Status(400))
	s.telegram.Say(43, "an uncertain reply")
	s.telegram.Say(43, "a parked event")
	s.Await("desk", "what is stuck", func(desk fleettest.Agent) bool { return len(desk.Stuck) == 2 })
	s.rest()
	s.Stop()
}

// age makes the first day old enough to be compressed, and moves the reminder and the end
// of the approval further ahead than the product would, so that both stay pending.
func (s *scene) age(t *testing.T) {
	written, ends := regexp.MustCompile(`"at":"\d{4}-\d\d-\d\dT`), regexp.MustCompile(`"(due|expires)":"\d{4}-\d\d-\d\dT`)
	for _, agent := range []string{"desk", "tracker"} {
		redate.Log(t, s.Fleet, agent, "2026-01-01", func(line string) string {
			return ends.ReplaceAllString(written.ReplaceAllString(line, `"at":"2026-01-01T`), `"$1":"2200-01-01T`)
		})
	}
}

func (s *scene) secondDay(t *testing.T) {
	s.Start()
	s.Do("knowledge", "distill", "desk")
	waiting := s.approvals()
	s.Do("approve", waiting[slices.IndexFunc(waiting, func(a approval) bool { return a.Operation == "revise" })].ID)
	s.telegram.WaitText("revise done")
	s.ask("my locker is number 17")
	s.rest()
	s.Do("stop", "desk")
	s.Write("notes/unread.md", "Nobody has read of this.\n")
	fleettest.Eventually(t, "the news", func() bool { return strings.Contains(s.Stored("data/bus"), "unread.md") })
	fleettest.Eventually(t, "the acknowledgement", func() bool { return !strings.Contains(s.Read("data/agents/notes/adapter/news.json"), "Nobody") })
	s.Await("notes", "the rest", func(notes fleettest.Agent) bool { return notes.Backlog == 0 })
	s.Stop()
}

// keepForEver lifts the age limit of a stream, which would empty it in a fortnight.
func keepForEver(t *testing.T, dir, stream string) {
	bus, err := server.NewServer(&server.Options{
		ServerName: "bulkhead", DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: 1 << 60,
		Accounts: []*server.Account{server.NewAccount("hub")}, Users: []*server.User{{Username: "hub", Account: server.NewAccount("hub")}},
	})
	must(t, err)
	bus.Start()
	defer bus.WaitForShutdown()
	defer bus.Shutdown()
	account, err := bus.LookupAccount("hub")
	must(t, err)
	must(t, account.EnableJetStream(nil, nil))
	conn, err := nats.Connect("", nats.InProcessServer(bus), nats.UserInfo("hub", ""), nats.Timeout(fleettest.Patience))
	must(t, err)
	defer conn.Close()
	streams, err := conn.JetStream(nats.MaxWait(fleettest.Patience))
	must(t, err)
	info, err := streams.StreamInfo(stream)
	must(t, err)
	info.Config.MaxAge = 0
	_, err = streams.UpdateStream(&info.Config)
	must(t, err)
}

func (s *scene) archive(t *testing.T) []byte {
	var out bytes.Buffer
	packer := zip.NewWriter(&out)
	must(t, packer.AddFS(os.DirFS(s.Dir)))
	must(t, packer.Close())
	stored := s.Stored(".")
	must(t, fs.WalkDir(os.DirFS(s.Dir), "data/agents", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, "/episodes") {
			stored += s.Exec("", "episodes", "show", "--raw", name).Stdout
		}
		return err
	}))
	fleettest.Lacks(t, stored, s.Dir, fleettest.Bin(t), fleettest.Root(t))
	return out.Bytes()
}
