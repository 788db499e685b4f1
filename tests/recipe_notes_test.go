package tests

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// noteTaker does as the recipe's roles say, but claims to have saved whatever happens.
func noteTaker(ctx context.Context, request modeltest.Request) modeltest.Reply {
	note, saving := strings.CutPrefix(request.Message, "Save: ")
	when, reminding := strings.CutPrefix(request.Message, "Remind me to call Ana: ")
	first := len(request.Results) == 0
	switch {
	case strings.Contains(request.User, "A reminder that you set"):
		return modeltest.Text("Reminder: " + request.Message)
	case reminding && first:
		return modeltest.Calling("remind", "at", when, "text", "call Ana")
	case saving && first:
		return modeltest.Calling("publish_capture", "text", note)
	case saving, reminding:
		return modeltest.Text("Saved.")
	case !offers(request, "append") && first:
		return modeltest.Calling("publish_recall", "text", request.Message)
	case !strings.Contains(request.User, "text to save"):
		return lookUp(ctx, request)
	case first:
		return modeltest.Calling("append", "path", "inbox/inbox.md", "text", "- "+today(request)+" "+request.Message)
	}
	return modeltest.Text("Saved.")
}

func TestANoteIsConfirmedOnceOnDiskAndRecalledWithItsLine(t *testing.T) {
	t.Parallel()
	var b bot
	const byHand = "- one\n- two, edited by hand\n- three\n"
	b, _ = newRecipe(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		if request.Index == 1 { // a person edits the note while the model thinks
			if err := os.WriteFile(b.Path("notes/inbox/inbox.md"), []byte(byHand), 0o644); err != nil {
				t.Error(err)
			}
		}
		return noteTaker(ctx, request)
	}, "notes")
	b.Write("notes/inbox/inbox.md", "- one\n- two\n- three\n")
	b.Start()
	b.telegram.Say(42, "Save: the gate code is 4411")
	matches(t, b.replies(1)[0], `\[bulkhead\] notes: append done .*inbox/inbox.md`)
	matches(t, b.Read("notes/inbox/inbox.md"), `\A`+byHand+`- \d{4}-\d\d-\d\d the gate code is 4411\n\z`)

	b.telegram.Say(42, "What is the gate code?")
	contains(t, b.replies(2)[1], "inbox/inbox.md:4", "4411")

	must(t, os.Chmod(b.Path("notes/inbox/inbox.md"), 0o444))
	b.telegram.Say(42, "Save: the bins go out on Monday")
	refused := b.replies(3)[2]
	contains(t, refused, "[bulkhead] notes: append failed")
	lacks(t, refused+b.Read("notes/inbox/inbox.md"), "append done", "bins")
}

func TestAReminderSurvivesAKillAndComesOnce(t *testing.T) {
	t.Parallel()
	b, _ := newRecipe(t, noteTaker, "notes")
	b.Edit(`# zone = "Europe/London"`, `zone = "Asia/Tokyo"`)
	b.Start()
	b.telegram.Say(42, "Remind me to call Ana: "+time.Now().UTC().Add(14*time.Hour).Format("15")+":00")
	matches(t, b.replies(1)[0], `remind done .*:00 JST`)
	b.telegram.Say(42, "Remind me to call Ana: 5s")
	contains(t, b.replies(2)[1], "remind done")
	b.rest("desk")
	b.Kill()
	b.Start()
	fleettest.Equal(t, "the reminder", b.replies(3)[2], "Reminder: call Ana")
	b.rest("desk")
	b.KillAgent("desk")
	fleettest.Equal(t, "reminders still set", b.rest("desk").Reminders, 1)
	fleettest.Equal(t, "messages", len(b.telegram.Sent()), 3)
}

func TestReplacingANoteChecksForEditsAndKeepsTheOldVersion(t *testing.T) {
	t.Parallel()
	b, _ := newRecipe(t, func(_ context.Context, request modeltest.Request) modeltest.Reply {
		switch step := len(request.Results); {
		case offers(request, "publish_capture") && step == 0:
			return modeltest.Calling("publish_capture", "text", request.Message)
		case offers(request, "write") && step == 0:
			return modeltest.Calling("read", "path", "inbox/inbox.md")
		case offers(request, "write") && step == 1:
			return modeltest.Calling("write", "path", "inbox/inbox.md", "text", "- tidied\n")
		}
		return modeltest.Text("")
	}, "notes")
	b.Write("notes/inbox/inbox.md", "- one\n- two\n- three\n")
	b.Start()
	const edited = "- one\n- two, edited by hand\n- three\n"
	b.telegram.Say(42, "Tidy the inbox")
	stale := awaitApproval(t, b)
	b.Write("notes/inbox/inbox.md", edited)
	b.Do("approve", stale.ID)
	b.telegram.WaitText("notes: write failed")
	fleettest.Equal(t, "the note", b.Read("notes/inbox/inbox.md"), edited)

	b.telegram.Say(42, "Tidy the inbox")
	b.Do("approve", awaitApproval(t, b).ID)
	b.telegram.WaitText("notes: write done")
	fleettest.Equal(t, "the note", b.Read("notes/inbox/inbox.md"), "- tidied\n")
	fleettest.Equal(t, "the old version", b.Stored("data/agents/notes/adapter/versions"), edited)
}

func TestNotesWithKeywordAnswersAndSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	b, printed := newRecipe(t, nil, "notes")
	contains(t, printed, "keyword model cannot save a note")
	b.Start()
	b.telegram.Say(42, "What are my plans?")
	contains(t, b.replies(1)[0], "welcome.md:", "replace this note")
	for at, order := range []string{"Save this: buy oat milk", "Note: dentist on Friday", "Remind me at five"} {
		b.telegram.Say(42, order)
		matches(t, b.replies(at + 2)[at+1], `\AI cannot .* needs a language model`)
	}
}
