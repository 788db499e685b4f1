package lessons

import (
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lessons/recall"
	"github.com/bulkhead/bulkhead/untrusted"
)

// ledger is what the lines of knowledge.jsonl add up to.
type ledger struct {
	entries []*entry
	byID    map[string]*entry
	// evidence holds every source in the order of the file, so that what is built on a
	// lesson comes after it.
	evidence []*evidence
	forgets  []*forgetting

	// These two are brought up to date when they are needed.
	index *recall.Index
	tally tally

	// How the file must be made ready for another line.
	unended, utf16 bool
	fragmentLine   int
}

type entry struct {
	id, text, audience string
	at                 time.Time
	evidence           []*evidence
	line               int
	typedIn            bool // by a person, so it needs no evidence
	retracted          bool
	retiredBy          *entry
}

type evidence struct {
	Source
	of        *entry
	forgotten bool
}

func (e *entry) state() State {
	switch {
	case e.retracted:
		return Retracted
	case e.retiredBy != nil:
		return Retired
	}
	return Live
}

func (e *entry) lesson() Lesson {
	lesson := Lesson{ID: e.id, Text: untrusted.New(e.text), At: e.at, Audience: e.audience, State: e.state()}
	if e.retiredBy != nil {
		lesson.RetiredBy = e.retiredBy.id
	}
	for _, v := range e.evidence {
		lesson.Sources = append(lesson.Sources, v.Source)
		if !v.forgotten {
			lesson.Senders = union(lesson.Senders, v.Senders)
		}
	}
	return lesson
}

// union returns the distinct strings of a and b, sorted.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// apply takes in records that follow those already taken. A line that names a lesson
// which a person has since deleted does nothing.
func (l *ledger) apply(records []record) {
	unsettled := false
	for i := range records {
		r := &records[i]
		e := l.byID[r.Repeats]
		if strings.TrimSpace(r.Text) != "" {
			e = l.entryFor(r)
		}
		if e != nil && r.Source != nil {
			v := &evidence{Source: *r.Source, of: e}
			e.evidence, l.evidence = append(e.evidence, v), append(l.evidence, v)
			unsettled = unsettled || len(v.Merges)+len(v.Corrects) > 0
		}
		for _, id := range r.Retracts {
			if e := l.byID[id]; e != nil {
				e.retracted = true
			}
		}
		if r.Forget != nil {
			l.applyForget(r.Forget)
		}
		unsettled = unsettled || r.Retracts != nil || r.Forget != nil || r.Retracted
	}
	if unsettled {
		l.settle()
	}
}

// entryFor makes the entry of a lesson's line. A line that a person copied is the same
// lesson; one that they copied and changed is another, and gets an id of its own.
func (l *ledger) entryFor(r *record) *entry {
	id := string(r.ID)
	if id == "" {
		id = digest(r.Audience, r.Text)
	}
	e := l.byID[id]
	for e != nil && (e.text != r.Text || e.audience != r.Audience) {
		id = digest(r.Audience, r.Text, id)
		e = l.byID[id]
	}
	if e == nil {
		e = &entry{id: id, text: r.Text, audience: r.Audience, at: r.At.Time, line: r.line, typedIn: r.Source == nil}
		l.byID[id], l.entries = e, append(l.entries, e)
	}
	e.retracted = e.retracted || r.Retracted
	return e
}

// freshID returns an id for a text that no lesson has.
func (l *ledger) freshID(audience, text string) Name {
	id := digest(audience, text)
	for l.byID[id] != nil {
		id = digest(audience, text, id)
	}
	return Name(id)
}

// settle works out which lessons are retired, and tells the index.
func (l *ledger) settle() {
	retired := l.retirements(func(e *entry) bool { return e.retracted }, func(v *evidence) bool { return v.forgotten })
	for at, e := range l.entries {
		e.retiredBy = retired[e]
		if l.index != nil && at < l.index.Len() {
			l.index.Hide(at, e.state() != Live)
		}
	}
}

// retirements maps each retired lesson to the one that took its place. A retracted
// lesson retires nothing, unless it was itself replaced: the replacement then still
// stands against both.
func (l *ledger) retirements(retracted func(*entry) bool, forgotten func(*evidence) bool) map[*entry]*entry {
	retired := map[*entry]*entry{}
	for _, v := range slices.Backward(l.evidence) {
		if len(v.Merges)+len(v.Corrects) == 0 || forgotten(v) || retracted(v.of) && retired[v.of] == nil {
			continue
		}
		for _, id := range v.builtOn() {
			if old := l.byID[id]; old != nil && old != v.of && old.audience == v.of.audience {
				retired[old] = v.of
			}
		}
	}
	return retired
}

// indexed returns the index, with every entry in it.
func (l *ledger) indexed() *recall.Index {
	if l.index == nil {
		l.index = recall.New()
	}
	for at := l.index.Len(); at < len(l.entries); at++ {
		e := l.entries[at]
		file, listed := e.listedIn()
		if listed && at > 0 {
			before, wasListed := l.entries[at-1].listedIn()
			listed = wasListed && before == file
		}
		l.index.Add(recall.Item{Text: e.text, At: e.at, Audience: e.audience, Follows: listed})
		l.index.Hide(at, e.state() != Live)
	}
	return l.index
}

// listedIn reports whether a lesson was imported or typed in, so that its place among
// the others means something, and from which file.
func (e *entry) listedIn() (file string, listed bool) {
	if e.typedIn {
		return "", true
	}
	return e.evidence[0].Import, e.evidence[0].Import != ""
}
