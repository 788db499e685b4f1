// Package model puts the model APIs behind one interface.
//
// A client makes one attempt for each call: retries, budgets and the breaker
// belong to the runtime. It is shown only [untrusted.Prompt] values, and all that
// it returns is untrusted.
package model

import (
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

// Model answers one request. A failure to reach it is a *pinned.Error.
type Model interface {
	Complete(ctx context.Context, request Request) (Reply, error)
}

// New returns the client for an API: openai, ollama, anthropic or keyword. The
// endpoint is nil for keyword.
func New(api, name string, endpoint *pinned.Endpoint) (Model, error) {
	if api == "keyword" {
		return keyword{}, nil
	}
	construct, known := apis[api]
	if !known {
		return nil, fmt.Errorf("there is no model API %q; use openai, ollama, anthropic or keyword", api)
	}
	if endpoint == nil {
		return nil, fmt.Errorf("the %s API needs a url", api)
	}
	if err := pinned.CheckModelName(name); err != nil {
		return nil, err
	}
	return construct(name, endpoint)
}

var apis = map[string]func(name string, endpoint *pinned.Endpoint) (Model, error){
	"openai":    newOpenAI,
	"ollama":    newOllama,
	"anthropic": newAnthropic,
}

// Request is one turn so far.
type Request struct {
	// System and Tools stay the same from turn to turn, so providers can cache them.
	System untrusted.Prompt
	Tools  []adapters.Operation
	// Knowledge, History and Event are sent as one user message, in this order.
	// History wraps what was heard and what was replied by turns, oldest first.
	// The last text that Event wraps is the message in hand.
	Knowledge, History, Event untrusted.Prompt
	// Occasion says what kind of thing the event is, to an engine that cannot read it.
	Occasion Occasion
	// Steps holds the calls of each earlier reply in this turn, with their results.
	Steps [][]Exchange
	// Final asks for text, because no step is left for another call.
	Final bool
	// MaxTokens limits the reply, and ContextTokens the request and reply together.
	MaxTokens, ContextTokens int
}

// Occasion is what started a turn.
type Occasion int

// The occasions.
const (
	Question Occasion = iota // a chat message, or another agent's declared topic
	Task                     // a schedule
	News                     // what asks nothing: news, a poll, a file change or a reminder
)

// Exchange is an earlier tool call and its result. Only validated and defused
// values go back to a model: a call that failed validation has no Args, and one to
// an unknown tool has the name "unknown_tool".
type Exchange struct {
	ID     string // nine letters and digits, made by the runtime
	Name   string
	Args   []byte // a JSON object
	Result untrusted.Prompt
	Failed bool
}

// Reply is what the model said, without its reasoning.
type Reply struct {
	Text  untrusted.Text
	Calls []Call
	// Tokens counts the request and the reply. It is set with an error too, when
	// the provider did the work, and is an estimate if the provider gives no count.
	Tokens int
}

// Call is a tool call exactly as the model made it.
type Call struct {
	Name untrusted.Text
	Args untrusted.Text // meant to be a JSON object
}

var (
	// ErrOverflow means that the request did not fit the model's context. The
	// runtime tries again with a smaller one.
	ErrOverflow = errors.New("the request is too long for the model")
	// ErrUnusable means that the reply was cut short, was all reasoning or could not
	// be read. The runtime tries once more, and then reports it.
	ErrUnusable = errors.New("the model's reply was unusable")
	// ErrRefused means that the model declined. The runtime reports it.
	ErrRefused = errors.New("the model declined to answer")
)
