package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestFirings(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, after, want string }{
		{"another zone", "0 9 * * *", "Asia/Shanghai", "2026-01-01T02:00:00Z", "01-02 09:00+08, 01-03 09:00+08"},
		{"a skipped time", "30 2 * * *", "America/New_York", "2026-03-07T12:00:00Z", "03-08 03:00-04, 03-09 02:30-04"},
		{"before a skip", "30 1 * * *", "America/New_York", "2026-03-07T12:00:00Z", "03-08 01:30-05, 03-09 01:30-04"},
		{"a repeated time", "30 1 * * *", "America/New_York", "2026-10-31T12:00:00Z", "11-01 01:30-04, 11-02 01:30-05"},
		{"asked during the repeat", "30 1 * * *", "America/New_York", "2026-11-01T06:10:00Z", "11-02 01:30-05"},
		{"after a repeat", "30 2 * * *", "America/New_York", "2026-10-31T12:00:00Z", "11-01 02:30-05, 11-02 02:30-05"},
		{"hourly through a repeat", "30 * * * *", "America/New_York", "2026-11-01T05:00:00Z", "11-01 01:30-04, 11-01 01:30-05, 11-01 02:30-05"},
		{"hourly through a skip", "30 * * * *", "America/New_York", "2026-03-08T06:00:00Z", "03-08 01:30-05, 03-08 03:30-04"},
		{"day or weekday", "0 0 13 * 5", "UTC", "2026-01-08T00:00:00Z", "01-09 00:00+00, 01-13 00:00+00, 01-16 00:00+00"},
		{"weekdays", "30 7 * * 1-5", "", "2026-01-09T08:00:00Z", "01-12 07:30+00"},
		{"a word", "@monthly", "UTC", "2026-01-09T08:00:00Z", "02-01 00:00+00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := Parse(c.cron, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			at, _ := time.Parse(time.RFC3339, c.after)
			for want := range strings.SplitSeq(c.want, ", ") {
				if at = s.Next(at); at.Format("01-02 15:04-07") != want {
					t.Fatalf("fired at %v, want %s", at, want)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"0 9 * *", "UTC", "not a cron expression"},
		{"0 25 * * *", "UTC", "not a cron expression"},
		{"0 0 30 2 *", "UTC", "never comes"},
		{"@every 1h", "UTC", "not a time on the calendar"},
		{"TZ=UTC 0 9 * * *", "UTC", "set `zone`"},
		{"0 9 * * *", "Mars/Olympus", "unknown time zone"},
		{"0 9 * * *", "Local", "unknown time zone"},
	} {
		if _, err := Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestADailyTimeFiresOnceOnEveryDay(t *testing.T) {
	zones := []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "Africa/Cairo", "Asia/Kathmandu"}
	rapid.Check(t, func(t *rapid.T) {
		cron := fmt.Sprintf("%d %d * * *", rapid.IntRange(0, 59).Draw(t, "minute"), rapid.IntRange(0, 23).Draw(t, "hour"))
		s, err := Parse(cron, rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		year := rapid.IntRange(2024, 2050).Draw(t, "year")
		at := time.Date(year, 1, 1, 0, 0, 0, 0, s.zone).Add(-time.Second)
		between := time.Duration(rapid.Int64Range(0, int64(22*time.Hour)).Draw(t, "restart"))
		for day := 1; day <= 365; day++ {
			next := s.Next(at)
			if next.YearDay() != day {
				t.Fatalf("day %d fired at %v", day, next)
			}
			if day > 1 && !s.Next(at.Add(between)).Equal(next) {
				t.Fatalf("asked %v after %v, the next firing is not %v", between, at, next)
			}
			at = next
		}
	})
}
