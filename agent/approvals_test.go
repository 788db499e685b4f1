package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// askForAPost has a person ask, through the desk, for a change that needs approval.
func askForAPost(r *rig) (chat *fakeChat, api *fakeAPI, desk, tracker *member, pending wire.Approval) {
	chat, api = &fakeChat{}, &fakeAPI{}
	desk = r.add("desk", chat, uses("publish_bugs"), asks("bugs", "tracker"))
	tracker = r.add("tracker", api, uses("post"), reads("desk.bugs"))
	chat.say("42", "the comment")
	replies := chat.done()
	pending = invoke(tracker, wire.Approvals, wire.None{})[0]
	contains(r.T, replies[0], "[bulkhead] tracker: post is waiting for approval "+pending.ID)
	equal(r.T, "effects before approval", api.done())
	return chat, api, desk, tracker, pending
}

func TestAnApprovedChangeIsMadeOnceAndAnnouncedWithoutTheModel(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api, desk, tracker, pending := askForAPost(r)
		same(r.T, "the text", pending.Args["text"], "the comment")
		equal(r.T, "senders", pending.Senders, "chat:42")
		desk.crash()
		tracker.crash()
		calls := len(desk.asked()) + len(tracker.asked())

		for _, hash := range []string{pending.ID, pending.Hash[:63] + "x"} {
			if _, err := wire.Decide.Call(context.Background(), tracker.mux, wire.Decision{Hash: hash, Approve: true}); err == nil {
				r.Fatalf("the hash %s was accepted", hash)
			}
		}
		invoke(tracker, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true, UID: 1000})
		if _, err := wire.Decide.Call(context.Background(), tracker.mux, wire.Decision{Hash: pending.Hash, Approve: true}); err == nil {
			r.Fatal("an approval was used twice")
		}
		tracker.crash()
		equal(r.T, "effects", api.done(), "the comment")
		equal(r.T, "the notice", chat.done()[1:], "42: [bulkhead] tracker: post done (item 1)")
		same(r.T, "model calls", len(desk.asked())+len(tracker.asked()), calls)
	})
}

func TestADeniedOrExpiredChangeIsNeverMade(t *testing.T) {
	for want, end := range map[string]func(*member, wire.Approval){
		"was denied":               func(m *member, a wire.Approval) { invoke(m, wire.Decide, wire.Decision{Hash: a.Hash}) },
		"was not approved in time": func(*member, wire.Approval) { pass(24 * time.Hour) },
	} {
		withRig(t, func(r *rig) {
			chat, api, _, tracker, pending := askForAPost(r)
			end(tracker, pending)
			contains(r.T, chat.done()[1], want, pending.ID)
			equal(r.T, "effects", api.done())
			same(r.T, "pending", tracker.health().Approvals, 0)
		})
	}
}

func TestAnApprovalGivenWhileStoppedIsActedOnAtTheNextStart(t *testing.T) {
	withRig(t, func(r *rig) {
		_, api, _, tracker, pending := askForAPost(r)
		tracker.config.Offline = true
		tracker.restart()
		invoke(tracker, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true})
		equal(r.T, "effects while offline", api.done())
		tracker.config.Offline = false
		tracker.restart()
		equal(r.T, "effects", api.done(), "the comment")
	})
}

func TestAnApprovedChangeWithALostResponseIsNotRepeated(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api, _, tracker, pending := askForAPost(r)
		api.fail(fault{err: errLost, acted: true})
		invoke(tracker, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true})
		pass(2 * time.Hour)
		equal(r.T, "effects", api.done(), "the comment")
		contains(r.T, chat.done()[1], "post is uncertain", tracker.health().Stuck[0].ID)
	})
}

func TestTheApprovalQueueIsBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		api := &fakeAPI{}
		worker := r.add("worker", api, uses("post"))
		for n := range maxApprovals + 10 {
			api.raise(adapters.Event{Text: fmt.Sprint(n)})
		}
		health := worker.health()
		same(r.T, "pending", health.Approvals, maxApprovals)
		same(r.T, "backlog", health.Backlog, 0)
		same(r.T, "warnings", worker.warnings(wire.ApprovalsFull), 1)
	})
}

