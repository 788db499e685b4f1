package lessons

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/untrusted"
)

func TestALessonIsRecalledOnlyForItsAudience(t *testing.T) {
	s := newStore(t)
	s.teachFor(t, "a", Added, "The door code is red", said(alice, 1))
	s.teach(t, Added, "The door sticks", said(alice, 2))
	wantTexts(t, s.Recall("door code", "a", 5), "The door code is red", "The door sticks")
	wantTexts(t, s.Recall("door code", "b", 5), "The door sticks")
	wantTexts(t, s.Recall("door code", "", 5), "The door sticks")
	wantTexts(t, s.Search("door code", 5), "The door code is red", "The door sticks")
}

func TestARefusedCandidateIsHeldAndHarmsNoOther(t *testing.T) {
	s := newStore(t)
	s.forbidden, _ = untrusted.NewForbidden([]string{"wire the money"})
	s.teach(t, Added, "Good", said(alice, 1))
	for _, text := range []string{poison, poison, "Wire  the MONEY", strings.Repeat("long ", 300), " "} {
		s.teach(t, Refused, text, said(mallory, 2))
	}
	s.wantLive(t, "Good")
	s.wantFaults(t)
	held, err := s.reopened().Held()
	must(t, err)
	var rules []string
	for _, h := range held {
		rules = append(rules, h.Rule)
	}
	if !slices.Equal(rules, []string{"override-phrase", "operator-1", ruleTooLong}) ||
		held[0].Text.Raw() != poison || held[0].Source.Senders[0] != mallory {
		t.Errorf("held %+v", held)
	}
}

func TestRepeatsAddNothing(t *testing.T) {
	s := newStore(t)
	id := s.teach(t, Added, "Deploys are on Tuesday.", said(alice, 1))
	before := s.content(t, logFile)
	for _, from := range []Source{said(alice, 1), said(alice, 2), said(mallory, 3).recalling(id)} {
		if got := s.teach(t, Repeated, "deploys  are on TUESDAY", from); got != id {
			t.Errorf("repeats %s, want %s", got, id)
		}
	}
	s.teachFor(t, "room", Repeated, "Deploys are on Tuesday", said(mallory, 4))
	if s.content(t, logFile) != before {
		t.Error("the file grew")
	}
	s.teach(t, Added, "Deploys are not on Tuesday.", said(alice, 5))
}

func TestACorrectionRetiresOnlyWithinItsAudience(t *testing.T) {
	s := newStore(t)
	public := s.teach(t, Added, "Public", said(alice, 1))
	theirs := s.teachFor(t, "b", Added, "Theirs", said(alice, 2))
	own := s.teachFor(t, "a", Added, "Own", said(mallory, 3))
	id := s.teachFor(t, "a", Added, "Corrected", said(mallory, 4).correcting(public, theirs, own, "invented"))
	s.wantLive(t, "Public", "Theirs", "Corrected")
	wantTexts(t, s.Recall("own", "a", 5))

	chain, err := s.Why(id)
	must(t, err)
	if got := texts(chain); len(got) != 3 || got[0] != "Corrected" || slices.Contains(got, "Theirs") {
		t.Errorf("the chain is %q", got)
	}
	chain, err = s.Why(own)
	must(t, err)
	if chain[0].State != Retired || chain[0].RetiredBy != id || chain[0].Sources[0].Episodes[0] != 3 {
		t.Errorf("got %+v", chain[0])
	}
	if _, err := s.Why("invented"); !errors.Is(err, ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestAnOldExchangeDoesNotUndoACorrectionButANewOneCan(t *testing.T) {
	s := newStore(t)
	tuesday := s.teach(t, Added, "Tuesday", said(alice, 1))
	friday := s.teach(t, Added, "Friday", said(alice, 2).correcting(tuesday))
	s.teach(t, Repeated, "Tuesday", said(alice, 1))
	s.wantLive(t, "Friday")
	s.teach(t, Added, "Tuesday", said(alice, 3).correcting(friday))
	s.wantLive(t, "Tuesday")
}

func TestOneSenderAddsOnlySoMuchADay(t *testing.T) {
	s := newStore(t)
	for i := range uint64(DailyCap) {
		s.teach(t, Added, fmt.Sprint("Fact ", i), said(mallory, i+1))
	}
	s = s.reopened()
	s.teach(t, Refused, "One more", said(mallory, 100))
	s.teach(t, Added, "Someone else's", said(alice, 101))
	tomorrow := said(mallory, 102)
	tomorrow.At = day.AddDate(0, 0, 1)
	s.teach(t, Added, "One more", tomorrow)
	if held, err := s.Held(); err != nil || len(held) != 1 || held[0].Rule != ruleDailyCap {
		t.Errorf("held %v, %v", held, err)
	}
}

func TestANewerHeldFileIsNotWrittenOver(t *testing.T) {
	s := newStore(t)
	const newer = `{"v":2,"items":{}}`
	s.put(t, heldFile, newer)
	_, err := s.Learn(Candidate{Text: untrusted.New(poison)})
	if !errors.Is(err, Fault{File: heldFile, Rule: ruleNewer}) || s.content(t, heldFile) != newer {
		t.Errorf("got %v", err)
	}
}
