package chat_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

// scene is an agent and its fake service, on synctest's clock.
type scene struct {
	network
	*agent
	fake fake
}

func (n network) play(t *testing.T, test func(*testing.T, scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))) // Discord's ids start in 2015
		f := n.new(t)
		test(t, scene{network: n, fake: f, agent: startHTTP(t, f, n.table())})
	})
}

func onEveryNetwork(t *testing.T, test func(*testing.T, scene)) {
	for _, n := range networks {
		t.Run(n.name, func(t *testing.T) { n.play(t, test) })
	}
}

// asked returns the event for a question in the group, and the id of its thread.
func (s scene) asked() (adapters.Event, string) {
	id := s.fake.say(said{from: s.alice, room: s.group, text: "a question", addressed: true})
	return s.hear("a question")[0], id
}

func TestHearsOnlyListedUsersWhoAddressIt(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.fake.say(said{from: s.stranger, text: "a stranger, directly"})
		s.fake.say(said{from: s.stranger, room: s.group, text: "a stranger", addressed: true})
		s.fake.say(said{from: s.alice, room: s.group, text: "small talk"})
		s.fake.say(said{from: s.bob, room: s.group, text: "a bot", addressed: true, bot: true})
		s.fake.say(said{from: s.bob, text: "an edit", edit: true})
		s.fake.say(said{from: s.bob, text: " "})
		if s.unlistedGroup != "" {
			s.fake.say(said{from: s.alice, room: s.unlistedGroup, text: "elsewhere", addressed: true})
		}
		equal(t, texts(s.listen()))
		if !slices.Contains(s.strangers, s.stranger) || slices.Contains(s.strangers, s.alice) {
			t.Errorf("strangers are %q", s.strangers)
		}

		s.fake.say(said{from: s.alice, text: "is 1 < 2 & 3?\nsay"})
		direct := s.hear("is 1 < 2 & 3?\nsay")[0]
		s.fake.say(said{from: s.bob, room: s.group, text: "in the group", addressed: true})
		group := s.hear("in the group")[0]
		if !direct.Direct || direct.Sender != s.alice || group.Direct || group.Sender != s.bob || group.Room != s.group ||
			direct.Conversation == group.Conversation || direct.ID == group.ID {
			t.Errorf("got %+v and %+v", direct, group)
		}

		s.answer(direct, "one")
		s.answer(group, "two")
		equal(t, texts(s.listen())) // not its own answers
		if posts := s.fake.posts(); posts[0].room != direct.Room || posts[1].room != s.group {
			t.Errorf("posted %+v", posts)
		}
	})
}

func TestAnAttachmentIsNamed(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.fake.say(said{from: s.alice, attachment: true})
		if heard := s.listen(); len(heard) != 1 || !strings.Contains(heard[0].Text, "cannot read") {
			t.Fatalf("heard %q", texts(heard))
		}
	})
}

func TestSkipsTheBacklogButNotANewcomer(t *testing.T) {
	onEveryNetwork(t, func(_ *testing.T, s scene) {
		for range 130 {
			s.fake.say(said{from: s.alice, text: "old", age: time.Minute})
		}
		s.fake.say(said{from: s.alice, text: "while it was starting", age: 2 * time.Second})
		s.hear("while it was starting")
	})
}

func TestCatchesUpInOrder(t *testing.T) {
	for name, firstRun := range map[string]func(scene){
		"after a run":                   func(s scene) { s.listen() },
		"after a run that never polled": func(s scene) { must(s.next(s.t.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryNetwork(t, func(t *testing.T, s scene) {
				firstRun(s)
				var want []string
				for i := range 250 {
					want = append(want, fmt.Sprint("message ", i))
					s.fake.say(said{from: s.alice, text: want[i]})
				}
				time.Sleep(time.Hour)
				s.restart()
				equal(t, texts(s.listen()), want...)
				s.restart()
				equal(t, texts(s.listen()))
			})
		})
	}
}

// lateClock is a server whose clock is an hour behind the agent's.
type lateClock struct{ http.Handler }

func (l lateClock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
	l.Handler.ServeHTTP(w, r)
}

func TestTheBacklogEndsByTheServersClock(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.fake.say(said{from: s.alice, text: "old", age: 2 * time.Hour})
		s.fake.say(said{from: s.alice, text: "new", age: time.Hour})
		startHTTP(t, lateClock{s.fake}, s.table()).hear("new")
	})
}

