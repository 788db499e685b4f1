package terminal

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext\n日本語 é 😀 \uFFFD": "plain\ttext\n日本語 é 😀 \uFFFD",
		"\x1b[2Jgone\r\x00\x7f":       `\x1b[2Jgone\x0d\x00\x7f`,
		"a\u202eb\u200bc\u009b\u2028": `a\u202eb\u200bc\u009b\u2028`,
		"tag\U000e0041\ufe0f\u3164":   `tag\U000e0041\ufe0f\u3164`,
		"caf\xe9":                     `caf\xe9`,
	} {
		if got := Visible(text); got != want {
			t.Errorf("Visible(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoControlCharacterIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := Visible(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		control := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, control) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestOutsideWrapsForAPipeUnlessRaw(t *testing.T) {
	text := strings.Repeat("long ", 50_000) + "end"
	if got := Outside(new(bytes.Buffer), false)(text); !strings.HasPrefix(got, "<untrusted_content>\n"+text+"\n</") {
		t.Error("the text is not wrapped whole")
	}
	if got := Outside(new(bytes.Buffer), true)("\x1b"); got != "\x1b" {
		t.Errorf("raw gave %q", got)
	}
}
