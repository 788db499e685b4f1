package lessons

import (
	"fmt"
	"reflect"
	"testing"
)

func (s *Store) wantImport(t *testing.T, notes []Note, want Imported) {
	t.Helper()
	got, err := s.Import("/some/where/notes.jsonl", notes)
	must(t, err)
	if want.Refused == nil {
		want.Refused = []Refusal{}
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestImportingTwiceAddsNothing(t *testing.T) {
	s := newStore(t)
	notes := []Note{{ID: "D1:1", Text: "One"}, {ID: "D1:1", Text: "Two"}, {Text: "one."},
		{Text: "Old", Retired: true}, {Line: 5, Text: poison}, {Line: 6}}
	refused := []Refusal{{5, "override-phrase"}, {6, ruleEmpty}}
	s.wantImport(t, notes, Imported{Added: 2, Known: 1, Retired: 1, Refused: refused})
	before := s.content(t, logFile)
	s.reopened().wantImport(t, notes, Imported{Known: 4, Refused: refused})
	s.wantLive(t, "One", "Two")
	if one := s.Search("one", 1)[0]; s.content(t, logFile) != before || one.ID != "D1:1" || one.Sources[0].Import != "notes.jsonl" {
		t.Errorf("the file changed, or the lesson is %+v", one)
	}
}

func TestRetiredRecordsStayRetiredInEitherOrder(t *testing.T) {
	live, retired := []Note{{Text: "Fact"}}, []Note{{Text: "Fact", Retired: true}}
	s := newStore(t)
	s.wantImport(t, retired, Imported{Retired: 1})
	s.wantImport(t, live, Imported{Known: 1})
	s.wantLive(t)

	s = newStore(t)
	s.wantImport(t, live, Imported{Added: 1})
	s.wantImport(t, retired, Imported{Retired: 1})
	s.wantImport(t, live, Imported{Known: 1})
	s.wantLive(t)
}

func TestOnlyTheLatestRefusalsAreHeld(t *testing.T) {
	s := newStore(t)
	notes := make([]Note, MaxHeld+5)
	for i := range notes {
		notes[i].Text = fmt.Sprint(poison, i)
	}
	_, err := s.Import("flood", notes)
	must(t, err)
	held, err := s.Held()
	if err != nil || len(held) != MaxHeld || held[0].Text.Raw() != notes[5].Text {
		t.Errorf("held %d, %v", len(held), err)
	}
}
