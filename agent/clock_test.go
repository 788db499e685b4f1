package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The fake clock starts at midnight UTC on 2000-01-01, which is 08:00 in Shanghai.

func TestAScheduleFiresOnceAtLocalTimeAndOnceForMissedRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, echoes, func(c *wire.Config) {
			c.Zone, c.Schedules = "Asia/Shanghai", []wire.Schedule{{Cron: "0 9 * * *", Zone: "Asia/Shanghai", Task: "Brief."}}
		})
		pass(59 * time.Minute)
		equal(r.T, "posts before nine", chat.done())
		pass(time.Minute)
		desk.crash()
		equal(r.T, "posts", chat.done(), "home: re: Brief.")
		contains(r.T, desk.asked()[0].Event.String(), "Saturday 2000-01-01 09:00 +08:00", "task for this run: Brief.")

		desk.stop()
		pass(3*24*time.Hour + time.Hour)
		desk.start()
		same(r.T, "posts after three missed runs", len(chat.done()), 2)
		pass(23 * time.Hour)
		same(r.T, "posts", len(chat.done()), 3)
	})
}

func remindsAt(at string) script {
	return func(_ context.Context, request model.Request) (model.Reply, error) {
		if len(request.Steps) > 0 {
			return says(""), nil
		}
		return model.Reply{Calls: []model.Call{calling("remind", fmt.Sprintf(`{"at":%q,"text":"Call the bank."}`, at))}}, nil
	}
}

func TestAReminderSurvivesACrashAndCannotSetAnother(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, remindsAt("17:00"), func(c *wire.Config) { c.Zone = "Asia/Shanghai" })
		chat.say("7", "Remind me at five")
		equal(r.T, "replies", chat.done(), "7: [bulkhead] desk: remind done (Saturday 2000-01-01 17:00 CST)")
		desk.crash()
		pass(9*time.Hour - time.Second)
		same(r.T, "messages before five", len(chat.done()), 1)
		pass(72 * time.Hour)
		equal(r.T, "reminders", chat.done()[1:], "7: Call the bank.")
	})
}

func TestRemindersAreBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, remindsAt("90m"))
		for range maxRemindersEach + 1 {
			chat.say("7", "again")
		}
		contains(r.T, chat.done()[maxRemindersEach], "remind failed", "too many")
		same(r.T, "reminders", desk.health().Reminders, maxRemindersEach)
	})
}

func TestAReminderOutlivesTheRetentionOfItsDay(t *testing.T) {
	withRig(t, func(r *rig) {
		chat := &fakeChat{}
		desk := r.add("desk", chat, remindsAt("2000-01-10 12:00"), func(c *wire.Config) { c.Limits.KeepDays = 2 })
		chat.say("7", "Remind me")
		pass(7 * 24 * time.Hour)
		desk.stop()
		if first := desk.records()[0].After.File; strings.HasPrefix(first, "2000-01-01") {
			r.Fatalf("%s was kept", first)
		}
		must(r.T, os.Remove(filepath.Join(desk.dir, "checkpoint.json")))
		desk.start()
		pass(7 * 24 * time.Hour)
		equal(r.T, "reminders", chat.done()[1:], "7: Call the bank.")
	})
}

func TestTheTimeOfAReminder(t *testing.T) {
	now := time.Date(2026, 3, 7, 18, 0, 0, 0, time.FixedZone("", -5*3600))
	for written, want := range map[string]string{
		"19:30": "2026-03-08T00:30:00Z", "17:00": "2026-03-08T22:00:00Z", "1h30m": "2026-03-08T00:30:00Z",
		"2026-03-09 08:00": "2026-03-09T13:00:00Z", "2026-03-09T08:00:00": "2026-03-09T13:00:00Z",
		"2026-03-09T08:00:00+01:00": "2026-03-09T07:00:00Z",
		"five":                      "must be a local time", "-5m": "has passed", "2030-01-01 00:00": "at most 366 days",
	} {
		due, err := parseDue(written, now)
		contains(t, fmt.Sprint(due.Format(time.RFC3339), err), want)
	}
}

func TestAReminderIsOnTimeWithoutTheModel(t *testing.T) {
	for name, trouble := range map[string]script{"down": failsWith(status(503, 0)), "unusable": failsWith(model.ErrUnusable)} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				chat := &fakeChat{}
				desk := r.add("desk", chat, func(_ context.Context, request model.Request) (model.Reply, error) {
					if len(request.Steps) > 0 {
						return says("set"), nil
					}
					return model.Reply{Calls: []model.Call{calling("remind", `{"at":"90m","text":"take the pills"}`)}}, nil
				})
				chat.say("1", "remind me")
				chat.done()
				desk.thinks(trouble)
				pass(8 * time.Hour)
				contains(r.T, fmt.Sprintf("%q", chat.done()), "take the pills")
			})
		})
	}
}
