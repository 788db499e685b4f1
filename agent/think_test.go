package agent

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestTheBreakerOpensWithOneNoticeAndTheMessagesWait(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, failsWith(status(401, 0)))
		chat.say("1", "a")
		chat.say("1", "b")
		pass(30 * time.Minute)
		desk.restart()
		pass(30 * time.Minute)
		same(r.T, "notices", len(chat.done()), 1)
		contains(r.T, chat.done()[0], mark, "401", "will be answered")
		if calls := len(desk.asked()); calls > 75 {
			r.Fatalf("%d calls in an hour", calls)
		}
		same(r.T, "the problem", desk.health().Problems[0], wire.Problem{Code: wire.ModelFailing, Fault: "status", Status: 401})
		chat.end()
		same(r.T, "finished", desk.health().Finished, true)

		desk.thinks(echoes)
		pass(time.Minute)
		equal(r.T, "replies", chat.done()[1:], "1: re: a", "1: re: b")
		equal(r.T, "problems", desk.problems())
	})
}

func TestRetryAfterHoldsForEveryConversation(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, failsWith(status(429, 20*time.Second)))
		chat.say("1", "a")
		desk.asked()
		desk.thinks(echoes)
		chat.say("2", "b")
		pass(19 * time.Second)
		same(r.T, "calls within the delay", len(desk.asked()), 1)
		pass(time.Second)
		same(r.T, "replies", len(chat.done()), 2)
	})
}

func TestAMessageThatTheModelCannotTakeIsParked(t *testing.T) {
	for _, code := range []int{400, 500} {
		withRig(t, func(r *rig) {
			chat := &fakeChat{}
			desk := r.add("desk", chat, func(ctx context.Context, request model.Request) (model.Reply, error) {
				if messageOf(request) == "poison" {
					return model.Reply{}, status(code, 0)
				}
				return echoes(ctx, request)
			})
			chat.say("1", "poison")
			chat.say("1", "fine")
			pass(time.Minute)
			stuck := desk.health().Stuck
			contains(r.T, strings.Join(chat.done(), "\n"), "supervisor retry "+stuck[0].ID, "re: fine")
			calls := len(desk.asked())
			pass(time.Hour)
			same(r.T, "later calls", len(desk.asked()), calls)

			desk.thinks(echoes)
			invoke(desk, wire.Resolve, wire.Resolution{ID: stuck[0].ID, Retry: true})
			contains(r.T, strings.Join(chat.done(), "\n"), "re: poison")
		})
	}
}

func TestAnOutageParksNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, failsWith(status(500, 0)))
		chat.say("1", "a")
		pass(time.Hour)
		desk.thinks(echoes)
		pass(time.Minute)
		equal(r.T, "replies", chat.done()[1:], "1: re: a")
	})
}

func TestAnUnusableReplyIsTriedOnceMoreAndThenReported(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, func(context.Context, model.Request) (model.Reply, error) {
			return model.Reply{Tokens: 7}, model.ErrUnusable
		})
		chat.say("1", "a")
		same(r.T, "calls", len(desk.asked()), 2)
		equal(r.T, "replies", chat.done(), "1: [bulkhead] desk failed: the model's reply was cut short or unreadable")
		same(r.T, "tokens", desk.health().TokensToday, 14)
	})
}

func TestAnOverflowShrinksTheRequest(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, func(_ context.Context, request model.Request) (model.Reply, error) {
			if sizeOf(request) > 5000 {
				return model.Reply{}, model.ErrOverflow
			}
			return says("fits"), nil
		})
		chat.say("1", strings.Repeat("語", 20_000))
		equal(r.T, "replies", chat.done(), "1: fits")
	})
}

func TestTheDailyBudgetSurvivesACrashAndIsRenewed(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes, func(c *wire.Config) { c.Limits.TokensPerDay = 200 })
		chat.say("1", "a")
		chat.say("1", "b")
		desk.crash()
		chat.say("1", "c")
		chat.say("1", "d")
		pass(23 * time.Hour)
		same(r.T, "calls", len(desk.asked()), 2)
		same(r.T, "messages", len(chat.done()), 3)
		contains(r.T, chat.done()[2], "budget")
		equal(r.T, "problems", desk.problems(), wire.OverBudget)
		pass(time.Hour)
		equal(r.T, "replies", chat.done()[3:], "1: re: c", "1: re: d")
	})
}
