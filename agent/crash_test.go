package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestEachRowOfTheCrashTable(t *testing.T) {
	for _, row := range []struct {
		last       string
		repeatable bool
		asks       int // after the crash
		sends      int
		uncertain  int
	}{
		{last: "received", asks: 1, sends: 1},
		{last: "decided", sends: 1},
		{last: "attempted", uncertain: 1},
		{last: "attempted", repeatable: true},
		{last: "settled"},
	} {
		t.Run(row.last, func(t *testing.T) {
			withRig(t, func(r *rig) {
				api := &fakeAPI{fakeService{repeatable: row.repeatable}}
				worker := r.add("worker", api, uses("post"), func(c *wire.Config) { c.Unattended = []string{"post"} })
				api.raise(adapters.Event{Text: "hi"})
				same(r.T, "sends before", len(api.done()), 1)
				worker.rewind(row.last)
				// The turn's second step is asked for in both runs.
				same(r.T, "calls for the first step after", len(worker.asked())-3, row.asks)
				same(r.T, "sends after", len(api.done())-1, row.sends)
				health := worker.health()
				same(r.T, "uncertain", len(health.Stuck), row.uncertain)
				same(r.T, "backlog", health.Backlog, 0)
				same(r.T, "keys", api.keys[len(api.keys)-1], api.keys[0])
			})
		})
	}
}

func TestMessagesAreAnsweredOnceAndInOrderAcrossStopsAndCrashes(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, hangs)
		chat.say("1", "a")
		desk.crash()
		desk.stop()
		chat.say("1", "b")
		chat.say("1", "c")
		desk.thinks(echoes)
		desk.start()
		desk.crash()
		equal(r.T, "replies", chat.done(), "1: re: a", "1: re: b", "1: re: c")
	})
}

func TestARefetchedEventIsDropped(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		r.add("desk", chat, echoes)
		chat.say("1", "a")
		chat.done()
		chat.mu.Lock()
		chat.events = append(chat.events, chat.events[0])
		chat.mu.Unlock()
		chat.say("1", "b")
		equal(r.T, "replies", chat.done(), "1: re: a", "1: re: b")
	})
}

func TestALongReplyResumesAtThePartThatWasRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes)
		chat.fail(fault{}, fault{err: status(429, 30*time.Second)}, fault{err: status(429, 30*time.Second)})
		chat.say("1", "one|two|three")
		pass(29 * time.Second)
		equal(r.T, "parts within the delay", chat.done(), "1: re: one")
		pass(2 * time.Second)
		desk.crash()
		equal(r.T, "parts", chat.done(), "1: re: one", "1: two", "1: three")
		equal(r.T, "problems", desk.problems())
	})
}

func TestALostResponseIsUncertainUntilTheOperatorDecides(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes)
		chat.fail(fault{err: errLost}, fault{err: errLost, acted: true})
		chat.say("1", "a")
		chat.say("1", "b")
		pass(time.Hour)
		desk.restart()
		equal(r.T, "replies", chat.done(), "1: re: b")
		equal(r.T, "problems", desk.problems(), wire.Uncertain)
		for _, item := range desk.health().Stuck {
			invoke(desk, wire.Resolve, wire.Resolution{ID: item.ID, Retry: !strings.HasPrefix(chat.keys[0], item.ID)})
		}
		equal(r.T, "replies", chat.done(), "1: re: b", "1: re: a")
		equal(r.T, "problems", desk.problems())
	})
}

func TestARepeatableChangeIsTriedAgainWithItsKey(t *testing.T) {
	withRig(t, func(r *rig) {
		api := &fakeAPI{fakeService{repeatable: true}}
		worker := r.add("worker", api, uses("post"), func(c *wire.Config) { c.Unattended = []string{"post"} })
		api.fail(fault{err: errLost, acted: true})
		api.raise(adapters.Event{Text: "x"})
		pass(time.Minute)
		equal(r.T, "effects", api.done(), "x")
		equal(r.T, "problems", worker.problems())
		same(r.T, "news", r.bus.on("worker.news")[0].Text, "got: posted")
	})
}

