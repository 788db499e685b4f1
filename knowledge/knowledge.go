// Package knowledge reads what an agent has learned: its lessons, identity and rules.
//
// Nothing is given out unchecked. A file is validated against the forbidden list each
// time it has changed; after a hit or damage the whole file counts as empty, and
// [Store.Faults] says why. All text comes as [untrusted.Text], which prints and marshals
// wrapped. The package never writes, so it is safe to use beside a running agent. To add
// lessons, give them to "supervisor knowledge import".
//
// The check finds known phrases and shapes. A lesson that passes it may still be false.
package knowledge

import (
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/untrusted"
)

// Store is the knowledge in one agent's directory. It is safe for concurrent use.
// Within this module, converting it to a *lessons.Store gives the side that writes.
type Store lessons.Store

// Open returns the store in dir, an agent's directory. A nil forbidden is the built-in
// list. It reads nothing until it is asked something, and an absent file is an empty one.
func Open(dir *os.Root, forbidden *untrusted.Forbidden) *Store {
	return (*Store)(lessons.Open(dir, forbidden))
}

func (s *Store) inner() *lessons.Store { return (*lessons.Store)(s) }

// Lesson is one piece of knowledge. Its JSON form can be imported.
type Lesson struct {
	ID   string         `json:"id"`
	Text untrusted.Text `json:"text"`
	At   time.Time      `json:"at,omitzero"`
	// Audience is an opaque name for the one person or room that it may be recalled for.
	// Empty is everyone.
	Audience string `json:"audience,omitempty"`
	// Senders are those whom it was learned from, such as telegram:42 or pin:tracker.
	Senders []string `json:"senders,omitempty"`
}

// Recall returns the best n lessons for a query, best first, among those for everyone and
// those for the audience.
func (s *Store) Recall(query, audience string, n int) []Lesson {
	return public(s.inner().Recall(query, audience, n))
}

// Search is [Store.Recall] over every audience.
func (s *Store) Search(query string, n int) []Lesson { return public(s.inner().Search(query, n)) }

// List returns the lessons in use, of every audience, in the order that they were stored.
func (s *Store) List() []Lesson {
	live, _ := s.inner().List() // Faults reports the error
	return public(live)
}

func public(found []lessons.Lesson) []Lesson {
	out := make([]Lesson, len(found))
	for i, l := range found {
		out[i] = Lesson{ID: l.ID, Text: l.Text, At: l.At, Audience: l.Audience, Senders: l.Senders}
	}
	return out
}

// Identity returns identity.md, or nothing if it is absent or refused.
func (s *Store) Identity() untrusted.Text { return s.inner().Text(lessons.Identity) }

// Rules returns rules.md, or nothing if it is absent or refused.
func (s *Store) Rules() untrusted.Text { return s.inner().Text(lessons.Rules) }

// Fault is what is wrong with a file. It holds none of the file's text.
type Fault struct {
	File string
	Line int    // from 1; 0 for the whole file
	Rule string // of the forbidden list, or a kind of damage
	// Fragment marks a half-written last line. The rest of that file is in use; after any
	// other fault none of it is.
	Fragment bool
}

// String gives the file, the line, the rule and the remedy.
func (f Fault) String() string { return lessons.Fault(f).Error() }

// Faults looks at the files again and returns what is wrong with them.
func (s *Store) Faults() []Fault {
	var faults []Fault
	for _, f := range s.inner().Faults() {
		faults = append(faults, Fault(f))
	}
	return faults
}
