package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// ledger is what was said to a fleet, and what the world outside saw of it. A message
// is "VERB CHAT NUMBER", and stands for its own answer and effect.
type ledger struct {
	said    []string
	answers []string
	effects []string // in the folder, and then in the tracker
	// listed holds what status showed as stuck, by kind and message: "reply append 1 7"
	// for an uncertain reply, "parked append 1 7" for a parked event.
	listed map[string]bool
}

func parse(message string) (verb string, chat, number int) {
	_, _ = fmt.Sscan(message, &verb, &chat, &number) // anything else is found to be unasked
	return verb, chat, number
}

// breaches returns each broken promise.
func (l ledger) breaches() (found []string) {
	answers, effects := counted(l.answers), counted(l.effects)
	for _, message := range l.said {
		verb, _, _ := parse(message)
		switch n := answers[message]; {
		case n > 1:
			found = append(found, "answered twice: "+message)
		case n == 0 && !l.listed["reply "+message]:
			found = append(found, "lost: "+message)
		}
		// Only a comment cannot be repeated safely, so only it may be left uncertain.
		switch n := effects[message]; {
		case n > 1:
			found = append(found, "done twice: "+message)
		case n == 0 && verb != "chat" && (verb != "comment" || !l.listed["comment "+message]):
			found = append(found, "not done: "+message)
		}
		delete(answers, message)
		delete(effects, message)
	}
	for _, rest := range []map[string]int{answers, effects} {
		for message := range rest {
			found = append(found, "unasked: "+message)
		}
	}
	found = append(found, l.disorder(l.answers, func(string) string { return "" })...)
	return append(found, l.disorder(l.effects, func(verb string) string { return verb })...)
}

// disorder finds messages that come after a later one of their chat and group. A parked
// event gives up its place.
func (l ledger) disorder(messages []string, group func(verb string) string) (found []string) {
	latest := map[string]int{}
	for _, message := range messages {
		verb, chat, number := parse(message)
		lane := fmt.Sprint(group(verb), chat)
		if number < latest[lane] && !l.listed["parked "+message] {
			found = append(found, "out of order: "+message)
		}
		latest[lane] = max(latest[lane], number)
	}
	return found
}

func counted(messages []string) map[string]int {
	counts := map[string]int{}
	for _, message := range messages {
		counts[message]++
	}
	return counts
}

func TestTheLedgerFindsEachBreach(t *testing.T) {
	const a, b, c, d = "append 1 1", "append 1 2", "comment 2 1", "order 2 2"
	all := []string{a, b, c, d}
	for _, test := range []struct {
		answers, effects []string
		listed, want     string
	}{
		{all, all, "", ""},
		{[]string{c, a, d, b}, all, "", ""},
		{all[1:], all, "", "lost: " + a},
		{all[1:], all, "reply " + b, "lost: " + a},
		{all[1:], all, "parked " + a, "lost: " + a},
		{all[1:], all, "reply " + a, ""},
		{[]string{a, a, b, c, d}, all, "reply " + a, "answered twice: " + a},
		{[]string{b, a, c, d}, all, "", "out of order: " + a},
		{[]string{b, a, c, d}, all, "parked " + a, ""},
		{all, []string{b, a, c, d}, "", "out of order: " + a},
		{all, []string{a, a, b, c, d}, "", "done twice: " + a},
		{all, all[1:], "append " + a, "not done: " + a},
		{all, all[:3], "order " + d, "not done: " + d},
		{all, []string{a, b, d}, "", "not done: " + c},
		{all, []string{a, b, d}, "comment " + c, ""},
		{all, append(slices.Clone(all), "appe"), "", "unasked: appe"},
	} {
		l := ledger{said: all, answers: test.answers, effects: test.effects, listed: map[string]bool{test.listed: true}}
		if got := strings.Join(l.breaches(), "; "); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