func TestARejectedReplyIsParkedAndTheConversationGoesOn(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes)
		chat.fail(fault{err: adapters.Reject(errors.New("the bot was blocked"))})
		chat.say("1", "a")
		chat.say("1", "b")
		equal(r.T, "replies", chat.done(), "1: re: b")
		invoke(desk, wire.Resolve, wire.Resolution{ID: desk.health().Stuck[0].ID, Retry: true})
		equal(r.T, "replies", chat.done(), "1: re: b", "1: re: a")
		same(r.T, "model calls", len(desk.asked()), 2)
	})
}

func TestAnEventThatKeepsKillingTheAgentIsParked(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, hangs)
		chat.say("1", "poison")
		for range 2 * maxRecoveries {
			desk.restart()
		}
		equal(r.T, "problems after orderly restarts", desk.problems())
		for range maxRecoveries {
			desk.crash()
		}
		equal(r.T, "problems", desk.problems(), wire.Parked)
		contains(r.T, chat.done()[0], "parked", desk.health().Stuck[0].ID)
	})
}

func TestAPanicInTheAdapterParksOnlyThatEvent(t *testing.T) {
	withRig(t, func(r *rig) {
		api := &fakeAPI{}
		worker := r.add("worker", api, uses("find"))
		api.raise(adapters.Event{Text: "panic"})
		equal(r.T, "problems", worker.problems(), wire.Parked)
		api.raise(adapters.Event{Text: "fine"})
		same(r.T, "news", r.bus.on("worker.news")[1].Text, "got: found fine")
	})
}

func TestADamagedOrMissingCheckpointChangesNothing(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"kept":    func(string) error { return nil },
		"deleted": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 300) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				chat := &fakeChat{}
				desk := r.add("desk", chat, echoes)
				chat.say("1", "first")
				chat.done()
				desk.stop()
				must(r.T, damage(filepath.Join(desk.dir, "checkpoint.json")))
				desk.start()
				chat.say("1", "second")
				equal(r.T, "replies", chat.done(), "1: re: first", "1: re: second")
				contains(r.T, desk.asked()[1].History.String(), "first")
				same(r.T, "tokens", desk.health().TokensToday, 200)
			})
		})
	}
}

func TestACutLogIsNoticedByItsAnchor(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{fakeService{repeatable: true}}
		desk := r.add("desk", chat, echoes)
		chat.say("1", "a")
		desk.config.Anchor = desk.health().Head
		desk.restart()
		equal(r.T, "problems of a whole log", desk.problems())
		desk.rewind("attempted")
		equal(r.T, "problems", desk.problems(), wire.LogRewritten)
	})
}

func TestAnAgentWithADamagedLogDoesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes)
		chat.say("1", "original")
		chat.done()
		desk.stop()
		path := filepath.Join(desk.dir, "episodes", desk.records()[0].After.File)
		log, err := os.ReadFile(path)
		must(r.T, err)
		must(r.T, os.WriteFile(path, []byte(strings.Replace(string(log), "original", "tampered", 1)), 0o600))
		must(r.T, os.Remove(filepath.Join(desk.dir, "checkpoint.json")))
		desk.start()
		chat.say("1", "more")
		equal(r.T, "problems", desk.problems(), wire.LogDamaged)
		same(r.T, "replies", len(chat.done()), 1)
	})
}

func TestTheDiskLimitHoldsNewEventsBack(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes, func(c *wire.Config) { c.Limits.DiskBytes = 100_000 })
		desk.write("ballast", strings.Repeat("x", 100_000))
		chat.say("1", "a")
		pass(2 * time.Minute)
		equal(r.T, "problems", desk.problems(), wire.DiskLimit)
		chat.say("1", "b")
		pass(2 * time.Minute)
		same(r.T, "replies", len(chat.done()), 1)
		desk.write("ballast", "")
		pass(2 * time.Minute)
		same(r.T, "replies", len(chat.done()), 2)
		equal(r.T, "problems", desk.problems())
	})
}

func TestAnOverflowOfUncertainActionsIsShown(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes)
		for range 257 {
			chat.fail(fault{err: errLost})
			chat.say("1", "a")
		}
		equal(r.T, "problems", desk.problems(), wire.StuckOverflow, wire.Uncertain)
		invoke(desk, wire.Resolve, wire.Resolution{ID: desk.health().Stuck[0].ID})
		equal(r.T, "problems", desk.problems(), wire.Uncertain)
	})
}
