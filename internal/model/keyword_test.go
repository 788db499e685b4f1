package model

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
)

func operation(name, about string, params ...adapters.Param) adapters.Operation {
	return adapters.Operation{Name: name, About: about, Params: params}
}

func textParam(name string, oneOf ...string) adapters.Param {
	return adapters.Param{Name: name, Type: adapters.Text, OneOf: oneOf}
}

var (
	number    = adapters.Param{Name: "number", Type: adapters.Integer}
	deskTools = []adapters.Operation{
		operation("publish_handbook", "A question about the handbook", textParam("text")),
		operation("publish_bugs", "A question or request about an issue", textParam("text")),
		operation("remind", "Set a reminder", textParam("text")),
	}
	libraryTools = []adapters.Operation{
		searchTool,
		operation("read", "Read one file", textParam("path")),
		operation("list", "List the files", adapters.Param{Name: "path", Type: adapters.Text, Optional: true}),
	}
	trackerTools = []adapters.Operation{
		operation("list_issues", "List all issues"),
		operation("get_issue", "Read one issue", number),
		{Name: "comment", About: "Comment on an issue", Params: []adapters.Param{number, textParam("body")}, Changes: true},
	}
)

const (
	holiday  = "leave.md:3 (Holiday)\nEveryone has 25 days of holiday a year."
	payroll  = "pay.md:9 (Problems)\nReport an issue with payroll to the finance team."
	checkout = "source: /issues\nnumber: 7\ntitle: Checkout fails"
	theme    = "source: /issues\nnumber: 6\ntitle: Dark theme"
)

type fataler interface{ Fatalf(string, ...any) }

// converse runs a turn to its end. An empty result is a failed call.
func converse(t fataler, request Request, perform func(name, args string) []string) (reply string, calls []string) {
	for len(request.Steps) <= 2 {
		got, err := keyword{}.Complete(context.Background(), request)
		if err != nil {
			t.Fatalf("%v", err)
		}
		if len(got.Calls) == 0 {
			return got.Text.Raw(), calls
		}
		var step []Exchange
		for _, call := range got.Calls {
			name, args := call.Name.Raw(), call.Args.Raw()
			results := perform(name, args)
			calls = append(calls, name+args)
			step = append(step, Exchange{Name: name, Args: []byte(args), Result: wrapped(results...), Failed: len(results) == 0})
		}
		request.Steps = append(request.Steps, step)
	}
	t.Fatalf("the turn does not end: %q", calls)
	return "", nil
}

func performed(name, args string) []string {
	switch {
	case name == "search":
		return []string{holiday + "\n\n" + payroll}
	case name == "list_issues":
		return []string{checkout + "\n\n" + theme}
	case name == "list":
		return []string{"./\nleave.md\npay.md"}
	case name+args == `get_issue{"number":7}`:
		return []string{checkout}
	default:
		return nil
	}
}

// askFleet puts a request to a desk whose topics lead to two more keyword agents.
func askFleet(t *testing.T, request Request) string {
	request.Tools = deskTools
	reply, _ := converse(t, request, func(name, args string) []string {
		var asked struct{ Text string }
		if err := json.Unmarshal([]byte(args), &asked); err != nil {
			t.Fatal(err)
		}
		tools := map[string][]adapters.Operation{"publish_handbook": libraryTools, "publish_bugs": trackerTools}[name]
		answer, _ := converse(t, Request{Tools: tools, Event: wrapped(asked.Text)}, performed)
		return []string{receiptMark + "library: issue failed", answer}
	})
	text, signed := strings.CutSuffix(reply, "\n\n"+signature)
	if !signed {
		t.Errorf("%q does not say that it is no language model", reply)
	}
	return text
}

