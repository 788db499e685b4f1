package recall

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func indexOf(follows bool, texts ...string) *Index {
	x := New()
	for _, text := range texts {
		x.Add(Item{Text: text, Follows: follows})
	}
	return x
}

func everyone(string) bool { return true }

// smallTalk makes Ann and Bob speakers.
var smallTalk = slices.Repeat([]string{"Ann: Hello there.", "Bob: Hello again."}, 10)

func TestWhatComesFirst(t *testing.T) {
	for _, c := range []struct{ name, question, loser, winner string }{
		{"the speaker named", "What does Bob grow?", "Ann: Bob, I grow beans.", "Bob: Well, I grow peas."},
		{"a speaker after a time", "What does Bob grow?", "[1 May, 10:00] Ann: Bob, I grow beans.", "[1 May, 10:01] Bob: I grow peas."},
		{"a speaker after a date", "What does Bob grow?", "1 May 2025 - Ann: Bob, I grow beans.", "1 May 2025 - Bob: I grow peas."},
		{"a time, for when", "When was the move?", "The move was tiring", "The move was yesterday"},
		{"words side by side", "support group", "group needs support", "needs support group"},
		{"an irregular form", "What did she buy?", "She sold it", "She bought it"},
		{"a synonym", "Which film?", "A good lunch", "A good movie"},
		{"the word before its synonym", "Which film?", "A good movie", "A good film"},
		{"a relative", "Any injury?", "He was invited", "He was injured"},
	} {
		x := indexOf(false, append([]string{c.loser, c.winner}, smallTalk...)...)
		if got := x.Search(c.question, 1, everyone); !slices.Equal(got, []int{1}) {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestAnAnswerIsFoundByTheQuestionBeforeIt(t *testing.T) {
	talk := append([]string{"Ann: What is your dog called?", "Bob: Biscuit."}, smallTalk...)
	x := indexOf(true, talk...)
	if got := x.Search("dog", 2, everyone); !slices.Contains(got, 1) {
		t.Errorf("got %v", got)
	}
	x.Hide(0, true)
	if got := x.Search("dog", 2, everyone); len(got) > 0 {
		t.Errorf("a hidden item brought up %v", got)
	}
	if got := indexOf(false, talk...).Search("dog", 9, everyone); len(got) != 1 {
		t.Errorf("items that do not follow each other gave %v", got)
	}
}

func TestSeparateFactsAreNotFoundByTheirNeighbours(t *testing.T) {
	x := indexOf(true, "Note: lunch is at noon", "The dog is called Biscuit", "Deploys are on Tuesday")
	if got := x.Search("dog", 9, everyone); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestTheMonthNamedComesFirst(t *testing.T) {
	x := New()
	for _, month := range []time.Month{time.April, time.May, time.June} {
		x.Add(Item{Text: "Went camping", At: time.Date(2025, month, 1, 0, 0, 0, 0, time.UTC)})
	}
	if got := x.Search("camping in May 2025", 1, everyone); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestALongQuestionKeepsItsRarestWords(t *testing.T) {
	var common strings.Builder
	for r := 'a'; r <= 'z'; r++ {
		common.WriteString(string(r) + "1 " + string(r) + "2 ")
	}
	x := indexOf(false, common.String(), common.String(), "needle")
	if got := x.Search(common.String()+"needle", 3, everyone); !slices.Contains(got, 2) {
		t.Errorf("got %v", got)
	}
}
