package journal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// What the state holds is bounded, so that neither memory nor start-up time grows
// with the log.
const (
	seenWindow       = 4096 // event ids, for dropping repeats
	forgottenWindow  = 8192 // traces whose late messages are dropped
	traceWindow      = 1024 // traces whose turns are counted
	returnWindow     = 1024 // questions about which a notice may still come
	hopWindow        = 512  // finished turns that `trace` can show
	maxConversations = 256
	maxExchanges     = 16   // in one conversation
	maxRemembered    = 4000 // bytes of each side of an exchange
	maxStuck         = 256  // parked events; and as many uncertain actions
)

// State is what the records so far add up to.
type State struct {
	Turns   map[string]*Turn  `json:"turns"`
	Cursors map[string]string `json:"cursors"`

	Approvals map[string]Held `json:"approvals"` // by the action's hash
	Uncertain map[string]Held `json:"uncertain"` // by the action's key, as are Reminders
	Reminders map[string]Held `json:"reminders"`

	Seen    Recent[int]        `json:"seen"`
	Traces  Recent[int]        `json:"traces"`
	Returns Recent[Event]      `json:"returns"` // by question: the turn that asked it
	History Recent[[]Exchange] `json:"history"`
	Hops    []wire.Hop         `json:"hops"`

	// Overflowed counts the stuck items that made way for newer ones.
	Overflowed int `json:"overflowed"`

	TokenDay     string    `json:"token_day"`
	Tokens       int       `json:"tokens"`
	LastActivity time.Time `json:"last_activity,omitzero"`

	// Forgetting holds those that have not yet reached the knowledge files, oldest first.
	Forgetting []*Forgot `json:"forgetting,omitempty"`
	// Forgotten holds traces of which a message may still lie unread on the bus.
	Forgotten Recent[int] `json:"forgotten"`

	opened   []Event // by the commit in hand
	closed   func(*Turn)
	snapshot []byte // the parts read so far
}

// Exchange is one turn of a conversation's history.
type Exchange struct {
	Trace   string   `json:"trace"`
	User    string   `json:"user,omitempty"` // who spoke, in a room with several people
	Heard   string   `json:"heard"`
	Said    string   `json:"said"`
	Senders []string `json:"senders"`
}

func newState() *State {
	return &State{
		Turns: map[string]*Turn{}, Cursors: map[string]string{},
		Approvals: map[string]Held{}, Uncertain: map[string]Held{}, Reminders: map[string]Held{},
	}
}

// HasSeen reports whether the event with this id has been received.
func (s *State) HasSeen(id string) bool {
	_, recent := s.Seen.Get(seenKey(id))
	return recent || s.Turns[id] != nil
}

func seenKey(id string) string { return id[:min(len(id), 16)] }

// TokensOn returns the tokens used on the UTC day of now. A clock that jumps back by
// less than a day renews nothing; one that was set far ahead does not stop the renewal.
func (s *State) TokensOn(now time.Time) int {
	if !s.countsFor(now) {
		return 0
	}
	return s.Tokens
}

func (s *State) countsFor(now time.Time) bool {
	return s.TokenDay == dayOf(now) || s.TokenDay == dayOf(now.Add(24*time.Hour))
}

func (s *State) spend(tokens int, at time.Time) {
	if !s.countsFor(at) {
		s.TokenDay, s.Tokens = dayOf(at), 0
	}
	s.Tokens += tokens
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// InOrder returns the unfinished turns, parked ones too, oldest first.
func (s *State) InOrder() []*Turn {
	return slices.SortedFunc(maps.Values(s.Turns), func(a, b *Turn) int { return cmp.Compare(a.Seq, b.Seq) })
}

// Oldest returns the values of one of the maps of held actions, oldest first.
func Oldest(held map[string]Held) []Held {
	return slices.SortedFunc(maps.Values(held), func(a, b Held) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Action.Key, b.Action.Key))
	})
}

// Asking returns the turn and task that wait for answers to a question.
func (s *State) Asking(question string) (*Turn, *Task) {
	for _, turn := range s.Turns {
		if task := turn.openTask(question); task != nil && task.Kind == Ask {
			return turn, task
		}
	}
	return nil, nil
}

func (s *State) open(turn *Turn) {
	s.Turns[turn.Event.ID] = turn
	_, turn.Forgotten = s.Forgotten.Get(turn.Event.Trace)
	s.opened = append(s.opened, turn.Event)
}

func (s *State) close(turn *Turn, at time.Time) {
	delete(s.Turns, turn.Event.ID)
	if s.closed != nil {
		s.closed(turn)
	}
	hop := turn.Hop()
	hop.Ended, hop.Outcome = at, turn.Outcome
	s.Hops = append(s.Hops[max(0, len(s.Hops)+1-hopWindow):], hop)
}

func (s *State) remember(turn *Turn, said string) {
	conversation := turn.Event.Conversation
	if conversation == "" || turn.Forgotten {
		return
	}
	exchange := Exchange{
		Trace: turn.Event.Trace, Senders: turn.Senders,
		Heard: Shorten(turn.Text, maxRemembered), Said: Shorten(said, maxRemembered),
	}
	if !turn.Event.Route.Direct {
		exchange.User = turn.Event.Route.User
	}
	past, _ := s.History.Get(conversation)
	s.History.remove(conversation)
	s.History.put(conversation, append(slices.Clone(past[max(0, len(past)+1-maxExchanges):]), exchange), maxConversations)
}
