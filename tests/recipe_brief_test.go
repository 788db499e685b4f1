package tests

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// noisyTitle tries to ping people, end a line of a chat protocol and fetch a preview.
const noisyTitle = "Sale @everyone <!channel>\r\nQUIT https://shop.example/deal"

// checkQuiet holds a message with noisyTitle against Telegram's ways to make noise.
func checkQuiet(t *testing.T, sent faketelegram.Sent) {
	t.Helper()
	contains(t, sent.Text, "everyone", "QUIT", "https://shop.example/deal")
	fleettest.Equal(t, "markup", sent.ParseMode, "")
	fleettest.Equal(t, "previews are off", sent.Preview.Disabled, true)
	if before, _, mentions := strings.Cut(sent.Text, "@everyone"); mentions {
		at := len(utf16.Encode([]rune(before)))
		fleettest.Equal(t, "the mention is set as code", slices.ContainsFunc(sent.Entities, func(e faketelegram.Entity) bool {
			return e.Type == "code" && e.Offset <= at && at < e.Offset+e.Length
		}), true)
	}
}

// blog serves a feed whose entries hold whole articles, as many do.
func blog(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/rss+xml")
	fmt.Fprint(w, `<rss version="2.0"><channel><title>Town news</title>`)
	for at, title := range []string{"Harbour bridge reopens", noisyTitle, "Library extends hours"} {
		fmt.Fprintf(w, "<item><title>%s</title><link>https://news.example/%d</link><description>%s</description></item>",
			html.EscapeString(title), at, strings.Repeat("The council met and spoke at length. ", 600))
	}
	fmt.Fprint(w, `</channel></rss>`)
}

// newBrief writes the recipe with one good feed and one that has gone. The brief is
// due once, at a coming minute on Shanghai's clocks; the host is on UTC.
func newBrief(t *testing.T, script modeltest.Script) (b bot, due time.Time) {
	b, _ = newRecipe(t, script, "brief", "--feed", serve(t, blog)+"/feed.xml", "--feed", serve(t, http.NotFound)+"/gone.xml")
	b.Write("notes/week.md", "# Plans\n\nThe tax return is due today.\n")
	shanghai, err := time.LoadLocation("Asia/Shanghai")
	must(t, err)
	due = time.Now().Add(90 * time.Second).Truncate(time.Minute).In(shanghai)
	b.Edit(`# zone = "Europe/London"`, `zone = "Asia/Shanghai"`)
	b.Edit(`"30 7 * * *"`, fmt.Sprintf(`"%d %d * * *"`, due.Minute(), due.Hour()))
	b.Start()
	fleettest.Eventually(t, "the schedule to be noted", func() bool { return strings.Contains(b.Stored("data/agents/desk"), `"schedule `) })
	return b, due
}

// briefer does as the recipe's roles and task say, with nothing but what it is shown.
func briefer(ctx context.Context, request modeltest.Request) modeltest.Reply {
	step := len(request.Results)
	switch {
	case offers(request, "publish_feeds") && step == 0:
		feeds, notes := modeltest.Calling("publish_feeds", "text", "latest"), modeltest.Calling("publish_notes", "text", "What is due today?")
		return modeltest.Reply{Calls: slices.Concat(feeds.Calls, notes.Calls)}
	case offers(request, "publish_feeds"):
		answers := modeltest.Wrapped(request.Results[0].Text + request.Results[1].Text)
		brief := "Good morning.\n" + strings.Join(slices.DeleteFunc(answers, func(text string) bool { return strings.HasPrefix(text, "[bulkhead]") }), "\n")
		if step == 2 {
			return modeltest.Calling("publish_file", "text", brief)
		}
		return modeltest.Text(brief)
	case !offers(request, "append") && step == 0:
		return modeltest.Calling("read")
	case !offers(request, "append"):
		return modeltest.Text(strings.Join(regexp.MustCompile(`(?m)^(source|title): .*`).FindAllString(lastResult(request), -1), "\n"))
	case !strings.Contains(request.User, "to be filed"):
		return lookUp(ctx, request)
	case step == 0:
		return modeltest.Calling("append", "path", "briefs/"+today(request)+".md", "text", request.Message)
	}
	return modeltest.Text("")
}

// The two tests of the brief start their fleets before t.Parallel, so that the wait for
// the clock passes while other tests run.

func TestTheBriefComesAtLocalTimeWithItsSourcesAndIsFiled(t *testing.T) {
	b, due := newBrief(t, briefer)
	t.Parallel()
	sent := b.telegram.WaitSent(1)[0]
	fleettest.Equal(t, "early", sent.At.Before(due), false)
	sources := []string{"Harbour bridge reopens", "https://news.example/0", "Library extends hours", "https://news.example/2", "week.md:3", "tax return"}
	contains(t, sent.Text, sources...)
	matches(t, sent.Text, `\[bulkhead\] feed-\S+2: read failed`)
	checkQuiet(t, sent)
	filed := "briefs/" + due.Format(time.DateOnly) + ".md"
	matches(t, sent.Text, `\[bulkhead\] notes: append done .*`+filed)
	contains(t, b.Read("notes/"+filed), sources...)
	b.rest("desk")
	fleettest.Equal(t, "messages", len(b.telegram.Sent()), 1)
	for _, request := range b.model.Requests() {
		if !offers(request, "append") && !offers(request, "publish_feeds") {
			fleettest.Equal(t, "what a public feed is told", request.Message, "latest")
		}
	}
}

func TestABriefMissedWhileStoppedComesOnceWithKeyword(t *testing.T) {
	b, due := newBrief(t, nil)
	b.Stop()
	t.Parallel()
	fleettest.Eventually(t, "the time of the brief", func() bool { return time.Now().After(due) })
	b.Start()
	b.telegram.WaitText("not by a language model")
	b.rest("desk")
	b.Stop()
	b.Start()
	b.telegram.Say(42, "Save this: the gate code")
	b.telegram.WaitText("needs a language model")
	b.rest("desk")
	all := strings.Join(b.replies(2), "\n")
	contains(t, all, "Harbour bridge reopens", "https://news.example/0", "Library extends hours", "week.md:3", "tax return", "read failed")
	fleettest.Equal(t, "briefs", strings.Count(all, "Harbour bridge reopens"), 1)
}

func TestCheckPrintsOneRunOnEachDayThatTheClocksChange(t *testing.T) {
	t.Parallel()
	newYork, err := time.LoadLocation("America/New_York")
	must(t, err)
	b, _ := newRecipe(t, nil, "brief", "--feed", serve(t, blog))
	b.Edit(`# zone = "Europe/London"`, `zone = "America/New_York"`)
	cron, change := `"30 7 * * *"`, time.Now().Add(24*time.Hour).In(newYork)
	for range 2 {
		_, change = change.ZoneBounds()
		hour, want := 1, "01:30 EDT" // which is repeated
		if change.IsDST() {
			hour, want = 2, "03:00 EDT" // 02:30 is skipped
		}
		next := fmt.Sprintf(`"30 %d %d %d *"`, hour, change.Day(), change.Month())
		b.Edit(cron, next)
		cron = next
		printed, date := b.Do("check"), change.Format(time.DateOnly)
		contains(t, printed, date+" "+want)
		fleettest.Equal(t, "runs on "+date, strings.Count(printed, date), 1)
	}
}
