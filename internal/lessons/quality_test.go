package lessons

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

// conversation is remarks in order, and questions with the remark that answers each.
type conversation struct {
	remarks   []string
	questions []question
}

type question struct {
	text   string
	answer int
}

func readConversation(t testing.TB, name string) (c conversation) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txt")
	must(t, err)
	for line := range strings.SplitSeq(string(data), "\n") {
		if text, ok := strings.CutPrefix(line, "? "); ok {
			c.questions = append(c.questions, question{text, len(c.remarks) - 1})
		} else if line != "" && line[0] != '#' {
			c.remarks = append(c.remarks, line)
		}
	}
	return c
}

// hitRate returns the percentage of questions whose answer is among the best n.
func (c conversation) hitRate(t *testing.T, n int) float64 {
	t.Helper()
	s := newStore(t)
	notes := make([]Note, len(c.remarks))
	for i, remark := range c.remarks {
		notes[i] = Note{ID: Name(strconv.Itoa(i)), Text: remark}
	}
	_, err := s.Import("talk.jsonl", notes)
	must(t, err)
	hits := 0
	for _, q := range c.questions {
		for _, found := range s.Recall(q.text, "", n) {
			if found.ID == strconv.Itoa(q.answer) {
				hits++
			}
		}
	}
	return 100 * float64(hits) / float64(len(c.questions))
}

func TestRecallAnswersQuestionsAboutAConversation(t *testing.T) {
	if rate := readConversation(t, "tuning").hitRate(t, 10); rate < 70 {
		t.Errorf("the answer is in the top ten for %.1f%% of questions, want 70%% or more", rate)
	}
}
