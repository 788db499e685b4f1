// Package distill turns one finished exchange into candidate lessons.
//
// A model may choose the words of a lesson, but code decides whether the exchange
// bears them out. Evidence is what came from outside: the message and the results of
// the agent's own operations. What the agent recalled or replied, and what other
// agents answered, is never evidence. The package stores nothing and calls no model.
package distill

import (
	"strings"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/lexical"
	"github.com/bulkhead/bulkhead/untrusted"
)

// maxLessons is how many lessons one exchange can give.
const maxLessons = 5

// Exchange is one turn, divided into evidence and the rest.
type Exchange struct {
	Message string
	Results []string
	// Context is the other agents' answers, and then the reply.
	Context  []string
	Audience string
	Source   lessons.Source
}

// Of returns the exchange of a turn, unless the turn can teach nothing.
func Of(turn *journal.Turn) (exchange Exchange, teaches bool) {
	event := turn.Event
	if event.Notice || event.Refused != "" || turn.Forgotten || turn.Stage != journal.Final || event.Source == journal.FromReminder {
		return exchange, false
	}
	exchange = Exchange{Audience: event.Audience, Source: lessons.Source{
		At: turn.Began, Episodes: []uint64{turn.Seq}, Traces: []string{event.Trace}, Senders: turn.Senders, Recalled: turn.Recalled,
	}}
	// A schedule's task is the same each time, and is in the fleet file already.
	if event.Source != journal.FromSchedule {
		exchange.Message = turn.Text
	}
	var reply []string
	for _, step := range turn.Steps {
		for _, task := range step {
			switch {
			case task.Kind == journal.Operate && task.State != bus.Pending:
				exchange.Results = append(exchange.Results, task.Result)
			case task.Kind == journal.Reply, task.Kind == journal.Send:
				reply = append(reply, task.Text())
			}
			for _, answer := range task.Answers {
				exchange.Context = append(exchange.Context, answer.Text)
			}
		}
	}
	exchange.Context = append(exchange.Context, strings.Join(reply, "\n"))
	// One word, such as a greeting, states nothing.
	return exchange, len(exchange.evidence()) > 1
}

func (e Exchange) evidence() lexical.Set {
	return lexical.SetOf(append([]string{e.Message}, e.Results...)...)
}

func (e Exchange) candidate(text string) lessons.Candidate {
	return lessons.Candidate{Text: untrusted.New(text), Audience: e.Audience, Source: e.Source}
}

// Findings is what an exchange teaches.
type Findings struct {
	Lessons []lessons.Candidate
	// Revision is a new identity or rules, for a person to approve.
	Revision *lessons.Revision
}
