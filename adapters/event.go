package adapters

import "context"

// Source is an adapter that has events.
type Source interface {
	// Next blocks until there is something after cursor, which is empty on the very
	// first start. Being called with a cursor is the acknowledgement that everything
	// up to it is stored; until then the same events must be offered again, with the
	// same ids. It returns [io.EOF] when no event will ever follow. After any other
	// error it is called again, with a delay, and should return as soon as the service
	// answers, if need be with no events, so that the agent counts as well again.
	// Calls never overlap.
	Next(ctx context.Context, cursor string) (Batch, error)
}

// Batch is the events after a cursor, oldest first. It may hold none.
type Batch struct {
	Events []Event
	Cursor string // where the next batch starts; UTF-8, at most 64 KiB
	// Strangers lists the ids of senders who were not heard, for `status` to show.
	Strangers []string
}

// Event is something that happened outside. An agent's own changes raise none.
type Event struct {
	ID   string
	Text string

	// The rest is set by a chat.
	Sender       string // the user's id, as the fleet file lists it
	Room         string
	Conversation string // what shares a history and an order: a room, or a thread in one
	Direct       bool   // nobody but the sender reads the reply
	ReplyTo      string // opaque; comes back in [Reply.To]
}

// Chat describes a chat adapter.
type Chat struct {
	Service string   `json:"service"` // such as "telegram"; a sender is known as service:id
	Users   []string `json:"users"`   // who is heard; "*" is anyone
	Rooms   []string `json:"rooms"`   // the first gets what answers no chat message
	// Repeatable is as for an [Operation].
	Repeatable bool `json:"repeatable"`
}

// Replier is a chat adapter. Replying is never offered to the model as a tool.
type Replier interface {
	// Split divides text into messages that the service accepts.
	Split(text string) []string
	// Reply sends one of those messages.
	Reply(ctx context.Context, reply Reply) error
	// Working shows that a reply to the event is on its way, if the service can,
	// until ctx ends. It may return sooner.
	Working(ctx context.Context, event Event)
}

// Reply is one attempt at sending one message.
type Reply struct {
	Room string
	To   string // the [Event.ReplyTo] that is answered; empty if there is none
	Text string
	// Key and Repeat are as for a [Call].
	Key    string
	Repeat bool
}
