package distill

import (
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/lexical"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/untrusted"
)

// Review is the one model call about one exchange.
type Review struct {
	Exchange
	// Known holds the lessons that the exchange may repeat or correct.
	Known []lessons.Lesson
}

// Request builds the call. It continues the agent's own system prompt, and wrap cuts
// and wraps a text to a number of bytes, of which there are room in all.
func (r Review) Request(system untrusted.Prompt, room int, wrap func(text string, room int) untrusted.Prompt) model.Request {
	var known, event []untrusted.Prompt
	for at, lesson := range r.Known {
		known = append(known, knownLabel, untrusted.Number(at+1), knownEnd, wrap(lesson.Text.Raw(), min(untrusted.ItemLimit, room/4/len(r.Known))))
	}
	for _, text := range r.Context {
		event = append(event, contextLabel, wrap(text, room/8/len(r.Context)))
	}
	for _, text := range r.Results {
		event = append(event, resultLabel, wrap(text, room/4/len(r.Results)))
	}
	event = append(event, messageLabel, wrap(r.Message, room/4))
	return model.Request{System: untrusted.Join(system, task), Tools: tools, Knowledge: untrusted.Join(known...), Event: untrusted.Join(event...)}
}

// Findings reads the model's calls, after mask has been through their text. A
// malformed call finds nothing, and does not spoil the others.
func (r Review) Findings(reply model.Reply, mask func(string) string) (found Findings) {
	for _, call := range reply.Calls {
		var args struct {
			Text             string
			Document         lessons.Document
			Corrects, Merges int
		}
		if json.Unmarshal([]byte(call.Args.Raw()), &args) != nil || args.Text == "" {
			continue
		}
		switch text := mask(args.Text); call.Name.Raw() {
		case keepTool:
			if candidate, worthKeeping := r.judge(text, args.Corrects, args.Merges); worthKeeping && len(found.Lessons) < maxLessons {
				found.Lessons = append(found.Lessons, candidate)
			}
		case reviseTool:
			found.Revision = &lessons.Revision{Document: args.Document, Text: untrusted.New(text), Source: r.Source}
			for _, lesson := range r.Known {
				found.Revision.Source.Merges = append(found.Revision.Source.Merges, lesson.ID)
			}
		}
	}
	return found
}

// judge holds a lesson against the evidence. One that only says back what was known is
// dropped, and one that the evidence does not bear out is marked as doubtful.
func (r Review) judge(text string, corrects, merges int) (candidate lessons.Candidate, worthKeeping bool) {
	candidate = r.candidate(text)
	claimed, evidence := lexical.SetOf(text), r.evidence()
	added, builtOn := claimed, false
	for at, lesson := range r.Known {
		known := lexical.SetOf(lesson.Text.Raw())
		switch repeated := claimed.And(known); {
		case at+1 == corrects:
			candidate.Source.Corrects = []string{lesson.ID}
		case at+1 == merges:
			candidate.Source.Merges = []string{lesson.ID}
		case 3*len(repeated) >= 2*len(known) && len(repeated.Without(evidence)) > 0 && len(claimed.Without(known).And(evidence)) == 0:
			return candidate, false
		default:
			// The model saw it, so a deep forgetting follows it.
			if !slices.Contains(r.Source.Recalled, lesson.ID) && len(repeated.Without(evidence)) > 0 {
				candidate.Source.Recalled = append(slices.Clip(candidate.Source.Recalled), lesson.ID)
			}
			continue
		}
		added, builtOn = added.Without(known), true
	}
	// A correction may add only a "not", which is no term, so all of it is then judged.
	if builtOn && len(added) == 0 {
		return candidate, len(claimed.Without(evidence)) == 0
	}
	if 2*len(added.And(evidence)) < len(added) {
		candidate.Doubt = "no-evidence"
	}
	return candidate, true
}
