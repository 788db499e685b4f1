package journal

import (
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/episodes"
)

// Forgot removes from the state what came from a sender or from some traces. It is
// logged again, Done, once the knowledge files have been changed likewise.
type Forgot struct {
	Sender string   `json:"sender,omitempty"`
	Traces []string `json:"traces,omitempty"` // sorted
	Deep   bool     `json:"deep,omitempty"`
	// Through is the seq of the last record before the forgetting.
	Through uint64 `json:"through,omitempty"`
	UID     int    `json:"uid"`
	Done    bool   `json:"done,omitempty"`
}

func (*Forgot) kind() string { return "forgot" }

// Reaches reports whether something with this trace and these senders is forgotten.
func (c *Forgot) Reaches(trace string, senders []string) bool {
	_, found := slices.BinarySearch(c.Traces, trace)
	return found || slices.Contains(senders, c.Sender)
}

func (c *Forgot) reachesHeld(_ string, held Held) bool {
	return c.Reaches(held.Event.Trace, held.Event.Senders)
}

func (c *Forgot) reachesExchange(exchange Exchange) bool {
	return c.Reaches(exchange.Trace, exchange.Senders)
}

// Count returns how much of the state the forgetting would remove.
func (c *Forgot) Count(s *State) (history, reminders, approvals, turns int) {
	for _, past := range s.History.values {
		history += len(past) - len(slices.DeleteFunc(slices.Clone(past), c.reachesExchange))
	}
	count := func(all map[string]Held) (n int) {
		for key, held := range all {
			if c.reachesHeld(key, held) {
				n++
			}
		}
		return n
	}
	for _, turn := range s.Turns {
		if !turn.Forgotten && c.Reaches(turn.Event.Trace, turn.Senders) {
			turns++
		}
	}
	return history, count(s.Reminders), count(s.Approvals), turns
}

func (c *Forgot) apply(s *State, record episodes.Record) {
	if c.Done {
		s.Forgetting = s.Forgetting[min(1, len(s.Forgetting)):]
		return
	}
	s.Forgetting = append(s.Forgetting, c)
	for _, trace := range c.Traces {
		s.Forgotten.put(trace, 0, forgottenWindow)
	}
	for conversation, past := range s.History.values {
		s.History.values[conversation] = slices.DeleteFunc(slices.Clone(past), c.reachesExchange)
	}
	maps.DeleteFunc(s.Reminders, c.reachesHeld)
	maps.DeleteFunc(s.Approvals, c.reachesHeld)
	for _, turn := range s.InOrder() {
		if !c.Reaches(turn.Event.Trace, turn.Senders) {
			continue
		}
		if turn.Forgotten = true; !turn.Parked.IsZero() {
			s.drop(turn, record.At)
		}
	}
}
