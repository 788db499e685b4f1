package journal

import (
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Judged ends the wait for an approval, and opens a turn that acts on the verdict
// and tells the asker.
type Judged struct {
	Hash string `json:"hash"`
	// Refusal is the receipt for an action that was denied or has expired.
	Refusal *bus.Receipt `json:"refusal,omitempty"`
	UID     *int         `json:"uid,omitempty"` // of the person who decided
	// Surface names the pin and adapter settings under which it was approved.
	Surface string `json:"surface,omitempty"`
}

func (*Judged) kind() string { return "judged" }

func (c *Judged) apply(s *State, record episodes.Record) {
	held, pending := s.Approvals[c.Hash]
	if !pending {
		return
	}
	delete(s.Approvals, c.Hash)
	turn := newTurn(held.Event.FollowUp(FromApproval, c.Hash), record)
	if c.Refusal != nil {
		turn.Receipts = []bus.Receipt{*c.Refusal}
	} else {
		turn.Steps = [][]Task{{{Action: held.Action, Approved: true, Surface: c.Surface}}}
	}
	s.open(turn)
}

// Parked sets a turn aside for the operator. The record's text is the last error.
type Parked struct {
	Turn   string    `json:"turn"`
	Reason wire.Code `json:"reason"`
}

func (*Parked) kind() string { return "parked" }

func (c *Parked) apply(s *State, record episodes.Record) {
	turn := s.Turns[c.Turn]
	if turn == nil {
		return
	}
	turn.Parked, turn.Reason = record.At, c.Reason
	parked := slices.DeleteFunc(s.InOrder(), func(turn *Turn) bool { return turn.Parked.IsZero() })
	if len(parked) > maxStuck {
		s.drop(parked[0], record.At)
		s.Overflowed++
	}
}

func (s *State) drop(turn *Turn, at time.Time) {
	turn.Outcome = "dropped"
	s.close(turn, at)
}

// Resolved is the operator's choice about a parked turn or an uncertain action.
type Resolved struct {
	ID    string `json:"id"` // the turn's id or the action's key
	Retry bool   `json:"retry"`
	UID   int    `json:"uid"`
}

func (*Resolved) kind() string { return "resolved" }

func (c *Resolved) apply(s *State, record episodes.Record) {
	s.Overflowed = 0 // the operator has seen the list
	if held, uncertain := s.Uncertain[c.ID]; uncertain {
		delete(s.Uncertain, c.ID)
		if c.Retry {
			turn := newTurn(held.Event.FollowUp(FromApproval, strconv.FormatUint(record.After.Seq, 10)), record)
			turn.Steps = [][]Task{{{Action: held.Action, Approved: true}}}
			s.open(turn)
		}
		return
	}
	turn := s.Turns[c.ID]
	switch {
	case turn == nil || turn.Parked.IsZero():
	case c.Retry:
		turn.Parked, turn.Reason, turn.Recoveries, turn.Seq = time.Time{}, "", 0, record.After.Seq
		s.open(turn)
	default:
		s.drop(turn, record.At)
	}
}

// Recovered precedes the first call that a turn makes after a restart. A turn that
// keeps killing its process gathers these.
type Recovered struct {
	Turn string `json:"turn"`
}

func (*Recovered) kind() string { return "recovered" }

func (c *Recovered) apply(s *State, _ episodes.Record) {
	if turn := s.Turns[c.Turn]; turn != nil {
		turn.Recoveries++
	}
}

// Stopped marks an orderly end of the process, which is no turn's fault.
type Stopped struct{}

func (*Stopped) kind() string { return "stopped" }

func (*Stopped) apply(s *State, _ episodes.Record) {
	for _, turn := range s.Turns {
		turn.Recoveries = 0
	}
}
