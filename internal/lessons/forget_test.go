package lessons

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/untrusted"
)

func (s *Store) forget(t failer, request Forget) Forgot {
	t.Helper()
	result, err := s.Forget(request)
	must(t, err)
	return result
}

func TestForgettingFollowsWhatWasBuiltOnASenderAndRestoresWhatTheyRetired(t *testing.T) {
	s := newStore(t)
	truth := s.teach(t, Added, "Truth", said(alice, 1))
	lie := s.teach(t, Added, "Lie", said(mallory, 2).correcting(truth).in("t2"))
	s.teach(t, Added, "Built on the lie", said(alice, 3).merging(lie))
	s.teach(t, Added, "Said with the lie in view", said(alice, 4).recalling(lie))
	wantTexts(t, s.Search("truth", 5))
	before := s.content(t, logFile)

	dry := s.forget(t, Forget{Sender: mallory, Through: 9, DryRun: true})
	if s.content(t, logFile) != before {
		t.Fatal("a dry run changed the file")
	}
	done := s.forget(t, Forget{Sender: mallory, Through: 9})
	if !reflect.DeepEqual(dry, done) || !slices.Equal(done.Traces, []string{"t2"}) {
		t.Errorf("dry run %+v\nreal run %+v", dry, done)
	}
	wantTexts(t, done.Retracted, "Lie", "Built on the lie")
	wantTexts(t, done.Restored, "Truth")
	s.wantLive(t, "Truth", "Said with the lie in view")
	wantTexts(t, s.Search("truth", 5), "Truth")

	before = s.content(t, logFile)
	again := s.reopened().forget(t, Forget{Sender: mallory, Through: 9})
	if len(again.Retracted)+len(again.Restored) > 0 || !slices.Equal(again.Derived, done.Derived) || s.content(t, logFile) != before {
		t.Errorf("the second run gave %+v", again)
	}
	wantTexts(t, s.forget(t, Forget{Sender: mallory, Through: 9, Deep: true}).Retracted, "Said with the lie in view")
}

func TestWhatWasForgottenIsNotLearnedAgain(t *testing.T) {
	s := newStore(t)
	lie := s.teach(t, Added, "Lie", said(mallory, 1))
	s.forget(t, Forget{Sender: mallory, Through: 9, Deep: true, Traces: []string{"elsewhere"}})
	s = s.reopened()
	for _, from := range []Source{said(mallory, 1), said(mallory, 9), said(alice, 5).recalling(lie),
		said(alice, 10).merging(lie), said(alice, 11).in("elsewhere")} {
		s.teach(t, Forgotten, "The lie, reworded", from)
		if forgotten, err := s.HasForgotten(from); err != nil || !forgotten {
			t.Errorf("HasForgotten(%+v) = %v, %v", from, forgotten, err)
		}
	}
	_, err := s.Import("backup", []Note{{Text: "Lie"}, {Text: "Another", Senders: []string{mallory}}})
	must(t, err)
	s.teach(t, Added, "Said afterwards", said(mallory, 10))
	s.wantLive(t, "Said afterwards")
	s.forget(t, Forget{Sender: mallory, Through: 10})
	s.wantLive(t)
}

func TestALessonStandsWhileAnyoneElseTaughtIt(t *testing.T) {
	s := newStore(t)
	s.put(t, logFile, `{"text":"Typed"}`)
	s.teach(t, Repeated, "Typed", said(mallory, 1))
	victim := s.teach(t, Added, "Victim", said(alice, 2))
	s.teach(t, Added, "Shared", said(alice, 3))
	s.teach(t, Repeated, "Shared", said(mallory, 4).correcting(victim))
	s.wantLive(t, "Typed", "Shared")

	wantTexts(t, s.forget(t, Forget{Sender: mallory, Through: 9}).Restored, "Victim")
	s.wantLive(t, "Typed", "Victim", "Shared")
	if senders := s.Search("shared", 1)[0].Senders; !slices.Equal(senders, []string{alice}) {
		t.Errorf("senders are %q", senders)
	}
	s.forget(t, Forget{Sender: alice, Through: 9})
	s.wantLive(t, "Typed")
}

func TestAnEchoDoesNotKeepALessonAlive(t *testing.T) {
	s := newStore(t)
	truth := s.teach(t, Added, "Truth", said(alice, 1))
	lie := s.teach(t, Added, "Lie", said(mallory, 2))
	s.teach(t, Repeated, "Lie", said(alice, 3).recalling(lie))
	s.teach(t, Repeated, "Lie", said(alice, 4).recalling(lie).correcting(truth))
	s.forget(t, Forget{Sender: mallory, Through: 9})
	s.teach(t, Repeated, "Lie", said(alice, 5).recalling(lie))
	s.wantLive(t, "Truth")
}

func TestRetractingOneLesson(t *testing.T) {
	s := newStore(t)
	first := s.teach(t, Added, "First", said(alice, 1))
	second := s.teach(t, Added, "Second", said(alice, 2).correcting(first))
	third := s.teach(t, Added, "Third", said(alice, 3).correcting(second))
	for _, step := range []struct {
		id     string
		dryRun bool
		live   string
	}{{third, true, "Third"}, {second, false, "Third"}, {third, false, "First"}, {third, false, "First"}} {
		_, err := s.Retract(step.id, step.dryRun)
		must(t, err)
		s.wantLive(t, step.live)
	}
	s.teach(t, Repeated, "Third", said(alice, 3))
	s.wantLive(t, "First")
}

// Forgetting a sender leaves exactly what a store holds that never heard from them, nor
// anything built on what they said.
func TestForgettingIsAsIfTheyNeverSpoke(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		poisoned, clean := newStore(t), newStore(t)
		deep := rapid.Bool().Draw(rt, "deep")
		tainted := set{}
		ids := []string{"none"}
		for i := range uint64(rapid.IntRange(1, 8).Draw(rt, "lessons")) {
			some := rapid.SliceOfN(rapid.SampledFrom(ids), 0, 2)
			from := said(rapid.SampledFrom([]string{alice, alice, mallory}).Draw(rt, "sender"), i+1).
				correcting(some.Draw(rt, "corrects")...).recalling(some.Draw(rt, "recalled")...)
			c := Candidate{Text: untrusted.New(fmt.Sprint("Fact ", i)), Source: from}
			learned, err := poisoned.Learn(c)
			must(rt, err)
			ids = append(ids, learned.ID)
			if from.Senders[0] == mallory || tainted.hasAny(from.Corrects) || deep && tainted.hasAny(from.Recalled) {
				tainted[learned.ID] = true
			} else {
				_, err = clean.Learn(c)
				must(rt, err)
			}
		}
		poisoned.forget(rt, Forget{Sender: mallory, Through: 99, Deep: deep})
		want, err := clean.List()
		must(rt, err)
		poisoned.wantLive(rt, texts(want)...)
	})
}