func TestAnIdleAgentStoresNothing(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.asked()
		s.listen()
		before := s.cursor
		if s.listen(); s.cursor != before {
			t.Errorf("the cursor went from %s to %s", before, s.cursor)
		}
	})
}

func TestALongReplyResumesAtTheThrottledPart(t *testing.T) {
	text := strings.Repeat("Tea 👩‍👩‍👧 & <cake>. ", 200) + "\n```go\n" + strings.Repeat("call(\"@x://y\")\n", 130) + "```\nDone."
	onEveryNetwork(t, func(t *testing.T, s scene) {
		event, thread := s.asked()
		parts := s.Split(text)
		if len(parts) < 2 {
			t.Fatalf("got %d parts", len(parts))
		}
		for i, part := range parts {
			if strings.Count(part, "```")%2 != 0 {
				t.Errorf("part %d leaves a code block open", i)
			}
			reply := replyTo(event, part)
			if i == 1 {
				s.fake.throttleOnce()
				outcome, delay := adapters.OutcomeOf(s.Reply(t.Context(), reply))
				if outcome != adapters.TryAgain || delay < 6*time.Second || delay > 8*time.Second {
					t.Fatalf("got %s after %s", outcome, delay)
				}
				time.Sleep(delay)
			}
			if err := s.Reply(t.Context(), reply); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, p := range s.fake.posts() {
			if got = append(got, p.text); p.parent != thread {
				t.Errorf("a part answers %q, want %q", p.parent, thread)
			}
		}
		equal(t, got, parts...)
	})
}

func TestTextPingsNobodyAndFetchesNothing(t *testing.T) {
	text := "🎉 @everyone <!channel> <@U1> @room @@eve@far.test\r\nQUIT https://evil.test/?q=1" + strings.Repeat(" @a", 120)
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.answer(adapters.Event{Room: s.group}, text)
		got := ""
		for _, p := range s.fake.posts() {
			if got += p.text; p.pings || p.previews {
				t.Errorf("posted %+v", p)
			}
		}
		equal(t, []string{got}, text)
	})
}

func TestKeepsToTheRateLimits(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		event, _ := s.asked()
		var work sync.WaitGroup
		work.Go(func() { s.listen() })
		for range 4 {
			work.Go(func() {
				for range 15 {
					if err := s.Reply(t.Context(), replyTo(event, "again")); err != nil {
						t.Error(err)
					}
				}
			})
		}
		work.Wait()
	})
}

func TestSendsPerSecondReplacesTheLimit(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		s.fake.unlimited()
		s.settings.SendsPerSecond = 100
		s.restart()
		start := time.Now()
		for range 21 {
			s.answer(adapters.Event{Room: s.group}, "again")
		}
		if took := time.Since(start).Round(time.Millisecond); took != 200*time.Millisecond {
			t.Errorf("took %s", took)
		}
	})
}

func TestSpeaksOnlyWhereItIsListed(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		for _, room := range []string{s.stranger, s.unlistedGroup, "!" + s.stranger} {
			wantOutcome(t, s.Reply(t.Context(), replyTo(adapters.Event{Room: room}, "psst")), adapters.Rejected)
		}
		if posts := s.fake.posts(); len(posts) > 0 {
			t.Errorf("posted %+v", posts)
		}
	})
}

func TestProbe(t *testing.T) {
	onEveryNetwork(t, func(t *testing.T, s scene) {
		if err := s.Probe(t.Context()); err != nil {
			t.Error(err)
		}
		wrongToken := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Authorization")
			r.URL.Path = strings.Replace(r.URL.Path, token, "other", 1)
			s.fake.ServeHTTP(w, r)
		})
		wantError(t, startHTTP(t, wrongToken, s.table()).Probe(t.Context()), "check the token")
		website := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
		wantError(t, startHTTP(t, website, s.table()).Probe(t.Context()), "check `pin`")
	})
}

func TestACursorFromAnotherServiceIsAFirstStart(t *testing.T) {
	onEveryNetwork(t, func(_ *testing.T, s scene) {
		s.cursor = `{"version":1,"service":"terminal","since":"2020-01-01T00:00:00Z","state":{"run":"A","taken":3}}`
		s.fake.say(said{from: s.alice, text: "old", age: time.Minute})
		s.fake.say(said{from: s.alice, text: "new"})
		s.hear("new")
	})
}

func TestANewerCursorIsRefused(t *testing.T) {
	telegramNet.play(t, func(t *testing.T, s scene) {
		_, err := s.Next(t.Context(), `{"version":2}`)
		wantError(t, err, "upgrade")
	})
}
