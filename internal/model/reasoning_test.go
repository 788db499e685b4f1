package model

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWithoutReasoning(t *testing.T) {
	for _, c := range []struct {
		text, want string
		reasoned   bool
	}{
		{" a < b ", "a < b", false},
		{"<think>\n\n</think>\n\n", "", false},
		{"<THINKING>x</THINKING>\nHi", "Hi", true},
		{"[THINK]x[/THINK]Hi", "Hi", true},
		{"One <think>x</think>two <think>y</think>three", "One two three", true},
		{"a stray ` mark\n</think>Hi", "Hi", true},
		{"Well, <think>x", "", true},
		{"Write `<think>` and `</think>`.", "Write `<think>` and `</think>`.", false},
		{"<think>x</think>```\n<think>y</think>\n```", "```\n<think>y</think>\n```", true},
	} {
		if got, reasoned := withoutReasoning(c.text); got != c.want || reasoned != c.reasoned {
			t.Errorf("%q gave %q, %v", c.text, got, reasoned)
		}
	}
}

func TestReasoningNeverReachesTheReply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		thought := rapid.StringMatching("([a-z <>/`\n]|<think>)*").Filter(func(s string) bool { return !strings.Contains(s, "</") }).Draw(t, "thought")
		said := rapid.StringMatching("[A-Z <>`\n]*").Filter(func(s string) bool { return !reasoningTag.MatchString(s) }).Draw(t, "said")
		if got, _ := withoutReasoning("<think>" + thought + "</think>" + said); got != strings.TrimSpace(said) {
			t.Fatalf("got %q", got)
		}
	})
}
