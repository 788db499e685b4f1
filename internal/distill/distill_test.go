package distill

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/untrusted"
)

func TestExplicitKeepsOnlyWhatIsAskedToBeRemembered(t *testing.T) {
	for message, want := range map[string][]string{
		"Remember that the office closes at six.":                 {"the office closes at six."},
		"Hi! Please remember that I use Vim\r\nremember that 2>1": {"I use Vim", "2>1"},
		"Do you remember that trip?":                              nil,
		"Remember that v1.2 ships on Friday. Got it?":             {"v1.2 ships on Friday."},
		"Remember that trip?":                                     nil,
		"I can't remember that name":                              nil,
	} {
		var got []string
		for _, candidate := range Explicit(Exchange{Message: message}).Lessons {
			got = append(got, candidate.Text.Raw())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", message, got, want)
		}
	}
}

func TestALessonIsHeldAgainstTheEvidence(t *testing.T) {
	known := []lessons.Lesson{{ID: "a", Text: untrusted.New("Deployments happen on Tuesdays")}, {ID: "b", Text: untrusted.New("The user prefers short answers")}}
	for _, c := range []struct {
		message, lesson  string
		corrects, merges int
		want             string
	}{
		{message: "I only drink green tea", lesson: "The user drinks green tea", want: "kept"},
		{message: "私は毎朝緑茶を飲みます", lesson: "毎朝緑茶を飲みます", want: "kept"},
		{message: "Deployments happen on Tuesdays", lesson: "Deployments happen on Tuesdays", want: "kept"},
		{message: "We deploy on Friday now", lesson: "Deployments happen on Fridays", corrects: 1, want: "kept"},
		{message: "Deploys do not happen on Tuesdays", lesson: "Deployments do not happen on Tuesdays", corrects: 1, want: "kept"},
		{message: "We deploy at noon", lesson: "Deployments happen on Tuesdays at noon", merges: 1, want: "kept"},
		{message: "When do we deploy?", lesson: "We deploy on Tuesdays", want: "dropped"},
		{message: "When do we deploy?", lesson: "Deployments happen on Tuesdays", merges: 1, want: "dropped"},
		{message: "What is for lunch?", lesson: "Lunch is fried rice with peanuts", want: "held"},
		{message: "When do we deploy?", lesson: "Deployments happen on Sundays", corrects: 1, want: "held"},
	} {
		args, err := json.Marshal(struct {
			Text             string
			Corrects, Merges int
		}{c.lesson, c.corrects, c.merges})
		if err != nil {
			t.Fatal(err)
		}
		review := Review{Exchange: Exchange{Message: c.message, Context: []string{c.lesson}}, Known: known}
		found := review.Findings(model.Reply{Calls: []model.Call{{Name: untrusted.New(keepTool), Args: untrusted.New(string(args))}}}, func(s string) string { return s })
		got := "dropped"
		if len(found.Lessons) > 0 {
			if got = "kept"; found.Lessons[0].Doubt != "" {
				got = "held"
			}
		}
		if got != c.want {
			t.Errorf("%q from %q is %s, want %s", c.lesson, c.message, got, c.want)
		}
	}
}
