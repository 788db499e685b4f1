package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestOneQuestionGathersEveryAnswerIntoOneReply(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, uses("publish_docs", "publish_bugs"), asks("docs", "library", "wiki"), asks("bugs", "tracker"))
		library := r.add("library", &fakeAPI{}, uses("find"), reads("desk.docs"))
		r.add("wiki", &fakeAPI{}, func(context.Context, model.Request) (model.Reply, error) { return says(""), nil }, reads("desk.docs"))
		r.add("tracker", &fakeAPI{}, echoes, reads("desk.bugs"))
		chat.say("42", "q")
		equal(r.T, "replies", chat.done(), "42: got: got: found q + re: q")

		question, answer := r.bus.on("desk.docs")[0], r.bus.on("library.answers.desk")[0]
		equal(r.T, "senders", answer.Senders, "chat:42", "pin:library")
		equal(r.T, "ids", []string{answer.Cause, answer.Trace, answer.Audience}, question.ID, question.Trace, journal.Derive("chat:42"))
		same(r.T, "hops", answer.Hops, 2)
		same(r.T, "the silent answer", r.bus.on("wiki.answers.desk")[0].Outcome, bus.Empty)
		same(r.T, "history of a bus event", library.asked()[0].History.String(), "")
		same(r.T, "the hop", invoke(library, wire.Hops, question.Trace)[0].Outcome, "ok")
		same(r.T, "backlog", desk.health().Backlog, 0)
	})
}

func TestWaitingSurvivesACrashAndHoldsUpNobodyElse(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, func(ctx context.Context, request model.Request) (model.Reply, error) {
			if messageOf(request) == "hi" {
				return echoes(ctx, request)
			}
			return uses("publish_docs")(ctx, request)
		}, asks("docs", "library"))
		chat.say("1", "q")
		chat.say("2", "hi")
		desk.crash()
		equal(r.T, "replies", chat.done(), "2: re: hi")
		library := r.add("library", &fakeAPI{}, echoes, reads("desk.docs"))
		equal(r.T, "replies", chat.done(), "2: re: hi", "1: got: re: q")
		same(r.T, "the library's turns", len(library.asked()), 1)
	})
}

func TestASilentPeerIsNamedAndItsLateAnswerStartsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, uses("publish_docs"), asks("docs", "library"))
		chat.say("1", "q")
		pass(15 * time.Minute)
		equal(r.T, "replies", chat.done(), "1: got:\n\n[bulkhead] library failed: no answer came in time")
		library := r.add("library", &fakeAPI{}, echoes, reads("desk.docs"))
		same(r.T, "calls for a stale question", len(library.asked()), 0)
		records := desk.records()
		same(r.T, "the last record", records[len(records)-1].Kind, "answered")
		same(r.T, "replies", len(chat.done()), 1)
	})
}

func TestAPeerThatCannotAnswerSaysSoAtOnce(t *testing.T) {
	for want, peer := range map[wire.Code]struct {
		think  script
		tokens int
	}{
		wire.OverBudget:   {echoes, 0},
		wire.ModelFailing: {failsWith(status(401, 0)), 1000},
		wire.NoModel:      {nil, 1000},
	} {
		withRig(t, func(r *rig) {
			chat := &fakeChat{}
			r.add("desk", chat, uses("publish_docs"), asks("docs", "library"))
			r.add("library", &fakeAPI{}, peer.think, reads("desk.docs"), func(c *wire.Config) { c.Limits.TokensPerDay = peer.tokens })
			chat.say("1", "q")
			pass(2 * time.Second)
			equal(r.T, "replies", chat.done(), "1: got:\n\n[bulkhead] library failed: "+want.Cause())
			pass(time.Hour)
			same(r.T, "answers", len(r.bus.on("library.answers.desk")), 1)
		})
	}
}

func TestANestedQuestionHasAShorterDeadlineAndItsFailureIsNamed(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, uses("publish_bugs"), asks("bugs", "tracker"))
		r.add("tracker", &fakeAPI{}, uses("publish_runbook"), reads("desk.bugs"), asks("runbook", "library"))
		r.add("library", &fakeAPI{}, hangs, reads("tracker.runbook"))
		chat.say("1", "q")
		pass(12 * time.Minute)
		equal(r.T, "replies", chat.done(), "1: got: got:\n\n[bulkhead] library failed: no answer came in time")
	})
}

func TestASourceThatIsDownIsTriedAgainAndThenNamed(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		r.add("desk", chat, uses("publish_feed"), asks("feed", "feed"))
		r.add("feed", api, uses("find"), reads("desk.feed"))
		down := fault{err: status(503, 0)}
		api.fail(down, down, down, down, down)
		chat.say("1", "a")
		chat.say("1", "b")
		pass(time.Minute)
		contains(r.T, chat.done()[0], "[bulkhead] feed: find failed")
		same(r.T, "the second reply", chat.done()[1], "1: got: got: found b")
	})
}

