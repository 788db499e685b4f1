package lessons

import (
	"errors"
	"maps"
	"slices"
)

// Forget asks for all that derives from a sender, or from some turns, to be taken back.
type Forget struct {
	Sender string
	// Through is the seq of the newest episode. Nothing more is learned from the sender's
	// episodes up to it. What they say afterwards can be learned.
	Through uint64
	// Traces are more turns to take back, such as those that a deep forgetting found in
	// this agent's history or in another agent.
	Traces []string
	// Deep also follows the turns in which a retracted lesson was only recalled.
	Deep bool
	// DryRun gives the same result and changes nothing.
	DryRun bool
}

// Forgot is the result of [Store.Forget].
type Forgot struct {
	// Retracted and Restored are the lessons that this call changed, as they were before.
	Retracted []Lesson `json:"retracted"`
	Restored  []Lesson `json:"restored"`
	// Reverted are the documents that this call put back.
	Reverted []Reverted `json:"reverted"`
	// Derived and Traces are the ids of all the lessons that derive from the request, and
	// the traces of the sources that do. A repeated call gives them again, so that a
	// caller can finish its own share of the work after a crash.
	Derived []string `json:"derived"`
	Traces  []string `json:"traces"`
}

// Reverted is a document that went from one version back to another. Version 0 is none.
type Reverted struct {
	Document Document `json:"document"`
	From     int      `json:"from"`
	To       int      `json:"to"`
}

// forgetting is a Forget as it is stored, with all that it was found to reach.
type forgetting struct {
	Sender   string             `json:"sender,omitempty"`
	Through  uint64             `json:"through,omitempty"`
	Deep     bool               `json:"deep,omitempty"`
	Traces   set                `json:"traces,omitempty"`
	Lessons  set                `json:"lessons,omitempty"`
	Versions map[Document][]int `json:"versions,omitempty"`
}

// reaches reports whether a source that was stored before f derives from what f forgot.
func (f *forgetting) reaches(from Source) bool {
	return f.Sender != "" && slices.Contains(from.Senders, f.Sender) || f.Traces.hasAny(from.Traces) ||
		f.Lessons.hasAny(from.Merges) || f.Lessons.hasAny(from.Corrects) || f.Deep && f.Lessons.hasAny(from.Recalled)
}

// hasForgotten reports whether a new source derives from anything forgotten.
func (l *ledger) hasForgotten(from Source) bool {
	return slices.ContainsFunc(l.forgets, func(f *forgetting) bool {
		judged := from
		if len(from.Episodes) > 0 && slices.Min(from.Episodes) > f.Through {
			judged.Senders = nil
		}
		return f.reaches(judged)
	})
}

func (l *ledger) applyForget(f *forgetting) {
	l.forgets = append(l.forgets, f)
	for id := range f.Lessons {
		if e := l.byID[id]; e != nil {
			e.retracted = true
		}
	}
	for _, v := range l.evidence {
		v.forgotten = v.forgotten || f.reaches(v.Source)
	}
}

// HasForgotten reports whether [Store.Learn] would drop anything from this source, so
// that an exchange can be passed over before a model is asked about it.
func (s *Store) HasForgotten(from Source) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return false, err
	}
	return l.hasForgotten(from), nil
}

// Retract takes one lesson out of use and returns the lessons that come back because it
// had retired them. Lessons built on it stay. Retracting it again does nothing.
func (s *Store) Retract(id string, dryRun bool) (Forgot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return Forgot{}, err
	}
	if l.byID[id] == nil {
		return Forgot{}, unknownLesson(id)
	}
	result := l.effects(set{id: true}, func(Source) bool { return false })
	if dryRun || len(result.Retracted) == 0 {
		return result, nil
	}
	return result, s.commit(l, record{Retracts: []string{id}, At: now()})
}

// Forget retracts every lesson whose sources all derive from the request, directly or
// through the lessons that they merge or correct, and restores what those had retired.
// A lesson that someone else also taught in the same words stays. Identity and rules go
// back to their last version that owes nothing to the request.
//
// The lessons change in one append, and then each document in one rename. After a crash
// or an error, the same call finishes the work.
func (s *Store) Forget(request Forget) (Forgot, error) {
	if request.Sender == "" && len(request.Traces) == 0 {
		return Forgot{}, errors.New("name a sender to forget, such as telegram:42")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return Forgot{}, err
	}
	f := &forgetting{Sender: request.Sender, Through: request.Through, Deep: request.Deep,
		Traces: setOf(request.Traces), Lessons: set{}, Versions: map[Document][]int{}}
	l.spread(f)
	result := l.effects(f.Lessons, f.reaches)
	reversions, err := s.planReversions(l, f)
	if err != nil {
		return Forgot{}, err
	}
	for _, r := range reversions {
		result.Reverted = append(result.Reverted, r.Reverted)
	}
	if request.DryRun {
		return result, nil
	}
	if !l.records(f) {
		if err := s.commit(l, record{Forget: f, At: now()}); err != nil {
			return Forgot{}, err
		}
	}
	for _, r := range reversions {
		if err := s.adopt(r.history, r.next); err != nil {
			return Forgot{}, err
		}
	}
	return result, nil
}

// spread adds to f every lesson that is left with no source outside its reach.
func (l *ledger) spread(f *forgetting) {
	for grew := true; grew; {
		grew = false
		for _, v := range l.evidence {
			if !f.Lessons[v.of.id] && f.reaches(v.Source) && !v.of.standsWithout(f) {
				f.Lessons[v.of.id], grew = true, true
			}
		}
	}
}

func (e *entry) standsWithout(f *forgetting) bool {
	return e.typedIn || slices.ContainsFunc(e.evidence, func(v *evidence) bool {
		// A source that is built on the lesson itself cannot hold it up.
		return !v.forgotten && !f.reaches(v.Source) && !slices.Contains(v.builtOn(), e.id)
	})
}

// effects works out what retracting some lessons and forgetting some sources changes.
func (l *ledger) effects(ids set, reaches func(Source) bool) Forgot {
	result := Forgot{Retracted: []Lesson{}, Restored: []Lesson{}, Reverted: []Reverted{}, Derived: ids.sorted()}
	retired := l.retirements(
		func(e *entry) bool { return e.retracted || ids[e.id] },
		func(v *evidence) bool { return v.forgotten || reaches(v.Source) })
	for _, e := range l.entries {
		switch {
		case ids[e.id] && !e.retracted:
			result.Retracted = append(result.Retracted, e.lesson())
		case e.state() == Retired && retired[e] == nil:
			result.Restored = append(result.Restored, e.lesson())
		}
	}
	traces := set{}
	for _, v := range l.evidence {
		if reaches(v.Source) {
			maps.Copy(traces, setOf(v.Traces))
		}
	}
	result.Traces = traces.sorted()
	return result
}

// records reports whether storing f would add nothing to what is stored.
func (l *ledger) records(f *forgetting) bool {
	return slices.ContainsFunc(l.forgets, func(old *forgetting) bool {
		return old.Sender == f.Sender && old.Through >= f.Through && old.Deep == f.Deep &&
			maps.Equal(old.Traces, f.Traces) && maps.Equal(old.Lessons, f.Lessons) &&
			maps.EqualFunc(old.Versions, f.Versions, slices.Equal)
	}) && !slices.ContainsFunc(l.evidence, func(v *evidence) bool { return !v.forgotten && f.reaches(v.Source) })
}
