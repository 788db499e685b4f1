package compat

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
)

func TestWhatEveryReleaseWroteStillOpens(t *testing.T) {
	if *release != "" && !t.Run("write", func(t *testing.T) {
		must(t, os.WriteFile(filepath.Join("testdata", *release+".zip"), write(t), 0o644))
	}) {
		return
	}
	archives, err := filepath.Glob("testdata/*.zip")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archive in testdata: %v", err)
	}
	for _, archive := range archives {
		for _, checkpoints := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s,checkpoints=%t", filepath.Base(archive), checkpoints), func(t *testing.T) {
				s := unpack(t, archive, checkpoints)
				s.findWhatWaits(t)
				s.findMemories(t)
				s.findAdapterState(t)
				s.Stop()
				for _, agent := range []string{"desk", "notes", "tracker"} {
					fleettest.Equal(t, "verifying "+agent, s.Exec("", "episodes", "verify", "data/agents/"+agent).Status, 0)
				}
			})
		}
	}
}

// unpack starts a copy of a stored fleet, whose surroundings have changed meanwhile.
func unpack(t *testing.T, archive string, checkpoints bool) *scene {
	s := newScene(t)
	files, err := zip.OpenReader(archive)
	must(t, err)
	defer files.Close()
	must(t, os.CopyFS(s.Dir, files))
	must(t, os.Chmod(s.Path("data"), 0o700))
	for _, agent := range []string{"desk", "notes", "tracker"} {
		checkpoint := "data/agents/" + agent + "/checkpoint.json"
		if contains(t, s.Read(checkpoint), "version"); !checkpoints {
			must(t, os.Remove(s.Path(checkpoint)))
		}
	}
	_, err = os.Stat(s.Path("data/agents/desk/episodes/2026-01-01.jsonl.gz"))
	must(t, err)
	contains(t, s.Exec("", "episodes", "show", "data/agents/desk").Stdout, "water the plants")
	s.Do("check")

	s.Edit(storedModel, s.model.URL)
	s.Write("notes/fresh.md", "Written while the fleet was stopped.\n")
	s.mu.Lock()
	s.issues = append(s.issues, `{"id":2,"title":"The new issue"}`)
	s.mu.Unlock()
	// Telegram's ids must carry on after those that the stored fleet has seen.
	for range 50 {
		s.telegram.Inject(faketelegram.Message{From: 42, Bot: true, Text: "ignored"})
	}
	s.Start()
	return s
}

func (s *scene) findWhatWaits(t *testing.T) {
	s.telegram.WaitText("unread.md")
	// A release that gave the stream an age limit again would find it empty one day.
	contains(t, s.Read("data/bus/jetstream/hub/streams/notes/meta.inf"), `"max_age":0`)

	desk := s.Agent("desk")
	fleettest.Equal(t, "reminders and stuck items", fmt.Sprint(desk.Reminders, len(desk.Stuck)), "1 2")
	fleettest.Equal(t, "what is stuck", desk.Stuck[0].Kind+" "+desk.Stuck[1].Kind, "parked uncertain")
	for _, stuck := range desk.Stuck {
		s.Do("retry", stuck.ID)
	}
	s.telegram.WaitText("re: an uncertain reply")
	s.telegram.WaitText("re: a parked event")

	waiting := s.approvals()
	fleettest.Equal(t, "approvals", len(waiting), 1)
	s.Do("approve", waiting[0].ID)
	fleettest.Equal(t, "who is told", s.telegram.WaitText("tracker: comment done").Chat, 42)
	fleettest.Equal(t, "the comment", s.posted(), `{"text":"Fixed."}`)
	for _, agent := range s.Agents() {
		fleettest.Equal(t, "the state of "+agent.Name, agent.State, "running")
	}
}

func (s *scene) findMemories(t *testing.T) {
	const question = "when does the office close?"
	s.ask(question)
	var prompt string
	for _, request := range s.model.Requests() {
		if request.Message == question {
			prompt = string(request.Body)
		}
	}
	contains(t, prompt, "re: append milk", "re: my locker is number 17", `\nthe office closes at six`)

	lessons := fleettest.JSON[[]struct{ ID, Text string }](s.Fleet, "knowledge", "list", "desk", "--raw")
	fleettest.Equal(t, "lessons", len(lessons), 1)
	contains(t, s.Do("knowledge", "why", "desk", lessons[0].ID), "the office closes at six", "telegram:42", "episode")
	contains(t, s.Read("data/agents/desk/identity.md"), "Be brief and warm")
	s.Do("knowledge", "rollback", "desk", "identity", "1")
	contains(t, s.Read("data/agents/desk/identity.md"), "I am formal.")
}

// findAdapterState tells by what is news: an adapter that had lost its state would report
// nothing, or everything.
func (s *scene) findAdapterState(t *testing.T) {
	s.telegram.WaitText("The new issue")
	s.telegram.WaitText("fresh.md")
	s.ask("append eggs")
	s.rest()
	fleettest.Equal(t, "the note", s.Read("notes/inbox/log.md"), "milk\neggs\n")
	var sent strings.Builder
	copies := 0
	for _, message := range s.telegram.Sent() {
		if strings.Contains(message.Text, "unread.md") {
			copies++
		}
		sent.WriteString(message.Text + "\n")
	}
	fleettest.Lacks(t, sent.String(), "The old issue", "welcome.md", "milk", "locker", "water the plants")
	fleettest.Equal(t, "copies of the unread message", copies, 1)
}
