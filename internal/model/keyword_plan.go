package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/lexical"
	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	topicPrefix = "publish_"
	// The most topics and operations that the keyword engine calls in one step.
	maxTopics     = 13
	maxOperations = 3
)

// commonplace holds words that descriptions use whatever their subject.
var commonplace = lexical.SetOf("ask question request get one")

var clauseEnd = regexp.MustCompile(`[.,;!?] |[。、，！？]`)

// candidate is a call that a message could make.
type candidate struct {
	tool adapters.Operation
	args arguments
	// explains holds the terms of the tool's description and of its arguments.
	explains lexical.Set
	// score is how many of the message's terms it explains, or zero if the message
	// does not name it.
	score int
}

func readOnly(tools []adapters.Operation) []adapters.Operation {
	return slices.DeleteFunc(slices.Clone(tools), changes)
}

func changes(tool adapters.Operation) bool { return tool.Changes || tool.Name == "remind" }
func isTopic(name string) bool             { return strings.HasPrefix(name, topicPrefix) }

// candidates lists the read-only tools whose arguments the message can fill, best first.
func candidates(tools []adapters.Operation, m message) (list []candidate) {
	for _, tool := range readOnly(tools) {
		described := lexical.SetOf(spaced(strings.TrimPrefix(tool.Name, topicPrefix)), tool.About)
		for term := range commonplace {
			delete(described, term)
		}
		args, ok := m.fill(tool, described)
		if !ok {
			continue
		}
		c := candidate{tool: tool, args: args, explains: lexical.SetOf(args.exact...)}
		// A number alone names no tool: most sentences with one are about something else.
		named := m.terms.Shared(described) > 0 || args.telling || len(args.exact) > 0 && m.terms.Within(c.explains)
		maps.Copy(c.explains, described)
		if named {
			c.score = max(m.terms.Shared(c.explains), 1)
			maps.Copy(c.explains, lexical.SetOf(args.guessed...))
		}
		list = append(list, c)
	}
	slices.SortStableFunc(list, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(len(b.args.exact), len(a.args.exact)))
	})
	return list
}

// plan picks the calls of the next step: the tools that the message names, and after
// those the ones that might know anyway. It calls no tool twice.
func plan(request Request, m message) []Call {
	left := candidates(request.Tools, m)
	for _, step := range request.Steps {
		for _, exchange := range step {
			left = slices.DeleteFunc(left, func(c candidate) bool { return c.tool.Name == exchange.Name })
		}
	}
	var picked []candidate
	if len(request.Steps) == 0 && request.Occasion != Task {
		picked = named(left)
	}
	if len(picked) == 0 && len(request.Steps) < 2 && len(m.words) > 0 {
		picked = general(left, request)
	}
	calls := make([]Call, len(picked))
	for i, c := range picked {
		if request.Occasion == Task && c.args.search && isTopic(c.tool.Name) {
			c.args, _ = newMessage(m.clauseFor(c.explains)).fill(c.tool, nil)
		}
		args, _ := json.Marshal(c.args.values) // each value is valid JSON
		calls[i] = Call{Name: untrusted.New(c.tool.Name), Args: untrusted.New(string(args))}
	}
	return calls
}

// clauseFor returns the part of a task that has most of a topic's terms, or all of it.
func (m message) clauseFor(topic lexical.Set) string {
	best, most := m.text, 0
	for _, clause := range clauseEnd.Split(strings.Join(strings.Fields(m.text), " "), -1) {
		if shared := topic.Shared(lexical.SetOf(clause)); shared > most {
			best, most = clause, shared
		}
	}
	return best
}

// named picks every topic that the message names, and the operation that it names best.
func named(list []candidate) (picked []candidate) {
	operations := 0
	for _, c := range list {
		switch {
		case c.score == 0:
		case isTopic(c.tool.Name) && len(picked) < maxTopics:
			picked = append(picked, c)
		case !isTopic(c.tool.Name) && operations == 0:
			picked = append(picked, c)
			operations++
		}
	}
	return picked
}

// general picks every topic, and the searches. With no search, it picks listings,
// whose items can be sifted. A task takes all of them.
func general(list []candidate, request Request) []candidate {
	var topics, searches, listings []candidate
	for _, c := range list {
		switch {
		case isTopic(c.tool.Name):
			// A fixed value is a signal, which a stray question must not send.
			if c.args.search || c.score > 0 || request.Occasion == Task {
				topics = append(topics, c)
			}
		case c.args.search:
			searches = append(searches, c)
		case len(c.args.values) == 0, c.score > 0 && len(request.Steps) == 0:
			listings = append(listings, c)
		}
	}
	if request.Occasion == Task || len(searches) == 0 && len(request.Steps) == 0 {
		searches = append(searches, listings...)
	}
	return append(topics[:min(len(topics), maxTopics)], searches[:min(len(searches), maxOperations)]...)
}
