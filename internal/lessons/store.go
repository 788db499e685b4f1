// Package lessons keeps what an agent has learned, where each piece came from, and
// the means to take it back. Package knowledge is its public, read-only face.
//
// Every file is checked against the forbidden list whenever it has changed. After a
// hit or damage the whole file counts as empty, shows in [Store.Faults], and is never
// written to. Each change is one synced append or one atomic rename, so a crash leaves
// it done or not done, and every call that changes something is safe to repeat.
//
// The package reads no episodes and calls no model. It believes the [Source] that it
// is given, so code must fill that in, never a model. Only one process may write to a
// directory; any number may read it.
package lessons

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/untrusted"
)

// Store is the knowledge in one agent's directory. It is safe for concurrent use.
type Store struct {
	dir       *os.Root
	forbidden *untrusted.Forbidden

	mu        sync.Mutex
	log       watched[*ledger]
	documents map[Document]*watched[string]
}

// Open returns the store in dir. It reads nothing until it is asked something.
func Open(dir *os.Root, forbidden *untrusted.Forbidden) *Store {
	s := &Store{dir: dir, forbidden: forbidden, documents: map[Document]*watched[string]{}}
	s.log = watched[*ledger]{name: logFile, limit: MaxFile, parse: s.parseLog}
	for _, d := range documents {
		s.documents[d] = &watched[string]{name: d.file(), limit: MaxDocument, parse: s.parseDocument}
	}
	return s
}

// State is whether a lesson is in use.
type State string

// The states of a lesson. Only a live one is recalled or listed.
const (
	Live      State = "live"
	Retired   State = "retired" // a later lesson corrects it or merges it
	Retracted State = "retracted"
)

// Lesson is one piece of knowledge. It marshals with its text wrapped.
type Lesson struct {
	ID       string         `json:"id"`
	Text     untrusted.Text `json:"text"`
	At       time.Time      `json:"at,omitzero"`
	Audience string         `json:"audience,omitempty"` // empty is everyone
	State    State          `json:"state"`
	// RetiredBy is the lesson that took this one's place.
	RetiredBy string `json:"retired_by,omitempty"`
	// Senders are those of the sources that have not been forgotten.
	Senders []string `json:"senders,omitempty"`
	// Sources has one entry for each time that it was learned. Do not change them.
	Sources []Source `json:"sources,omitempty"`
}

// Source is one occasion on which something was learned.
type Source struct {
	// At is when the exchange took place. The daily cap counts by its day in UTC.
	At       time.Time `json:"at,omitzero"`
	Episodes []uint64  `json:"episodes,omitempty"` // their seq in this agent's log
	Traces   []string  `json:"traces,omitempty"`
	// Senders are all whose text the exchange held, such as telegram:42 or pin:tracker.
	Senders []string `json:"senders,omitempty"`
	// Merges and Corrects are the lessons that the text was built on. A lesson retires
	// those of them that have the same audience.
	Merges   []string `json:"merges,omitempty"`
	Corrects []string `json:"corrects,omitempty"`
	// Recalled are the lessons that the model was shown in the exchange.
	Recalled []string `json:"recalled,omitempty"`
	// Import is the name of the file that the lesson was imported from.
	Import string `json:"import,omitempty"`
}

func (s Source) builtOn() []string { return slices.Concat(s.Merges, s.Corrects) }

// ErrUnknown means that there is no such lesson, document or version. It is the
// caller's mistake, to be shown to the person who asked.
var ErrUnknown = errors.New("not found")

func unknownLesson(id string) error {
	return fmt.Errorf("lesson %q: %w; list the lessons to see their ids", id, ErrUnknown)
}

// Recall returns the best n live lessons for a query, best first, among those for
// everyone and those for the audience.
func (s *Store) Recall(query, audience string, n int) []Lesson {
	return s.rank(query, n, func(of string) bool { return of == "" || of == audience })
}

// Search is [Store.Recall] over every audience, for the operator.
func (s *Store) Search(query string, n int) []Lesson {
	return s.rank(query, n, func(string) bool { return true })
}

func (s *Store) rank(query string, n int, hears func(audience string) bool) []Lesson {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil || len(l.entries) == 0 {
		return nil
	}
	var found []Lesson
	for _, at := range l.indexed().Search(query, n, hears) {
		found = append(found, l.entries[at].lesson())
	}
	return found
}

// List returns the live lessons of every audience, in the order of the file. The
// error is a [Fault].
func (s *Store) List() ([]Lesson, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return nil, err
	}
	live := make([]Lesson, 0, len(l.entries))
	for _, e := range l.entries {
		if e.state() == Live {
			live = append(live, e.lesson())
		}
	}
	return live, nil
}

// Why returns a lesson in any state, followed by every lesson that it merges or
// corrects, directly or not, nearest first.
func (s *Store) Why(id string) ([]Lesson, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return nil, err
	}
	if l.byID[id] == nil {
		return nil, unknownLesson(id)
	}
	chain := []Lesson{l.byID[id].lesson()}
	seen := map[string]bool{id: true}
	for i := 0; i < len(chain); i++ {
		for _, source := range chain[i].Sources {
			for _, parent := range source.builtOn() {
				if e := l.byID[parent]; e != nil && !seen[parent] {
					seen[parent] = true
					chain = append(chain, e.lesson())
				}
			}
		}
	}
	return chain, nil
}

// Faults looks at the files again and returns what is wrong with them.
func (s *Store) Faults() []Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	var faults []Fault
	if l, err := s.log.get(s.dir); err != nil {
		faults = append(faults, *s.log.fault)
	} else if l.fragmentLine > 0 {
		faults = append(faults, Fault{File: logFile, Line: l.fragmentLine, Rule: ruleFragment, Fragment: true})
	}
	for _, d := range documents {
		if _, err := s.documents[d].get(s.dir); err != nil {
			faults = append(faults, *s.documents[d].fault)
		}
	}
	return faults
}
