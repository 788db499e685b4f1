package split

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const family = "👩‍👩‍👧"

func units(text string) int { return len(utf16.Encode([]rune(text))) }

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

func textOf(pieces ...*rapid.Generator[string]) *rapid.Generator[string] {
	pieces = append(pieces, rapid.SampledFrom([]string{" ", "\n", "\n\n", "word", family, "🇯🇵", "e\u0301", strings.Repeat("語", 90)}))
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(pieces...), 0, 200), func(all []string) string { return strings.Join(all, "") })
}

func TestPlainPartsAreValidAndLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := textOf(rapid.String()).Draw(t, "text"), rapid.IntRange(2, 200).Draw(t, "limit")
		parts := Limit{Max: limit, Cost: utf16.RuneLen}.Plain(text)
		rest := text
		for _, part := range parts {
			skipped, after, found := strings.Cut(rest, part)
			if !found || strings.TrimSpace(skipped) != "" || strings.TrimSpace(part) == "" || units(part) > limit || !utf8.ValidString(part) {
				t.Fatalf("the part %q does not follow validly in %q", part, rest)
			}
			rest = after
		}
		if strings.TrimSpace(rest) != "" {
			t.Fatalf("lost %q", rest)
		}
	})
}

func TestMarkdownPartsHaveWholeCodeBlocks(t *testing.T) {
	block := rapid.Map(textOf(), func(code string) string { return "\n```go\n" + code + "\n```\n" })
	bare := strings.NewReplacer("```go", "", "```", "")
	rapid.Check(t, func(t *rapid.T) {
		text, limit := textOf(block).Draw(t, "text"), rapid.IntRange(100, 2000).Draw(t, "limit")
		parts := Limit{Max: limit, Cost: utf16.RuneLen}.Markdown(text)
		for _, part := range parts {
			if units(part) > limit || strings.Count(part, "```") != 2*strings.Count(part, "```go") {
				t.Fatalf("got the part %q", part)
			}
		}
		if squeeze(bare.Replace(strings.Join(parts, "\n"))) != squeeze(bare.Replace(text)) {
			t.Fatalf("got %q", parts)
		}
	})
}

func TestACodeBlockThatFitsStaysWhole(t *testing.T) {
	before, block := strings.Repeat("word ", 10)+"\n", "```sh\n"+strings.Repeat("make\n", 11)+"```\n"
	if got := (Limit{Max: 100}).Markdown(before + block); !slices.Equal(got, []string{before, block}) {
		t.Errorf("got %q", got)
	}
}

func TestWhereItCuts(t *testing.T) {
	for text, want := range map[string][]string{
		"one two\n\na\nb c d e":   {"one two\n\n", "a\nb c d e"},
		"one two\nthree four":     {"one two\n", "three four"},
		"one two three four":      {"one two ", "three four"},
		"a bcdefghijklmn":         {"a bcdefghijk", "lmn"},
		strings.Repeat(family, 3): {family + family, family},
		" \n ":                    nil,
	} {
		if got := (Limit{Max: 12}).Plain(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
