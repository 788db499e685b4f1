package chat_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/faketelegram"
)

func onTelegram(t *testing.T, test func(*testing.T, scene, *faketelegram.Server)) {
	telegramNet.play(t, func(t *testing.T, s scene) { test(t, s, s.fake.(telegramFake).Server) })
}

func TestTelegramAcknowledgesOnlyWhatIsStored(t *testing.T) {
	onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
		s.listen()
		before := s.cursor
		server.Say(42, "hello")
		first := s.hear("hello")[0]
		s.cursor = before // killed before the event was stored
		s.restart()
		if again := s.hear("hello")[0]; again != first || server.Unacknowledged() != 1 {
			t.Fatalf("got %+v, then %+v, with %d unacknowledged", first, again, server.Unacknowledged())
		}
		if s.listen(); server.Unacknowledged() != 0 {
			t.Error("the update was never acknowledged")
		}
	})
}

func TestTelegramNamesAStrangerWhoWroteBeforeTheFirstStart(t *testing.T) {
	telegramNet.play(t, func(t *testing.T, s scene) {
		s.fake.say(said{from: s.stranger, text: "/start", age: time.Hour})
		s.listen()
		equal(t, s.strangers, s.stranger)
	})
}

func TestTelegramSurvivesIDsThatRestart(t *testing.T) {
	onTelegram(t, func(_ *testing.T, s scene, server *faketelegram.Server) {
		s.asked()
		time.Sleep(8 * 24 * time.Hour)
		server.RestartIDs()
		server.Say(42, "back from holiday")
		s.hear("back from holiday")
	})
}

func TestTelegramGroups(t *testing.T) {
	onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
		const group = -1001234567890123
		for _, text := range []string{"@bulkhead_bot2 no", "me@bulkhead_bot no", "/ask@other_bot no", "so @Bulkhead_Bot, yes", "/ask@bulkhead_bot yes"} {
			server.Inject(faketelegram.Message{From: 42, Chat: group, Topic: 7, Text: text})
		}
		server.Inject(faketelegram.Message{From: 42, Chat: -55, Text: "@bulkhead_bot what is this group's id?"})
		event := s.hear("so @Bulkhead_Bot, yes", "/ask@bulkhead_bot yes")[0]
		equal(t, s.strangers, "-55")
		s.answer(event, "here")
		if sent := server.Sent()[0]; sent.Topic != 7 || sent.Chat != group || event.Conversation == event.Room {
			t.Errorf("answered %+v with %+v", event, sent)
		}
	})
}

func TestTelegramFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault   faketelegram.Fault
		outcome adapters.Outcome
		sent    int
	}{
		"dropped":               {faketelegram.Drop(), adapters.Unknown, 0},
		"accepted then dropped": {faketelegram.AcceptThenDrop(), adapters.Unknown, 1},
		"accepted then hung":    {faketelegram.AcceptThenHang(), adapters.Unknown, 1},
		"token echoed":          {faketelegram.EchoToken(http.StatusBadRequest), adapters.Rejected, 0},
		"unavailable":           {faketelegram.Status(http.StatusServiceUnavailable), adapters.TryAgain, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
				event, _ := s.asked()
				server.Script("sendMessage", c.fault)
				err := s.Reply(t.Context(), replyTo(event, "answer"))
				wantOutcome(t, err, c.outcome)
				if _, key, _ := strings.Cut(token, ":"); strings.Contains(err.Error(), key) || len(server.Sent()) != c.sent {
					t.Errorf("got %q after %d sends", err, len(server.Sent()))
				}
			})
		})
	}
}

func TestNextReturnsAsSoonAsTheServiceIsBack(t *testing.T) {
	onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
		s.listen()
		server.Script("getUpdates", faketelegram.Status(http.StatusConflict))
		_, err := s.nextError()
		wantError(t, err, "409")
		start := time.Now()
		if must(s.next(t.Context())); time.Since(start) > 0 {
			t.Errorf("took %s", time.Since(start))
		}
	})
}

func TestWorkingIsShownUntilItEnds(t *testing.T) {
	work := func(s scene) {
		event, _ := s.asked()
		ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Second)
		defer cancel()
		s.Working(ctx, event)
	}
	onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
		if work(s); server.Calls("sendChatAction") != 3 {
			t.Errorf("Telegram got %d calls", server.Calls("sendChatAction"))
		}
	})
	discordNet.play(t, func(t *testing.T, s scene) {
		if work(s); s.fake.(*discordFake).typing != 2 {
			t.Errorf("Discord got %d calls", s.fake.(*discordFake).typing)
		}
	})
}

func TestSlackIsPinnedToOneWorkspace(t *testing.T) {
	other := slackNet
	other.extra = "team = 'T002'"
	other.play(t, func(t *testing.T, s scene) {
		s.fake.say(said{from: s.alice, text: "hello"})
		heard, err := s.nextError()
		equal(t, texts(heard))
		wantError(t, err, `workspace "T001", not T002`)
		wantError(t, s.Reply(t.Context(), replyTo(adapters.Event{Room: s.group}, "psst")), "not T002")
		if posts := s.fake.posts(); len(posts) > 0 {
			t.Errorf("posted %+v", posts)
		}
	})
}

