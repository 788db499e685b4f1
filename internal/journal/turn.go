package journal

import (
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// An envelope carries no more than these.
const (
	maxSenders  = 64
	maxReceipts = 64
)

// Turn is the work on one event, until its last action is settled.
type Turn struct {
	Event Event     `json:"event"`
	Text  string    `json:"text"`
	Seq   uint64    `json:"seq"` // of the record that opened it
	Began time.Time `json:"began"`

	// Steps holds the tasks of each decision.
	Steps [][]Task `json:"steps,omitempty"`
	// These grow with each result.
	Senders  []string      `json:"senders,omitempty"`
	Receipts []bus.Receipt `json:"receipts,omitempty"`
	Recalled []string      `json:"recalled,omitempty"`
	Tokens   int           `json:"tokens,omitempty"`

	Stage   Stage     `json:"stage,omitempty"`
	Outcome string    `json:"outcome,omitempty"`
	Reason  wire.Code `json:"reason,omitempty"`

	// Parked is when the turn was set aside for the operator, for the Reason.
	Parked time.Time `json:"parked,omitzero"`
	// Recoveries counts the crashes since the turn last made progress.
	Recoveries int `json:"recoveries,omitempty"`
	// Forgotten marks a turn whose sender was forgotten. It leaves nothing behind.
	Forgotten bool `json:"forgotten,omitempty"`
}

// Stage is how near a turn is to its end.
type Stage string

// The stages of a turn.
const (
	Thinking Stage = ""        // the model decides what comes next
	Closing  Stage = "closing" // the model has finished; code decides the rest
	Final    Stage = "final"   // the turn ends when its last step is settled
)

// Open returns the tasks that are not yet settled, in order.
func (t *Turn) Open() []Task {
	var open []Task
	for _, task := range t.LastStep() {
		if task.State == "" {
			open = append(open, task)
		}
	}
	return open
}

// LastStep returns the tasks of the latest decision.
func (t *Turn) LastStep() []Task {
	if len(t.Steps) == 0 {
		return nil
	}
	return t.Steps[len(t.Steps)-1]
}

func (t *Turn) openTask(key string) *Task {
	step := t.LastStep()
	for at := range step {
		if step[at].Key == key && step[at].State == "" {
			return &step[at]
		}
	}
	return nil
}

// Hop describes the turn as it stands, with no message text.
func (t *Turn) Hop() wire.Hop {
	hop := wire.Hop{
		Trace: t.Event.Trace, Hops: t.Event.Hops, Source: string(t.Event.Source),
		From: t.Event.From, Topic: t.Event.Topic,
		Began: t.Began, Outcome: "open", Reason: t.Reason, Tokens: t.Tokens,
	}
	if !t.Parked.IsZero() {
		hop.Outcome = "parked"
	}
	return hop
}

// clone returns a copy that later records do not change. Only the last step is
// changed in place; the other fields are replaced or appended to.
func (t *Turn) clone() *Turn {
	copied := *t
	if copied.Steps = slices.Clone(t.Steps); len(t.Steps) > 0 {
		copied.Steps[len(t.Steps)-1] = slices.Clone(t.LastStep())
	}
	return &copied
}

func (t *Turn) hold(action Action, at time.Time) Held {
	event := t.Event
	event.Senders, event.Receipts = t.Senders, nil
	return Held{Action: action, Event: event, At: at}
}

// union appends to a copy of have the items that it lacks, up to a limit.
func union[T comparable](have, more []T, limit int) []T {
	have = slices.Clip(have)
	for _, item := range more {
		if len(have) < limit && !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}

// Shorten returns text as valid UTF-8 of at most limit bytes, marking a cut.
func Shorten(text string, limit int) string {
	const mark = " (cut)"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(mark))], "") + mark
}
