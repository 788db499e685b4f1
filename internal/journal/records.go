package journal

import (
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Received accepts an event, whose text is the record's. Only once it is durable is
// the source acknowledged.
type Received struct {
	Event
	Cursor *Moved `json:"cursor,omitempty"`
}

func (*Received) kind() string { return "received" }

func (c *Received) apply(s *State, record episodes.Record) {
	if c.Cursor != nil {
		c.Cursor.apply(s, record)
	}
	if s.HasSeen(c.ID) {
		return
	}
	s.Seen.put(seenKey(c.ID), 0, seenWindow)
	s.LastActivity = record.At
	if c.Source == FromReminder {
		delete(s.Reminders, c.Origin)
	}
	if c.Source == FromBus && !c.Notice {
		turns, _ := s.Traces.Get(c.Trace)
		s.Traces.put(c.Trace, turns+1, traceWindow)
	}
	s.open(newTurn(c.Event, record))
}

func newTurn(event Event, record episodes.Record) *Turn {
	return &Turn{
		Event: event, Text: Shorten(record.Text, bus.MaxText), Seq: record.After.Seq, Began: record.At,
		Senders: event.Senders, Receipts: event.Receipts,
	}
}

// Moved records how far a source has been read.
type Moved struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (*Moved) kind() string { return "cursor" }

func (c *Moved) apply(s *State, _ episodes.Record) { s.Cursors[c.Name] = c.Value }

// Decided fixes the next actions of a turn. The record's text is the model's.
type Decided struct {
	Turn     string    `json:"turn"`
	Actions  []Action  `json:"actions,omitempty"`
	Stage    Stage     `json:"stage,omitempty"`
	Outcome  string    `json:"outcome,omitempty"`
	Reason   wire.Code `json:"reason,omitempty"`
	Tokens   int       `json:"tokens,omitempty"`
	Recalled []string  `json:"recalled,omitempty"` // the lessons that the model was shown
}

func (*Decided) kind() string { return "decided" }

func (c *Decided) apply(s *State, record episodes.Record) {
	s.spend(c.Tokens, record.At)
	turn := s.Turns[c.Turn]
	if turn == nil {
		return
	}
	step := make([]Task, len(c.Actions))
	for at, action := range c.Actions {
		step[at].Action = action
	}
	turn.Steps = append(turn.Steps, step)
	turn.Stage, turn.Outcome, turn.Reason = c.Stage, c.Outcome, c.Reason
	turn.Tokens += c.Tokens
	turn.Recalled = union(turn.Recalled, c.Recalled, len(turn.Recalled)+len(c.Recalled))
	if c.Stage == Final {
		s.remember(turn, record.Text)
	}
	s.progress(turn, record.At)
}

func (s *State) progress(turn *Turn, at time.Time) {
	turn.Recoveries, s.LastActivity = 0, at
	if turn.Stage == Final && len(turn.Open()) == 0 {
		s.close(turn, at)
	}
}

// Spent counts tokens that led to no decision.
type Spent struct {
	Tokens int `json:"tokens"`
}

func (*Spent) kind() string { return "spent" }

func (c *Spent) apply(s *State, record episodes.Record) { s.spend(c.Tokens, record.At) }

// TaskID names one task.
type TaskID struct {
	Turn string `json:"turn"`
	Key  string `json:"key"`
}

func (id TaskID) find(s *State) (*Turn, *Task) {
	turn := s.Turns[id.Turn]
	if turn == nil {
		return nil, nil
	}
	return turn, turn.openTask(id.Key)
}

// Attempted precedes each attempt at an effect.
type Attempted struct{ TaskID }

func (*Attempted) kind() string { return "attempted" }

func (c *Attempted) apply(s *State, _ episodes.Record) {
	if _, task := c.find(s); task != nil {
		task.Attempted = true
	}
}

// Deferred says that no attempt so far took effect. The record's text is the error.
type Deferred struct{ TaskID }

func (*Deferred) kind() string { return "deferred" }

func (c *Deferred) apply(s *State, _ episodes.Record) {
	if turn, task := c.find(s); task != nil {
		task.Attempted, turn.Recoveries = false, 0
	}
}

// Settled ends a task. The record's text is its result.
type Settled struct {
	TaskID
	State    bus.State         `json:"state"`
	Receipts []bus.Receipt     `json:"receipts,omitempty"`
	Senders  []string          `json:"senders,omitempty"`
	Observed map[string]string `json:"observed,omitempty"`
	Expires  time.Time         `json:"expires,omitzero"` // of a pending approval
}

func (*Settled) kind() string { return "settled" }

func (c *Settled) apply(s *State, record episodes.Record) {
	turn, task := c.find(s)
	if task == nil {
		return
	}
	task.State, task.Result, task.Saw = c.State, Shorten(record.Text, bus.MaxText), c.Observed
	turn.Senders = union(turn.Senders, c.Senders, maxSenders)
	turn.Receipts = union(turn.Receipts, c.Receipts, maxReceipts)

	held := turn.hold(task.Action, record.At)
	switch {
	case turn.Forgotten && c.State != bus.Uncertain:
	case c.State == bus.Pending:
		held.Expires = c.Expires
		s.Approvals[task.Hash()] = held
	case c.State == bus.Uncertain:
		s.Uncertain[task.Key] = held
		if len(s.Uncertain) > maxStuck {
			delete(s.Uncertain, Oldest(s.Uncertain)[0].Action.Key)
			s.Overflowed++
		}
	case task.Kind == Remind && c.State == bus.Done:
		s.Reminders[task.Key] = held
	case task.Kind == Ask && slices.ContainsFunc(c.Receipts, unfinished):
		s.Returns.put(task.Key, held.Event, returnWindow)
	}
	s.progress(turn, record.At)
}

// unfinished reports whether a notice may follow a receipt.
func unfinished(receipt bus.Receipt) bool {
	return receipt.State == bus.Pending || receipt.State == bus.Uncertain || receipt.Reason == string(wire.NoAnswer)
}

// Answered stores an answer, whose text is the record's. One that nothing waits for
// has no Turn.
type Answered struct {
	TaskID
	From     string        `json:"from"`
	Outcome  bus.Outcome   `json:"outcome"`
	Senders  []string      `json:"senders,omitempty"`
	Receipts []bus.Receipt `json:"receipts,omitempty"`
}

func (*Answered) kind() string { return "answered" }

func (c *Answered) apply(s *State, record episodes.Record) {
	turn, task := c.find(s)
	if task == nil {
		return
	}
	if _, repeated := task.AnswerFrom(c.From); repeated {
		return
	}
	answer := Answer{From: c.From, Outcome: c.Outcome, Text: Shorten(record.Text, bus.MaxText), Receipts: c.Receipts}
	task.Answers = append(slices.Clip(task.Answers), answer)
	turn.Senders = union(turn.Senders, c.Senders, maxSenders)
}

// Refused notes a message that was malformed, and so started nothing. The record's
// text says how.
type Refused struct {
	From  string `json:"from"`
	Topic string `json:"topic"`
}

func (*Refused) kind() string { return "refused" }

func (*Refused) apply(*State, episodes.Record) {}
