package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/bus"
)

// Source is what started a turn.
type Source string

// The sources of turns.
const (
	FromChat     Source = "chat"
	FromPin      Source = "pin"
	FromBus      Source = "bus"
	FromSchedule Source = "schedule"
	FromReminder Source = "reminder"
	FromApproval Source = "approval"
	FromNotice   Source = "notice"
)

// Event is all that code knows about the start of a turn, apart from its text.
type Event struct {
	ID     string `json:"id"` // of the turn; derived from Origin, so a refetched event has the same
	Trace  string `json:"trace"`
	Source Source `json:"source"`
	Origin string `json:"origin,omitempty"` // the event's id at its source
	From   string `json:"from,omitempty"`   // the agent that published it
	Topic  string `json:"topic,omitempty"`

	Hops     int      `json:"hops,omitempty"`
	Audience string   `json:"audience,omitempty"`
	Senders  []string `json:"senders,omitempty"`
	// Conversation is shared by turns that have one history and run in order.
	Conversation string    `json:"conversation,omitempty"`
	Route        Route     `json:"route"`
	Deadline     time.Time `json:"deadline,omitzero"`

	// Notice marks a turn that only passes its text and receipts along its route.
	Notice   bool          `json:"notice,omitempty"`
	Receipts []bus.Receipt `json:"receipts,omitempty"`
	// Refused is why the turn may not run, as a wire.Code.
	Refused string `json:"refused,omitempty"`
}

// Route is where a turn's final text goes: a room, an asker, or else news.
type Route struct {
	Room    string `json:"room,omitempty"`
	ReplyTo string `json:"reply_to,omitempty"`
	User    string `json:"user,omitempty"`
	Direct  bool   `json:"direct,omitempty"`

	Asker    string `json:"asker,omitempty"`
	Question string `json:"question,omitempty"`
}

// FollowUp returns a notice that continues e's trace along e's route. The same
// tag gives the same id, so a notice is never given twice.
func (e Event) FollowUp(source Source, tag string) Event {
	return Event{
		ID: Derive(e.ID, tag), Trace: e.Trace, Source: source, Notice: true,
		Hops: e.Hops, Audience: e.Audience, Senders: e.Senders, Route: e.Route,
	}
}

// Derive returns an id of 32 hexadecimal digits that depends only on its parts.
func Derive(parts ...string) string { return digest(parts...)[:32] }

// Short returns the form of an id that people are shown.
func Short(id string) string { return id[:min(len(id), 12)] }

func digest(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
