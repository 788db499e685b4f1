package model

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/lexical"
	"github.com/bulkhead/bulkhead/untrusted"
)

// What the keyword engine says in its own words. It takes the first two off another
// agent's answer, so a reply holds each once however many hops it made.
const (
	signature     = "(Found by keyword matching, not by a language model.)"
	nothingFound  = "Nothing matches that."
	offerLead     = "What I can look up:"
	unsifted      = "No entry is a closer match than the others:"
	cannotChange  = "I cannot save or change anything, or set a reminder; that needs a language model."
	willRemember  = "Heard. I keep statements like that when I next distil my conversations."
	rememberLabel = "From memory: "
	historyLabel  = "Said earlier: "
)

// wellCovered is the share of a message's terms at which the looking stops.
const wellCovered = 0.7

// aboutTalk holds the words with which a message points back at the conversation.
var aboutTalk = lexical.SetOf("say said tell told ask write wrote type mention repeat just last previous earlier before again message question thing please")

// orders holds the words with which a message asks for a change, whatever the tool for
// it is called.
var orders = []string{"add", "append", "capture", "jot", "keep", "note", "post", "put", "record", "save", "send", "store", "write"}

// keyword is the built-in stand-in for a model. It compares words and understands
// none: it calls the read-only tools whose descriptions share words with the message,
// and quotes the passages that share most. It uses no tokens.
type keyword struct{}

func (keyword) Complete(ctx context.Context, request Request) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	var text string
	if texts := request.Event.Texts(); len(texts) > 0 {
		text = unsigned(texts[len(texts)-1].Raw())
	}
	m, heard := newMessage(text), heardIn(request.History)
	switch {
	case request.Occasion == News:
		return signed(text), nil
	case strings.HasPrefix(strings.ToLower(text), "remember that "):
		return signed(willRemember), nil
	case request.Occasion == Question && ordersChange(request.Tools, m):
		return signed(cannotChange), nil
	case len(heard) > 0 && len(m.terms) > 0 && m.terms.Within(aboutTalk):
		return signed(historyLabel + heard[len(heard)-1]), nil
	}
	found := gather(request, m, heard)
	satisfied := len(request.Steps) > 0 && len(found) > 0 && found[0].coverage >= wellCovered
	if !request.Final && !satisfied {
		if calls := plan(request, m); len(calls) > 0 {
			return Reply{Calls: calls}, nil
		}
	}
	if len(found) == 0 {
		return signed(apology(request.Tools)), nil
	}
	return signed(compose(found, request.Occasion)), nil
}

func signed(text string) Reply {
	if text == "" {
		return Reply{}
	}
	return Reply{Text: untrusted.New(text + "\n\n" + signature)}
}

func unsigned(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, signature, "")) }

// heardIn returns what was heard in a history, without the replies.
func heardIn(history untrusted.Prompt) (heard []string) {
	for pair := range slices.Chunk(history.Texts(), 2) {
		heard = append(heard, pair[0].Raw())
	}
	return heard
}

// ordersChange reports whether the message starts with a verb for a changing tool.
func ordersChange(tools []adapters.Operation, m message) bool {
	if len(m.words) < 2 {
		return false
	}
	first := strings.ToLower(m.words[0])
	ordered := slices.Contains(orders, first) && !strings.ContainsAny(m.text, "?？")
	return slices.ContainsFunc(tools, func(tool adapters.Operation) bool {
		verb, _, _ := strings.Cut(tool.Name, "_")
		return changes(tool) && (first == verb || ordered && tool.Name != "remind")
	})
}

// apology says that nothing was found, and what could have been.
func apology(tools []adapters.Operation) string {
	var offers string
	for _, tool := range readOnly(tools) {
		offers += "\n- " + cmp.Or(strings.TrimSpace(tool.About), spaced(tool.Name))
	}
	if offers == "" {
		return nothingFound
	}
	return nothingFound + " " + offerLead + offers
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }
