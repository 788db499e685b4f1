package chat_test

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
)

// fake is a chat service that enforces its documented limits.
type fake interface {
	http.Handler
	// say returns the id that an answer in the thread must refer to.
	say(said) string
	posts() []post
	// throttleOnce refuses the next post, and asks for a delay of seven seconds.
	throttleOnce()
	unlimited()
}

// said is a message to the bot.
type said struct {
	from, room string // an empty room is the direct chat
	text       string
	age        time.Duration
	thread     string

	addressed, bot, edit, attachment bool
}

// post is a message from the bot that the service accepted.
type post struct {
	room, parent, text string
	pings, previews    bool
}

// network is a service's fake, and the ids that tests use in it.
type network struct {
	name, extra          string
	new                  func(*testing.T) fake
	alice, bob, stranger string
	group, unlistedGroup string
}

func (n network) table() string {
	return "service = " + strconv.Quote(n.name) + "\nusers = ['" + n.alice + "', '" + n.bob + "']\nrooms = ['" + n.group + "']\n" + n.extra
}

var (
	telegramNet = network{"telegram", "", newTelegram, "42", "43", "666", "-1001234567890123", "-1009"}
	slackNet    = network{"slack", "team = 'T001'", newSlack, "UALICE", "UBOB", "UEVE", "C001", "C009"}
	discordNet  = network{"discord", "", newDiscord, "42", "43", "666", "500", "509"}
	mastodonNet = network{"mastodon", "", newMastodon, "alice@chat.test", "bob@far.test", "eve@far.test", "public", ""}
	matrixNet   = network{"matrix", "", newMatrix, "@alice:chat.test", "@bob:chat.test", "@eve:chat.test", "!team:chat.test", "!other:chat.test"}

	networks = []network{telegramNet, slackNet, discordNet, mastodonNet, matrixNet}
)

// ledger is what the fakes in this package have in common. A fake holds its lock while
// it serves a request.
type ledger struct {
	sync.Mutex
	accepted  []post
	limiters  map[string]*rate.Limiter
	throttle  bool
	limitless bool
	// loseNext makes the response to the next post go missing.
	loseNext bool
}

func (l *ledger) posts() []post {
	l.Lock()
	defer l.Unlock()
	return slices.Clone(l.accepted)
}

func (l *ledger) throttleOnce() {
	l.Lock()
	defer l.Unlock()
	l.throttle = true
}

func (l *ledger) loseOnce() {
	l.Lock()
	defer l.Unlock()
	l.loseNext = true
}

func (l *ledger) unlimited() {
	l.Lock()
	defer l.Unlock()
	l.limitless = true
}

// allow counts a call against a limit of n in a period.
func (l *ledger) allow(bucket string, n int, period time.Duration) bool {
	if l.limiters == nil {
		l.limiters = map[string]*rate.Limiter{}
	}
	if l.limiters[bucket] == nil {
		l.limiters[bucket] = rate.NewLimiter(rate.Every(period/time.Duration(n)), n)
	}
	return l.limitless || l.limiters[bucket].Allow()
}

func (l *ledger) allowPost(bucket string, n int, period time.Duration) bool {
	throttled := l.throttle
	l.throttle = false
	return !throttled && l.allow(bucket, n, period)
}

func (l *ledger) accept(p post) {
	l.accepted = append(l.accepted, p)
	if l.loseNext {
		l.loseNext = false
		panic(http.ErrAbortHandler)
	}
}

type telegramFake struct{ *faketelegram.Server }

func newTelegram(t *testing.T) fake { return telegramFake{faketelegram.New(t)} }

func (f telegramFake) throttleOnce() { f.Script("sendMessage", faketelegram.TooMany(7)) }
func (f telegramFake) unlimited()    { f.Unlimited() }

func (f telegramFake) say(s said) string {
	m := faketelegram.Message{
		From: must(strconv.ParseInt(s.from, 10, 64)), Text: s.text, At: time.Now().Add(-s.age),
		Bot: s.bot, Edit: s.edit, Photo: s.attachment,
	}
	if s.room != "" {
		m.Chat = must(strconv.ParseInt(s.room, 10, 64))
	}
	if s.addressed {
		m.RepliesTo = faketelegram.BotID
	}
	return strconv.FormatInt(f.Inject(m), 10)
}

func (f telegramFake) posts() []post {
	var posts []post
	for _, m := range f.Sent() {
		units := utf16.Encode([]rune(m.Text))
		for _, e := range m.Entities {
			if e.Type == "code" {
				copy(units[e.Offset:], slices.Repeat([]uint16{'/'}, e.Length))
			}
		}
		posts = append(posts, post{
			room: strconv.FormatInt(m.Chat, 10), parent: strconv.FormatInt(m.Reply.MessageID, 10), text: m.Text,
			pings: m.ParseMode != "" || anyMention.MatchString(string(utf16.Decode(units))), previews: !m.Preview.Disabled,
		})
	}
	return posts
}