func TestNewsAndTopicsGoToAChatsFirstRoom(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		r.add("desk", chat, echoes, reads("watch.news", "watch.alert"))
		r.add("watch", api, uses("publish_alert"), asks("alert"))
		api.raise(adapters.Event{Text: "disk"})
		contains(r.T, strings.Join(chat.done(), "\n"), "home: re: disk", "home: re: got:")
		same(r.T, "answers from a chat", len(r.bus.on("desk.answers.watch")), 0)
	})
}

func TestRelaysPassTextOnInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		r.add("desk", chat, nil, reads("feed.news"))
		r.add("feed", api, nil)
		var want []string
		for n := range 30 {
			api.raise(adapters.Event{Text: fmt.Sprint(n)})
			want = append(want, fmt.Sprint("home: ", n))
		}
		chat.say("1", "heard")
		equal(r.T, "posts", chat.done(), want...)
		same(r.T, "the chat's news", r.bus.on("desk.news")[0].Text, "heard")
	})
}

func TestTheHopLimitEndsALoopWithOneWarning(t *testing.T) {
	withRig(t, func(r *rig) {
		api := &fakeAPI{}
		a := r.add("a", api, echoes, reads("b.news"))
		b := r.add("b", &fakeAPI{}, echoes, reads("a.news"))
		api.raise(adapters.Event{Text: "start"})
		same(r.T, "model calls", len(a.asked())+len(b.asked()), 9)
		same(r.T, "warnings", a.warnings(wire.HopLimit)+b.warnings(wire.HopLimit), 1)
	})
}

func TestOneTraceGetsOnlySoManyTurns(t *testing.T) {
	withRig(t, func(r *rig) {
		worker := r.add("worker", &fakeAPI{}, echoes, reads("other.news"))
		for n := range 3 * maxTurnsPerTrace {
			r.bus.put("other.news", bus.Envelope{ID: journal.Derive(fmt.Sprint(n)), Trace: journal.Derive("one"), Text: "again"})
		}
		same(r.T, "model calls", len(worker.asked()), maxTurnsPerTrace)
		same(r.T, "warnings", worker.warnings(wire.TraceLimit), 1)
	})
}

func TestAOneOfTopicCarriesNoFreeText(t *testing.T) {
	withRig(t, func(r *rig) {
		feed := r.add("feed", &fakeAPI{}, echoes, func(c *wire.Config) {
			c.Reads = []wire.Read{{Agent: "desk", Topic: "fetch", OneOf: []string{"today"}}}
		})
		for _, text := range []string{"today", "private words"} {
			r.bus.put("desk.fetch", bus.Envelope{
				ID: journal.Derive(text), Trace: journal.Derive(text), Text: text,
				Senders: []string{"private sender"}, Receipts: []bus.Receipt{{Agent: "private", State: bus.Done}},
			})
		}
		same(r.T, "model calls", len(feed.asked()), 1)
		same(r.T, "answers", len(r.bus.on("feed.answers.desk")), 2)
		for _, record := range feed.records() {
			lacks(r.T, record.Text+string(record.Data), "private")
		}
	})
}

func TestALessonIsRecalledOnlyForItsAudienceInEveryAgent(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, uses("publish_docs"), asks("docs", "library"))
		library := r.add("library", &fakeAPI{}, echoes, reads("desk.docs"))
		library.write("knowledge.jsonl", fmt.Sprintf(`{"text":"The locker code is 4711.","audience":%q}`+"\n", journal.Derive("chat:1")))
		chat.say("1", "locker code?")
		contains(r.T, library.asked()[0].Knowledge.String(), "4711")
		chat.say("2", "locker code?")
		same(r.T, "another person's knowledge", library.asked()[1].Knowledge.String(), "")
	})
}

func TestAnAnswerGivenInTimeSurvivesALongRestart(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		desk := r.add("desk", chat, uses("publish_notes"), asks("notes", "notes"))
		r.add("notes", api, func(ctx context.Context, request model.Request) (model.Reply, error) {
			time.Sleep(time.Second)
			return uses("post")(ctx, request)
		}, reads("desk.notes"), func(c *wire.Config) { c.Unattended = []string{"post"} })
		chat.say("1", "buy milk")
		chat.done()
		desk.stop()
		pass(20 * time.Minute)
		desk.start()
		pass(time.Minute)
		contains(r.T, fmt.Sprint(chat.done()), "notes: post done")
	})
}

func TestAQuestionThatCrashesTheAdapterIsAnsweredAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, uses("publish_bugs"), asks("bugs", "tracker"))
		r.add("tracker", &fakeAPI{}, uses("find"), reads("desk.bugs"))
		chat.say("1", "panic")
		chat.say("1", "next")
		pass(14 * time.Minute)
		contains(r.T, fmt.Sprintf("%q", chat.done()), "found next")
	})
}