func TestKeywordAnswersThroughTwoHops(t *testing.T) {
	nothing := nothingFound + " " + offerLead + "\n- A question about the handbook\n- A question or request about an issue"
	both := checkout + "\n\nnumber: 6\ntitle: Dark theme"
	for question, want := range map[string]string{
		"How many days of holiday do I get?":        holiday,
		"What does the handbook say about holidays": holiday,
		"What is issue #7 about?":                   checkout,
		"Is there an issue with checkout?":          checkout,
		"Why does checkout fail?":                   checkout,
		"How do I report an issue with payroll?":    payroll,
		"List the issues":                           both,
		"Any issues about zebras?":                  unsifted + "\n\n" + both,
		"issue 99":                                  nothing,
		"What is the capital of Peru?":              nothing,
		"hi":                                        nothing,
		"":                                          nothing,
		"Remind me to book a holiday":               cannotChange,
		"Save this: the issue is payroll":           cannotChange,
		"Comment on issue 7":                        cannotChange,
		"Remember that the door code changed":       willRemember,
	} {
		if got := askFleet(t, Request{Event: wrapped(question)}); got != want {
			t.Errorf("%q gave\n%s\nwant\n%s", question, got, want)
		}
	}
}

func TestKeywordUsesMemoryAndHistory(t *testing.T) {
	request := Request{
		Knowledge: wrapped("The boiler is in the cellar.", "The printer is on floor two."),
		History:   wrapped("My locker is number 12", "A reply about the locker", "Where is the printer?", "", "I like teal", "Another reply"),
	}
	for question, want := range map[string]string{
		"Where is the printer?": rememberLabel + "The printer is on floor two.",
		"Which is my locker?":   historyLabel + "My locker is number 12",
		"What did I just say?":  historyLabel + "I like teal",
	} {
		request.Event = wrapped("who is speaking", question)
		if got := askFleet(t, request); got != want {
			t.Errorf("%q gave %q", question, got)
		}
	}
}

func TestKeywordFillsArguments(t *testing.T) {
	tools := slices.Concat(libraryTools[1:], []adapters.Operation{
		operation("weather", "The weather in a city", textParam("city")),
		operation("orders", "Orders by state", textParam("state", "open", "on_hold"),
			adapters.Param{Name: "urgent", Type: adapters.Boolean, Optional: true}, adapters.Param{Name: "page", Type: adapters.Integer, Optional: true}),
		operation("ticket", "A ticket", adapters.Param{Name: "key", Type: adapters.Text, Pattern: `[A-Z]+-\d+`}),
		operation("convert", "Convert a temperature", adapters.Param{Name: "degrees", Type: adapters.Number}),
		operation("seat", "Who has a seat", adapters.Param{Name: "row", Type: adapters.Integer}, adapters.Param{Name: "floor", Type: adapters.Integer}),
		operation("chumon", "注文を調べる", number),
		operation("wiki", "The wiki", adapters.Param{Name: "q", Type: adapters.Text, MaxLength: 6}),
		operation("publish_lamp", "Signal", textParam("text", "green", "red")),
	})
	for message, want := range map[string]string{
		"Please show the weather in New York": `weather{"city":"New York"}`,
		`Weather for "The Hague" today`:       `weather{"city":"The Hague"}`,
		"The 3 orders on hold, page 2":        `orders{"page":2,"state":"on_hold"}`,
		"Open orders that are not urgent":     `orders{"state":"open","urgent":false}`,
		"Who closed ticket (OPS-12)?":         `ticket{"key":"OPS-12"}`,
		"Convert -03.50":                      `convert{"degrees":-3.5}`,
		"The seat on floor 2 in row 14":       `seat{"floor":2,"row":14}`,
		"Read notes/plan.md.":                 `read{"path":"notes/plan.md"}`,
		"注文42はどこ":                             `chumon{"number":42}`,
		"Turn red":                            `publish_lamp{"text":"red"}`,
		"éléphants everywhere":                `wiki{"q":"élépha"}`,
	} {
		if _, calls := converse(t, Request{Tools: tools, Event: wrapped(message)}, performed); len(calls) == 0 || calls[0] != want {
			t.Errorf("%q gave %q, want %s", message, calls, want)
		}
	}
}