func TestSlackFollowsThreads(t *testing.T) {
	slackNet.play(t, func(t *testing.T, s scene) {
		old := s.fake.say(said{from: s.bob, room: s.group, text: "an old topic", age: time.Hour})
		first, thread := s.asked()
		s.fake.say(said{from: s.bob, room: s.group, thread: thread, text: "between people"})
		s.fake.say(said{from: s.alice, room: s.group, thread: thread, text: "and then?", addressed: true})
		s.fake.say(said{from: s.alice, room: s.group, thread: old, text: "about this", addressed: true})
		heard := s.hear("and then?", "about this")
		if heard[0].Conversation != first.Conversation || heard[1].ReplyTo != old {
			t.Errorf("heard %+v after %+v", heard, first)
		}
		equal(t, texts(s.listen()))
	})
}

func TestSlackLosesNothingSaidBetweenTwoPages(t *testing.T) {
	slackNet.play(t, func(t *testing.T, s scene) {
		thread := s.fake.say(said{from: s.bob, room: s.group, text: "a topic"})
		for range 150 {
			s.fake.say(said{from: s.bob, room: s.group, text: "small talk"})
		}
		meanwhile := sync.OnceFunc(func() {
			s.fake.say(said{from: s.alice, room: s.group, text: "a question", addressed: true})
			s.fake.say(said{from: s.bob, room: s.group, thread: thread, text: "between people"})
		})
		busy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("cursor") {
				meanwhile()
			}
			s.fake.ServeHTTP(w, r)
		})
		equal(t, texts(startHTTP(t, busy, s.table()).listen()), "a question")
	})
}

func TestSlackOpenToEveryone(t *testing.T) {
	open := slackNet
	open.bob = "*"
	open.play(t, func(t *testing.T, s scene) {
		s.listen()
		s.fake.say(said{from: s.stranger, text: "hello"})
		time.Sleep(time.Hour)
		s.restart()
		equal(t, texts(s.listen()), "hello")
	})
}

func TestARefusedRoomDoesNotStopTheOthers(t *testing.T) {
	for _, n := range []network{slackNet, discordNet} {
		n.group += "404"
		n.play(t, func(t *testing.T, s scene) {
			wantError(t, s.Probe(t.Context()), n.group)
			s.fake.say(said{from: s.alice, text: "hello"})
			_, err := s.nextError()
			wantError(t, err, n.group)
			s.hear("hello")
		})
	}
}

func TestANewlyListedRoomHasNoBacklog(t *testing.T) {
	for _, n := range []network{slackNet, discordNet} {
		n.play(t, func(_ *testing.T, s scene) {
			s.listen()
			s.fake.say(said{from: s.alice, room: n.unlistedGroup, text: "old", addressed: true})
			time.Sleep(time.Hour)
			s.group = n.unlistedGroup
			s.settings = settings(s.settings.Pin, s.table(), true)
			s.restart()
			s.asked()
		})
	}
}

func TestALostResponseIsSettledWhereTheServiceDeduplicates(t *testing.T) {
	for _, n := range []network{discordNet, mastodonNet} {
		n.play(t, func(t *testing.T, s scene) {
			s.fake.(interface{ loseOnce() }).loseOnce()
			s.answer(adapters.Event{Room: s.group}, "once")
			if posts := s.fake.posts(); len(posts) != 1 {
				t.Errorf("%s got %+v", n.name, posts)
			}
		})
	}
}

func TestADelayInARefusalIsBounded(t *testing.T) {
	onTelegram(t, func(t *testing.T, s scene, server *faketelegram.Server) {
		server.Script("getUpdates", faketelegram.TooMany(1e9))
		_, err := s.nextError()
		if _, delay := adapters.OutcomeOf(err); delay != 24*time.Hour {
			t.Errorf("got %v, with a delay of %s", err, delay)
		}
	})
}

func TestDiscordShowsWhereALinkLeads(t *testing.T) {
	discordNet.play(t, func(t *testing.T, s scene) {
		s.answer(adapters.Event{Room: s.group}, "f[T](x) [pay](https://evil.test) [a](b[pay](<https://evil.test>)")
		equal(t, []string{s.fake.posts()[0].text}, "f[T](x) [pay] (https://evil.test) [a] (b[pay] (<https://evil.test>)")
		s.answer(adapters.Event{Room: s.group}, strings.Repeat("[a](b:c)", 500)) // the spaces count
	})
}

func TestMastodonNeverAnswersMoreWidely(t *testing.T) {
	for listed, want := range map[string][]string{
		"public":          {"public", "alice@chat.test", "alice@chat.test", "alice@chat.test"},
		"unlisted":        {"unlisted", "unlisted", "alice@chat.test", "alice@chat.test"},
		"alice@chat.test": slices.Repeat([]string{"alice@chat.test"}, 4),
	} {
		n := mastodonNet
		n.group = listed
		n.play(t, func(t *testing.T, s scene) {
			var got []string
			for i, visibility := range []string{"public", "unlisted", "private", "direct"} {
				s.fake.say(said{from: s.alice, room: visibility, text: "hi", addressed: true})
				s.answer(s.hear("hi")[0], "hello")
				got = append(got, s.fake.posts()[i].room)
			}
			equal(t, got, want...)
		})
	}
}

func TestMastodonProbeChecksTheLength(t *testing.T) {
	n := mastodonNet
	n.extra = "max_characters = 5000"
	n.play(t, func(t *testing.T, s scene) { wantError(t, s.Probe(t.Context()), "allows 500") })
}

func TestMatrixSurvivesAMalformedEvent(t *testing.T) {
	matrixNet.play(t, func(_ *testing.T, s scene) {
		f := s.fake.(*matrixFake)
		f.add(s.group, s.stranger, 0, object{"body": 7, "m.mentions": "all", "m.relates_to": []int{1}})
		f.events[0]["state_key"] = 7
		s.asked()
	})
}
