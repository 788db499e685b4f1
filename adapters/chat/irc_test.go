package chat_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat"
	"github.com/bulkhead/bulkhead/pinned"
)

const fromAlice = "@account=Alice :ali!a@host "

func onIRC(t *testing.T, table string, test func(*testing.T, *agent, *ircFake)) {
	synctest.Test(t, func(t *testing.T) {
		const pin = "irc://localhost"
		listener := newPipes(t)
		endpoint := must(pinned.New(pinned.Config{URL: pin, Secret: must(pinned.SecretFromEnv(tokenEnv)), Dial: listener.dial}))
		test(t, startAgent(t, settings(pin, table, true), adapters.Surface{Endpoint: endpoint}), serveIRC(t, listener))
	})
}

func TestIRCHearsAccountsNotNicks(t *testing.T) {
	onIRC(t, ircTable, func(t *testing.T, a *agent, f *ircFake) {
		a.listen()
		f.push(
			":alice!x@host PRIVMSG bot :her nick, and no account",
			"@account=eve :alice!x@host PRIVMSG bot :her nick, and another account",
			fromAlice+"NOTICE bot :a notice",
			fromAlice+"PRIVMSG bot :\x01VERSION\x01",
			fromAlice+"PRIVMSG #team :small talk about the bot",
			fromAlice+"PRIVMSG #team :bottle: of milk",
			"@account=alice;bot :helper!h@host PRIVMSG #team :bot: from a bot",
			"@ :::", "PRIVMSG",
			fromAlice+"PRIVMSG #Team :Bot: \x02bold\x02 question",
			fromAlice+"PRIVMSG BOT :in private",
		)
		heard := a.hear("bold question", "in private")
		slices.Sort(a.strangers)
		equal(t, a.strangers, "eve", "guest:alice")
		a.answer(heard[0], "one")
		a.answer(heard[1], "two")
		if posts := f.posts(); !slices.Equal(posts, []post{{room: "#team", text: "ali: one"}, {room: "ali", text: "two"}}) {
			t.Errorf("posted %+v", posts)
		}

		f.change(func() { f.accounts["ali"] = "eve" })
		wantOutcome(t, a.Reply(t.Context(), replyTo(heard[1], "for Alice alone")), adapters.Rejected)
		if len(f.posts()) != 2 || !slices.Contains(f.lines, "MODE bot +B") {
			t.Errorf("sent %q", f.lines)
		}
	})
}

func TestIRCDoesNotAnswerReplayedHistory(t *testing.T) {
	onIRC(t, ircTable, func(t *testing.T, a *agent, f *ircFake) {
		a.listen()
		f.push(
			"BATCH +1 chathistory #team", "@batch=1;account=alice :ali!a@host PRIVMSG #team :bot: old", "BATCH -1",
			fromAlice+"PRIVMSG #team :bot: new",
		)
		a.hear("new")
		f.change(func() {
			if !slices.Contains(f.lines, "CAP REQ :account-tag batch message-tags sasl") {
				t.Errorf("sent %q", f.lines)
			}
		})
	})
}

func TestIRCTextIsNoCommand(t *testing.T) {
	onIRC(t, ircTable, func(t *testing.T, a *agent, f *ircFake) {
		a.answer(adapters.Event{Room: "#team"}, "title\r\nQUIT\rQUIT\x00\n\n\x01ACTION\n!op eve\n"+strings.Repeat("x\n", 20))
		var got []string
		for _, p := range f.posts() {
			got = append(got, p.text)
		}
		equal(t, got, append([]string{"title", "QUIT QUIT", " ACTION", "\u200b!op eve"}, slices.Repeat([]string{"x"}, 20)...)...)
	})
}

func TestIRCLinesAreShortAndClean(t *testing.T) {
	replier := must(chat.New(settings("ircs://irc.test", ircTable, false))).(adapters.Replier)
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\r", "\n", "\x00", "\x01", "\xff", strings.Repeat("語", 150)}))
	rapid.Check(t, func(t *rapid.T) {
		for _, line := range replier.Split(strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")) {
			if len(line) > 300 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || strings.TrimSpace(line) == "" {
				t.Fatalf("got the line %q", line)
			}
		}
	})
}

func TestIRCReconnects(t *testing.T) {
	for name, fail := range map[string]func(*ircFake){
		"closed": func(f *ircFake) { f.conn.Close() },
		"silent": func(f *ircFake) { f.silent = true },
	} {
		t.Run(name, func(t *testing.T) {
			onIRC(t, ircTable, func(t *testing.T, a *agent, f *ircFake) {
				a.listen()
				// It fails during the wait: a loss that is noticed before it is mended with no error.
				time.AfterFunc(time.Second, func() { f.change(func() { fail(f) }) })
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				if _, err := a.next(ctx); err == nil || errors.Is(err, io.EOF) || ctx.Err() != nil {
					t.Fatalf("got %v", err)
				}
				f.change(func() { f.silent = false })
				a.listen()
				f.push(fromAlice + "PRIVMSG bot :again")
				a.hear("again")
			})
		})
	}
}

func TestIRCRegainsItsChannelAndNick(t *testing.T) {
	onIRC(t, ircTable, func(t *testing.T, a *agent, f *ircFake) {
		a.listen()
		f.change(func() { f.lines = nil })
		f.push(":op!o@host KICK #team bot :out", ":bot!b@host NICK Guest1", fromAlice+"PRIVMSG #team :bot: still there?")
		a.hear("still there?")
		time.Sleep(2 * time.Minute)
		f.change(func() {
			if !slices.Contains(f.lines, "JOIN #team") || !slices.Contains(f.lines, "NICK bot") {
				t.Errorf("sent %q", f.lines)
			}
		})
	})
}

func TestIRCNeverSettlesForLess(t *testing.T) {
	for _, c := range []struct{ capabilities, table, want string }{
		{"account-tag", "", "no SASL"},
		{"sasl", "", "trust_nicks"},
		{"sasl account-tag", "account = 'other'", "did not accept the login"},
	} {
		onIRC(t, ircTable+c.table, func(t *testing.T, a *agent, f *ircFake) {
			f.capabilities = c.capabilities
			wantError(t, a.Probe(t.Context()), c.want)
			wantOutcome(t, a.Reply(t.Context(), replyTo(adapters.Event{Room: "#team"}, "hello")), adapters.TryAgain)
		})
	}
}
