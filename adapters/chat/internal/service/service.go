// Package service is the contract between the chat adapter and one chat service, and
// the parts that several services share.
//
// A service translates: it reports every message that it sees, and sends what it is
// given. Who is heard, where the agent may speak and how fast are decided by the adapter.
package service

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

// Service is an open connection to a chat service.
type Service interface {
	// Fetch waits a while for messages after a position. Calls never overlap, and each
	// acknowledges what came before its position.
	Fetch(ctx context.Context, from Position) (Page, error)
	// Send sends one part from [Kind.Split].
	Send(ctx context.Context, reply adapters.Reply) error
	Probe(ctx context.Context) error
}

// Typist is a service that can show that a reply is on its way.
type Typist interface {
	Working(ctx context.Context, event adapters.Event)
}

// DirectRooms is a service whose direct chats have ids of their own. Elsewhere the
// room of a direct chat is its user's id.
type DirectRooms interface {
	// Partner returns the only other member of a room, or "" if there is not just one.
	Partner(ctx context.Context, room string) (string, error)
}

// Position is where reading resumes.
type Position struct {
	State json.RawMessage // from the last [Page]; nil at first
	// Since is where reading starts in anything that State does not cover.
	Since time.Time
	// Recovering asks Fetch to return as soon as the service answers.
	Recovering bool
}

// StateOf decodes the state of a position, which is the zero T at first.
func StateOf[T any](from Position) (T, error) {
	var state T
	if from.State == nil {
		return state, nil
	}
	if err := json.Unmarshal(from.State, &state); err != nil {
		return state, fmt.Errorf("reading the stored position: %w", err)
	}
	return state, nil
}

// Page is what one Fetch found.
type Page struct {
	Messages  []Message // oldest first
	Strangers []string  // unlisted ids that were met without reading a message
	// State is nil if it is unchanged. A change costs a record in the log.
	State json.RawMessage
}

// At returns the page with its state set.
func (p Page) At(state any) (Page, error) {
	var err error
	p.State, err = json.Marshal(state)
	return p, err
}

// Message is a new message. An edit is not one.
type Message struct {
	adapters.Event
	Bot        bool   // from this agent, another bot or the service itself
	Addressed  bool   // it mentions or answers this agent
	Backlog    bool   // from before the first start: never answered, but a stranger is noted
	Attachment string // what came with the text and is not read, such as "a photo"
}

// Content is the message's text, with a note on any attachment. It is empty if
// there is nothing to answer.
func (m Message) Content() string {
	switch blank := strings.TrimSpace(m.Text) == ""; {
	case m.Attachment != "":
		return strings.TrimSpace(m.Text + "\n[Sent " + m.Attachment + ", which this agent cannot read.]")
	case blank:
		return ""
	default:
		return m.Text
	}
}

// Unsent marks the error of a step that comes before sending, so that its outcome is
// never unknown.
func Unsent(err error) error {
	if outcome, _ := adapters.OutcomeOf(err); outcome == adapters.Unknown {
		return adapters.Retry(err, 0)
	}
	return err
}
