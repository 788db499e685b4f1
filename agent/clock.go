package agent

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/schedule"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// keepTime starts whatever is due, until the agent stops.
func (r *runtime) keepTime() {
	for {
		added := r.agenda.next()
		var next time.Time
		for _, fire := range []func(time.Time) (time.Time, error){r.fireSchedules, r.fireReminders, r.expireApprovals} {
			due, err := fire(time.Now())
			if err != nil {
				return
			}
			next = sooner(next, due)
		}
		delay := forever
		if !next.IsZero() {
			// Timers do not follow a clock that is set, or a machine that sleeps.
			delay = min(time.Until(next), time.Minute)
		}
		if await(r.working, added, delay) != nil {
			return
		}
	}
}

// sooner returns the earlier of two times, where the zero time is never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (r *runtime) fireSchedules(now time.Time) (next time.Time, err error) {
	for _, task := range r.config.Schedules {
		run, err := r.nextRun(task, now)
		if err != nil {
			return next, err
		}
		if run.due {
			id := journal.Derive(r.config.Name, run.cursor.Name, run.cursor.Value)
			event := r.homeward(journal.Event{ID: id, Trace: id, Source: journal.FromSchedule})
			if err := r.commit(journal.Entry{Trace: id, Text: task.Task, Change: &journal.Received{Event: event, Cursor: run.cursor}}); err != nil {
				return next, err
			}
		}
		next = sooner(next, run.next)
	}
	return next, nil
}

// run says whether a schedule is due. Committing the cursor marks it as done.
type run struct {
	due    bool
	cursor *journal.Moved
	next   time.Time
}

// nextRun finds where a schedule stands. However many runs were missed while the
// agent was stopped, one is due.
func (r *runtime) nextRun(task wire.Schedule, now time.Time) (run, error) {
	times, _ := schedule.Parse(task.Cron, task.Zone) // checked by the supervisor; the zero value never fires
	cursor := &journal.Moved{
		Name: "schedule " + journal.Short(journal.Derive(task.Cron, task.Zone, task.Task)), Value: now.UTC().Format(time.RFC3339),
	}
	last, err := time.Parse(time.RFC3339, journal.View(r.journal, func(s *journal.State) string { return s.Cursors[cursor.Name] }))
	if err != nil || last.After(now.Add(24*time.Hour)) {
		// A new schedule counts from now, as does one that last ran by a clock set far ahead.
		return run{next: times.Next(now)}, r.commit(journal.Entry{Change: cursor})
	}
	if due := times.Next(last); due.IsZero() || due.After(now) {
		return run{next: due}, nil
	}
	return run{due: true, cursor: cursor, next: times.Next(now)}, nil
}
