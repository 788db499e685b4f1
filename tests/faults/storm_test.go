package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

const (
	chats = 4
	// window is how many messages of each chat are kept unanswered.
	window = 6
	// lag is the longest that a server takes, so that kills land inside calls too.
	lag = 10 * time.Millisecond
	// longestCalm is the longest wait before a kill.
	longestCalm = 200 * time.Millisecond
)

// storm kills the processes of a fleet while it works.
type storm struct {
	*office
	random *rand.Rand
	said   []string
	latest [chats + 1]int      // the number of each chat's last message
	stuck  map[string][]string // the kinds that status listed, by trace
	kills  map[string]int
}

// lagging delays each response after the server has acted.
func lagging(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.ServeHTTP(w, r)
		pause(r.Context(), rand.N(lag))
	})
}

// newStorm starts a fleet. The seed fixes the victims and the delays, though not how far
// the fleet has got at each.
func newStorm(t *testing.T) *storm {
	seed := rand.Uint64()
	if given := os.Getenv("FAULT_SEED"); given != "" {
		var err error
		seed, err = strconv.ParseUint(given, 10, 64)
		must(t, err)
	}
	t.Logf("FAULT_SEED=%d", seed)
	s := &storm{random: rand.New(rand.NewPCG(seed, 0)), stuck: map[string][]string{}, kills: map[string]int{}}
	s.office = newOffice(t, func(ctx context.Context, request modeltest.Request) modeltest.Reply {
		pause(ctx, rand.N(lag))
		return clerk(ctx, request)
	}, lagging)
	s.Start()
	return s
}

// feed fills the window of each chat, with at least the given number of messages.
func (s *storm) feed(atLeast int) {
	var answered [chats + 1]int
	for _, message := range s.answers() {
		_, chat, number := parse(message)
		answered[chat] = max(answered[chat], number)
	}
	for chat := 1; chat <= chats; chat++ {
		for range max(atLeast, answered[chat]+window-s.latest[chat]) {
			s.latest[chat]++
			verb := []string{"chat", "append", "comment", "append", "order"}[(chat+s.latest[chat])%5]
			message := fmt.Sprintf("%s %d %d", verb, chat, s.latest[chat])
			s.telegram.Say(int64(chat), message)
			s.said = append(s.said, message)
		}
	}
}

// strike kills one process after a random time.
func (s *storm) strike() {
	victim := []string{"desk", "desk", "notes", "tracker", "supervisor"}[s.random.IntN(5)]
	calm := time.Duration(s.random.Int64N(int64(longestCalm)))
	s.kills[victim]++
	if victim != "supervisor" {
		process := s.processOf(victim)
		s.feed(0)
		time.Sleep(calm)
		must(s.t, process.Kill())
		s.Await(victim, "the end", func(agent fleettest.Agent) bool { return agent.PID != process.Pid })
		must(s.t, process.Release())
		return
	}
	// Nothing waits for the new supervisor, so two of these in a row kill one as it starts.
	s.feed(1)
	time.Sleep(calm)
	s.Kill()
	s.Launch()
}

// processOf waits for an agent to run. The delay before a restart doubles with each kill,
// so from the third on the storm cuts it short, as an operator would.
func (s *storm) processOf(name string) *os.Process {
	var pid int
	fleettest.Eventually(s.t, "a process of "+name, func() bool {
		for _, agent := range s.Agents() {
			if agent.State == "backoff" && agent.Restarts >= 2 {
				s.Do("start", agent.Name)
			}
			if agent.Name == name && up(agent) {
				pid = agent.PID
			}
		}
		return pid > 0
	})
	process, err := os.FindProcess(pid)
	must(s.t, err)
	return process
}

// attend does the operator's job: it retries what is parked, and notes and drops what is
// uncertain. It reports whether there was anything.
func (s *storm) attend() (found bool) {
	type item struct{ ID, Kind, Operation, Trace string }
	for _, name := range agents {
		must(s.t, s.processOf(name).Release())
	}
	status := fleettest.JSON[struct{ Agents []struct{ Stuck []item } }](s.Fleet, "status")
	for _, agent := range status.Agents {
		for _, stuck := range agent.Stuck {
			kind, command := stuck.Operation, "drop"
			if stuck.Kind == "parked" {
				kind, command = stuck.Kind, "retry"
			}
			s.stuck[stuck.Trace], found = append(s.stuck[stuck.Trace], kind), true
			s.Do(command, stuck.ID)
		}
	}
	return found
}

// run makes the kills, lets the fleet finish and returns what was seen.
func (s *storm) run(kills int) ledger {
	for n := 1; n <= kills; n++ {
		if s.strike(); n%50 == 0 {
			s.attend()
			s.t.Logf("%s: %d kills", time.Now().Format(time.TimeOnly), n)
		}
	}
	s.attend()
	for s.rest(); s.attend(); {
		s.rest()
	}
	s.verify()
	l := ledger{said: s.said, answers: s.answers(), effects: append(s.noted(), s.tracker.posted()...), listed: map[string]bool{}}
	listed := map[string]int{}
	for _, record := range s.Episodes("desk") {
		if record.Kind == "received" {
			for _, kind := range s.stuck[record.Trace] {
				l.listed[kind+" "+record.Text] = true
				listed[kind]++
			}
		}
	}
	s.t.Logf("kills %v; %d messages, %d answers, %d changes; listed for the operator %v", s.kills, len(l.said), len(l.answers), len(l.effects), listed)
	if breaches := l.breaches(); len(breaches) > 0 {
		s.t.Fatalf("%d breaches:\n%s", len(breaches), strings.Join(breaches, "\n"))
	}
	return l
}

func TestKillsAtRandomLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	l := newStorm(t).run(25)

	// The same evidence fails once an answer is hidden, or a change is doubled.
	at := slices.IndexFunc(l.answers, func(message string) bool { return !l.listed["reply "+message] })
	hidden := l.answers[at]
	l.answers, l.effects = slices.Delete(l.answers, at, at+1), append(l.effects, l.effects[0])
	contains(t, strings.Join(l.breaches(), "\n"), "lost: "+hidden, "done twice: "+l.effects[0])
}
