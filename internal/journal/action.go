package journal

import (
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/bus"
)

// ActionKind is the sort of thing that an action does.
type ActionKind string

// The kinds of action.
const (
	Operate ActionKind = "operation" // an operation of the adapter
	Ask     ActionKind = "ask"       // publish on a declared topic, and wait for the answers
	Remind  ActionKind = "remind"
	Revise  ActionKind = "revise"  // adopt a new identity or rules
	Invalid ActionKind = "invalid" // a call that failed validation; Problem goes back to the model
	Reply   ActionKind = "reply"   // one chat message
	Send    ActionKind = "send"    // an answer or news
)

// Action is exactly what was decided, with the key that makes a repeat recognisable.
type Action struct {
	Key      string            `json:"key"`
	Kind     ActionKind        `json:"kind"`
	Name     string            `json:"name"`
	Args     map[string]string `json:"args,omitempty"`
	Observed map[string]string `json:"observed,omitempty"`
	// Topic and Envelope are set for Ask and Send. The text is Args["text"].
	Topic    string        `json:"topic,omitempty"`
	Envelope *bus.Envelope `json:"envelope,omitempty"`
	// Due is set for Remind.
	Due time.Time `json:"due,omitzero"`
	// Basis is set for Revise.
	Basis *Basis `json:"basis,omitempty"`
	// Problem and Raw, the call as the model wrote it, are set for Invalid.
	Problem string `json:"problem,omitempty"`
	Raw     string `json:"raw,omitempty"`
}

// Basis is what a revision was made from.
type Basis struct {
	Replaces string   `json:"replaces"` // the hash of the document's text at the time
	Episode  uint64   `json:"episode"`
	Lessons  []string `json:"lessons,omitempty"`
}

// Text returns the text that the action sends.
func (a Action) Text() string { return a.Args["text"] }

// Hash returns the SHA-256 to which an approval of the action is bound.
func (a Action) Hash() string {
	parts := []string{a.Key, string(a.Kind), a.Name, a.Topic}
	for _, name := range slices.Sorted(maps.Keys(a.Args)) {
		parts = append(parts, name, a.Args[name])
	}
	return digest(parts...)
}

// Task is an action and how far it has got.
type Task struct {
	Action
	Approved bool   `json:"approved,omitempty"`
	Surface  string `json:"surface,omitempty"` // see [Judged]
	// Attempted says that the action may have taken effect.
	Attempted bool `json:"attempted,omitempty"`
	// State is empty until the task is settled.
	State   bus.State `json:"state,omitempty"`
	Result  string    `json:"result,omitempty"`
	Answers []Answer  `json:"answers,omitempty"`
	// Saw is the [adapters.Result.Observed] of the result.
	Saw map[string]string `json:"saw,omitempty"`
}

// Answer is one agent's answer to an Ask.
type Answer struct {
	From     string        `json:"from"`
	Outcome  bus.Outcome   `json:"outcome"`
	Text     string        `json:"text,omitempty"`
	Receipts []bus.Receipt `json:"receipts,omitempty"`
}

// AnswerFrom returns the named agent's answer, if it has come.
func (t Task) AnswerFrom(agent string) (Answer, bool) {
	at := slices.IndexFunc(t.Answers, func(answer Answer) bool { return answer.From == agent })
	if at < 0 {
		return Answer{}, false
	}
	return t.Answers[at], true
}

// Held is an action that outlives its turn: one that waits for approval, one whose
// outcome is uncertain, or a reminder.
type Held struct {
	Action Action `json:"action"`
	// Event is that of the turn, with all the senders whose text the turn had read.
	Event   Event     `json:"event"`
	At      time.Time `json:"at"`
	Expires time.Time `json:"expires,omitzero"`
}
