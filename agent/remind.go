package agent

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
)

const (
	maxRemindersEach = 20  // in one conversation
	maxReminders     = 500 // in all
	maxReminderDays  = 366
)

// parseDue reads the time of a reminder, in the zone of now.
func parseDue(written string, now time.Time) (time.Time, error) {
	due, err := parseTime(strings.TrimSpace(written), now)
	switch {
	case err != nil:
		return due, errors.New(`the argument at must be a local time such as "17:00" or "2030-01-31 17:00", or a delay such as "90m"`)
	case !due.After(now):
		return due, errors.New("that time has passed")
	case due.After(now.AddDate(0, 0, maxReminderDays)):
		return due, fmt.Errorf("a reminder can be set at most %d days ahead", maxReminderDays)
	}
	return due.UTC(), nil
}

func parseTime(written string, now time.Time) (time.Time, error) {
	if delay, err := time.ParseDuration(written); err == nil {
		return now.Add(delay), nil
	}
	if clock, err := time.Parse("15:04", written); err == nil {
		day := now.Day()
		if clock.Hour()*60+clock.Minute() <= now.Hour()*60+now.Minute() {
			day++
		}
		return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), 0, 0, now.Location()), nil
	}
	written = strings.Replace(written, "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, "2006-01-02 15:04Z07:00"} {
		if due, err := time.ParseInLocation(layout, written, now.Location()); err == nil {
			return due, nil
		}
	}
	return time.Parse("2006-01-02 15:04:05Z07:00", written)
}

// remind sets a reminder. Settling the task is what stores it.
func (t *turn) remind(task journal.Task) error {
	unlock, err := t.verdicts.lock(t.working, "")
	if err != nil {
		return err
	}
	defer unlock()
	all, here := t.reminders(), 0
	for _, held := range all {
		if held.Event.Conversation == t.Event.Conversation {
			here++
		}
	}
	if here >= maxRemindersEach || len(all) >= maxReminders {
		return t.reject(task, errors.New("too many reminders are set already"))
	}
	defer t.agenda.raise()
	receipt := t.receipt(task, bus.Done)
	receipt.Detail = task.Due.In(t.zone).Format("Monday 2006-01-02 15:04 MST")
	return t.settle(task, "The reminder is set for "+receipt.Detail+".", &journal.Settled{State: bus.Done, Receipts: []bus.Receipt{receipt}})
}

func (r *runtime) reminders() []journal.Held {
	return journal.View(r.journal, func(s *journal.State) []journal.Held { return journal.Oldest(s.Reminders) })
}

// fireReminders starts the turns of those that are due, and returns when the next is.
func (r *runtime) fireReminders(now time.Time) (next time.Time, err error) {
	for _, held := range r.reminders() {
		if now.Before(held.Action.Due) {
			next = sooner(next, held.Action.Due)
			continue
		}
		event := held.Event.FollowUp(journal.FromReminder, held.Action.Key)
		event.Notice, event.Origin, event.Conversation = false, held.Action.Key, held.Event.Conversation
		if err := r.commit(journal.Entry{Trace: event.Trace, Text: held.Action.Text(), Change: &journal.Received{Event: event}}); err != nil {
			return next, err
		}
	}
	return next, nil
}