func TestKeywordGathersForATask(t *testing.T) {
	tools := []adapters.Operation{operation("publish_feeds", "Headlines", textParam("text", "now")), operation("publish_notes", "Notes", textParam("text"))}
	reply, _ := converse(t, Request{Tools: tools, Occasion: Task, Event: wrapped("Write the morning brief.")}, func(name, _ string) []string {
		if name == "publish_notes" {
			return []string{"plan.md:1 (Plan)\nA brief meeting this morning."}
		}
		items := make([]string, maxItems+2)
		for i := range items {
			items[i] = fmt.Sprint("title: Story ", i)
		}
		feed := Request{Tools: []adapters.Operation{operation("headlines", "Read the feed")}, Event: wrapped("now")}
		answer, _ := converse(t, feed, func(string, string) []string { return []string{strings.Join(items, "\n\n")} })
		return []string{answer}
	})
	if !strings.HasPrefix(reply, "plan.md:1") || !strings.HasSuffix(reply, "Story 7\n\n(and 2 more)\n\n"+signature) {
		t.Errorf("got %s", reply)
	}
}

func TestKeywordGivesEachTopicItsPartOfATask(t *testing.T) {
	task := wrapped("Write a report. List the open\nissues, and look up holidays in the handbook.")
	_, calls := converse(t, Request{Tools: deskTools, Occasion: Task, Event: task}, performed)
	slices.Sort(calls)
	if want := []string{`publish_bugs{"text":"List the open issues"}`, `publish_handbook{"text":"and look up holidays in the handbook."}`}; !slices.Equal(calls, want) {
		t.Errorf("got %q", calls)
	}
}

func TestKeywordSaysWhyANamedThingWasNotFound(t *testing.T) {
	failed := Exchange{Name: "get_issue", Args: []byte(`{"number":99}`), Result: wrapped("Failed: no such issue"), Failed: true}
	request := Request{Tools: trackerTools, History: wrapped("Show issue 99", ""), Event: wrapped("issue 99"), Steps: [][]Exchange{{failed}}}
	if reply, _ := converse(t, request, performed); unsigned(reply) != "Tried: get issue 99. Failed: no such issue" {
		t.Errorf("got %q", reply)
	}
}

func TestKeywordPassesNewsOn(t *testing.T) {
	news := "New issue: checkout fails\n\n" + signature
	if reply, calls := converse(t, Request{Tools: deskTools, Occasion: News, Event: wrapped(news)}, performed); reply != news || len(calls) > 0 {
		t.Errorf("got %q after %q", reply, calls)
	}
}

func TestKeywordQuotesTheBestPartOfALongPassage(t *testing.T) {
	padding := strings.Repeat("Other matters come here. ", 100)
	reply, _ := converse(t, Request{Tools: libraryTools, Event: wrapped("Where is the spare key?")}, func(string, string) []string {
		return []string{"office.md:1 (Office)\n" + padding + "The spare key is at reception. " + padding}
	})
	if !strings.HasPrefix(reply, "office.md:1 (Office)\n… The spare key is at reception.") || len(reply) > maxPassage+100 {
		t.Errorf("got %s", reply)
	}
}

func TestKeywordNeverChangesAnything(t *testing.T) {
	tools := slices.Concat(deskTools, libraryTools, trackerTools)
	words := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"comment", "remind", "issue", "7", "1e9", "read", "a/b", "list", `"`, "\n\n"}))
	sentences := rapid.Map(rapid.SliceOfN(words, 0, 8), func(words []string) string { return strings.Join(words, " ") })
	rapid.Check(t, func(t *rapid.T) {
		request := Request{
			Tools: tools, Event: wrapped(sentences.Draw(t, "message")),
			Occasion: Occasion(rapid.IntRange(0, 1).Draw(t, "occasion")), Final: rapid.Bool().Draw(t, "final"),
		}
		reply, _ := converse(t, request, func(name, args string) []string {
			if name == "comment" || name == "remind" || request.Final || !json.Valid([]byte(args)) {
				t.Fatalf("called %s%s", name, args)
			}
			return []string{sentences.Draw(t, "result")}
		})
		if strings.Count(reply, signature) != 1 {
			t.Fatalf("got %q", reply)
		}
	})
}
