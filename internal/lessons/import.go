package lessons

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/untrusted"
)

// MaxImportText is the most characters of one imported lesson.
const MaxImportText = 64 << 10

// Note is one record to import, as package intake reads it from a file. It can be sent
// to an agent as JSON.
type Note struct {
	Line     int       `json:"line"` // where it stands in its file
	ID       Name      `json:"id,omitempty"`
	Text     string    `json:"text"`
	At       time.Time `json:"at,omitzero"`
	Audience string    `json:"audience,omitempty"`
	Senders  []string  `json:"senders,omitempty"`
	Retired  bool      `json:"retired,omitempty"`
	// Wrapped marks text that was taken out of its wrapper, and so may have been cut.
	Wrapped bool `json:"wrapped,omitempty"`
}

// Imported counts what became of the notes. Each is counted once.
type Imported struct {
	Added   int `json:"added"`
	Known   int `json:"known"`   // here already, in any state, or from a forgotten source
	Retired int `json:"retired"` // stored as out of use, or taken out of use
	// Refused holds the line and rule of each note that is now among the held.
	Refused []Refusal `json:"refused"`
}

// Refusal is why one note was not imported.
type Refusal struct {
	Line int    `json:"line"`
	Rule string `json:"rule"`
}

// Import stores notes in order, checking each alone. A note keeps its id if that is
// free. A text that is here already is not added again, whatever its state, so an
// import brings back nothing that was retired or retracted, and one that a crash cut
// short can be run again. A large file may be given in parts, under one name.
func (s *Store) Import(file string, notes []Note) (Imported, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return Imported{}, err
	}
	b := batch{ledger: l, ids: map[Name]bool{}, seen: map[textKey]bool{}, retired: map[textKey]bool{}}
	b.result.Refused = []Refusal{}
	file = tidy(filepath.Base(file))
	if _, found := builtIn.Check(file); found {
		return Imported{}, errors.New("the name of the file is on the forbidden list; rename it")
	}
	for _, note := range notes {
		b.retired[keyOf(note.Audience, tidy(note.Text))] = note.Retired // the last word stands
	}
	for _, note := range notes {
		r := record{ID: note.ID, Text: tidy(note.Text), At: Time{note.At}, Audience: note.Audience,
			Source: &Source{Senders: note.Senders, Import: file}}
		if b.place(&r, note) {
			b.add(r, note, s.refusal(&r, MaxImportText))
		}
	}
	if err := s.commit(l, b.records...); err != nil {
		return Imported{}, err
	}
	return b.result, s.hold(b.refused...)
}

// NotesOf returns the lessons in the text of another agent's knowledge.jsonl, with their
// audiences, senders and states. The error is a [Fault].
func NotesOf(text []byte) ([]Note, error) {
	l, fault := Open(nil, nil).parseLog(text)
	if fault != nil {
		return nil, *fault
	}
	notes := make([]Note, len(l.entries))
	for i, e := range l.entries {
		notes[i] = Note{Line: e.line, ID: Name(e.id), Text: e.text, At: e.at, Audience: e.audience,
			Senders: e.lesson().Senders, Retired: e.state() != Live}
	}
	return notes, nil
}

// batch is an import that has not been written yet.
type batch struct {
	ledger        *ledger
	ids           map[Name]bool
	seen, retired map[textKey]bool

	records []record
	refused []storedHeld
	result  Imported
}

// place reports whether r is new, and if so gives it its id and state.
func (b *batch) place(r *record, note Note) bool {
	key := keyOf(r.Audience, r.Text)
	same := b.ledger.tallied().byText[key]
	if e := b.ledger.byID[string(r.ID)]; e != nil && note.Wrapped && shown(e.text) == r.Text {
		same = []*entry{e}
	}
	first := !b.seen[key]
	b.seen[key] = true
	if first && same == nil && !b.ledger.fromForgotten(note) {
		if !r.ID.valid() || b.ledger.byID[string(r.ID)] != nil || b.ids[r.ID] {
			r.ID = b.ledger.freshID(r.Audience, r.Text)
		}
		b.ids[r.ID], r.Retracted = true, b.retired[key]
		return true
	}
	for _, e := range same {
		if first && b.retired[key] && e.state() == Live {
			b.records = append(b.records, record{Retracts: []string{e.id}, At: now()})
			b.result.Retired++
			return false
		}
	}
	b.result.Known++
	return false
}

func (b *batch) add(r record, note Note, rule string) {
	switch {
	case rule != "":
		b.refused = append(b.refused, heldOf(r, rule))
		b.result.Refused = append(b.result.Refused, Refusal{note.Line, rule})
		return
	case r.Retracted:
		b.result.Retired++
	default:
		b.result.Added++
	}
	b.records = append(b.records, r)
}

// shown returns a lesson's text as it stands inside its wrapper.
func shown(text string) string {
	return tidy(untrusted.Wrap(untrusted.New(text), untrusted.ItemLimit).Texts()[0].Raw())
}

// fromForgotten reports whether a note names a forgotten sender. It has no episodes to
// show that it came after the forgetting.
func (l *ledger) fromForgotten(note Note) bool {
	return l.hasForgotten(Source{Senders: note.Senders})
}

func now() Time { return Time{time.Now().UTC().Truncate(time.Second)} }
