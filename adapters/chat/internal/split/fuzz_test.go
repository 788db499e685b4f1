package split

import (
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"one two\n\nthree", "```go\n" + strings.Repeat("call()\n", 40), "````\n```\n~~~", strings.Repeat(family, 30)} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		text = strings.ToValidUTF8(text, "\uFFFD")
		limit := Limit{Max: 100 + int(extra), Cost: utf16.RuneLen}
		plain := limit.Plain(text)
		if squeeze(strings.Join(plain, "")) != squeeze(text) {
			t.Fatalf("text was lost or added: %q", plain)
		}
		for _, part := range append(plain, limit.Markdown(text)...) {
			if units(part) > limit.Max || strings.TrimSpace(part) == "" || !utf8.ValidString(part) {
				t.Fatalf("got the part %q", part)
			}
		}
	})
}