func TestGatedAnswersLetNoTextOutBeforeApproval(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, uses("publish_diary"), asks("diary", "diary"))
		diary := r.add("diary", &fakeAPI{}, uses("post"), reads("desk.diary"), func(c *wire.Config) {
			c.ApproveAnswers, c.Unattended = true, []string{"post"}
		})
		chat.say("1", "q")
		contains(r.T, chat.done()[0], "diary: post done", "diary: answers is waiting for approval")
		lacks(r.T, fmt.Sprint(r.bus.on("diary.answers.desk")), "posted", "item 1")
		pending := invoke(diary, wire.Approvals, wire.None{})[0]
		same(r.T, "the text", pending.Args["text"], "got: posted")
		invoke(diary, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true})
		equal(r.T, "the notice", chat.done()[1:], "1: got: posted")
	})
}

func TestGatedNewsWaitsForApproval(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		r.add("desk", chat, nil, reads("diary.news"))
		diary := r.add("diary", api, nil, func(c *wire.Config) { c.ApproveNews = true })
		api.raise(adapters.Event{Text: "dear diary"})
		lacks(r.T, fmt.Sprint(r.bus.on("diary.news")), "dear")
		invoke(diary, wire.Decide, wire.Decision{Hash: invoke(diary, wire.Approvals, wire.None{})[0].Hash, Approve: true})
		equal(r.T, "posts", chat.done()[1:], "home: dear diary")
	})
}

func TestAGatedQuestionIsAskedAfterApprovalAndItsAnswerPassedOn(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, uses("publish_web"), asks("web", "web"), func(c *wire.Config) { c.Topics[0].Approve = true })
		r.add("web", &fakeAPI{}, echoes, reads("desk.web"))
		chat.say("1", "q")
		pass(time.Hour)
		same(r.T, "questions", len(r.bus.on("desk.web")), 0)
		invoke(desk, wire.Decide, wire.Decision{Hash: invoke(desk, wire.Approvals, wire.None{})[0].Hash, Approve: true})
		equal(r.T, "the notice", chat.done()[1:], "1: web: re: q\n\n[bulkhead] desk: publish_web done")
	})
}

func TestAQuestionApprovedWhileStoppedIsAnswered(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, uses("publish_web"), asks("web", "web"), func(c *wire.Config) { c.Topics[0].Approve = true })
		r.add("web", &fakeAPI{}, echoes, reads("desk.web"))
		chat.say("1", "q")
		chat.done()
		desk.config.Offline = true
		desk.restart()
		invoke(desk, wire.Decide, wire.Decision{Hash: invoke(desk, wire.Approvals, wire.None{})[0].Hash, Approve: true})
		pass(20 * time.Minute)
		desk.config.Offline = false
		desk.restart()
		pass(time.Minute)
		contains(r.T, fmt.Sprint(chat.done()[1:]), "re: q")
	})
}

func TestAnApprovalDoesNotFollowAChangedPin(t *testing.T) {
	withRig(t, func(r *rig) {
		_, api, _, tracker, pending := askForAPost(r)
		tracker.config.Offline = true
		tracker.restart()
		invoke(tracker, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true})
		tracker.config.Offline, tracker.config.Pin = false, "https://production.example"
		tracker.restart()
		equal(r.T, "effects at another pin", api.done())
	})
}

func TestEachApprovedChangeIsAnnounced(t *testing.T) {
	withRig(t, func(r *rig) {
		chat, api := &fakeChat{}, &fakeAPI{}
		r.add("desk", chat, nil, reads("tracker.news"))
		tracker := r.add("tracker", api, func(_ context.Context, request model.Request) (model.Reply, error) {
			if len(request.Steps) > 0 {
				return says("drafted"), nil
			}
			return model.Reply{Calls: []model.Call{calling("post", `{"text":"a"}`), calling("post", `{"text":"b"}`)}}, nil
		})
		api.raise(adapters.Event{Text: "new issue"})
		chat.done()
		for _, pending := range invoke(tracker, wire.Approvals, wire.None{}) {
			invoke(tracker, wire.Decide, wire.Decision{Hash: pending.Hash, Approve: true})
			chat.done()
		}
		same(r.T, "notices", strings.Count(fmt.Sprint(chat.done()), "post done"), 2)
	})
}
