// Package schedule turns a cron expression and a named zone into firing times.
//
// A time of day fires exactly once on a day when the clocks change: at the change
// if it is skipped, and the first time round if it is repeated. An expression that
// names every hour keeps its rhythm through both. Zone data is built in, because
// a confined agent cannot read the host's.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // see the package comment

	cron "github.com/netresearch/go-cron"
)

const (
	everyHour   = 1<<24 - 1
	searchYears = 9 // 29 February can be eight years away
	day         = 24 * time.Hour
	example     = `write minute, hour, day, month and weekday, such as "30 7 * * 1-5"`
)

// Schedule is a recurring local time. The zero value never fires.
type Schedule struct {
	// clock matches wall-clock readings, held as UTC times so that they never jump.
	clock *cron.SpecSchedule
	zone  *time.Location
}

// Zone loads a zone by its IANA name. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf(`unknown time zone %q; use an IANA name such as "Europe/London" or "UTC"`, name)
	}
	return zone, nil
}

// Parse reads five crontab fields, or a word such as "@daily", in the named zone.
func Parse(expression, zone string) (Schedule, error) {
	location, err := Zone(zone)
	if err != nil {
		return Schedule{}, err
	}
	if strings.Contains(expression, "TZ=") {
		return Schedule{}, errors.New("a cron expression names no time zone; set `zone` instead")
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(expression))
	if err != nil {
		return Schedule{}, fmt.Errorf("not a cron expression (%w); %s", err, example)
	}
	spec, isCalendar := parsed.(*cron.SpecSchedule)
	if !isCalendar {
		return Schedule{}, errors.New("not a time on the calendar; " + example)
	}
	clock := *spec
	clock.Location, clock.MaxSearchYears = time.UTC, searchYears
	clock.DowOrDom = true // as in crontab
	if clock.Next(time.Now()).IsZero() {
		return Schedule{}, errors.New("that date never comes; check the day and the month")
	}
	return Schedule{clock: &clock, zone: location}, nil
}

// Next returns the first firing later than after, in the schedule's zone, or the
// zero time if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	if s.clock == nil {
		return time.Time{}
	}
	if s.clock.Hour&everyHour == everyHour {
		for minutes := range time.Duration(60) {
			at := after.Truncate(time.Minute).Add((minutes + 1) * time.Minute)
			if reading := s.reading(at); s.clock.Next(reading.Add(-time.Second)).Equal(reading) {
				return at.In(s.zone)
			}
		}
	}
	for reading := s.clock.Next(s.reading(after)); !reading.IsZero(); reading = s.clock.Next(reading) {
		if at := s.firstReached(reading); at.After(after) {
			return at.In(s.zone)
		}
	}
	return time.Time{}
}

// reading returns what the zone's clocks show at an instant.
func (s Schedule) reading(at time.Time) time.Time { return at.UTC().Add(s.offset(at)) }

func (s Schedule) offset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstReached returns when the zone's clocks first show the reading, or jump over it.
func (s Schedule) firstReached(reading time.Time) time.Time {
	byOldOffset := reading.Add(-s.offset(reading.Add(-day)))
	byNewOffset := reading.Add(-s.offset(reading.Add(day)))
	for _, at := range []time.Time{byOldOffset, byNewOffset} {
		if s.reading(at).Equal(reading) {
			return at
		}
	}
	change, _ := byOldOffset.In(s.zone).ZoneBounds()
	return change
}
