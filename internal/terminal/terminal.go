// Package terminal decides how a command prints outside text.
//
// For a person at a terminal, nothing in the text can move the cursor, reorder a
// line or hide. For a pipe, whose reader may be a model, the text is wrapped.
// Letters that merely look like other letters are not marked.
package terminal

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/untrusted"
)

// Visible returns s with control, bidirectional and invisible characters, and bytes
// that are not UTF-8, written as Go escapes. Newlines and tabs are kept.
func Visible(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case size == 1 && (r == utf8.RuneError || hides(r)):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case !hides(r):
			out.WriteString(s[:size])
		case r <= 0xFFFF:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
		s = s[size:]
	}
	return out.String()
}

func hides(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Outside returns the function that prepares outside text for w: with raw, one that
// changes nothing; for a terminal, [Visible]; otherwise one that wraps it, uncut.
func Outside(w io.Writer, raw bool) func(string) string {
	if raw {
		return func(s string) string { return s }
	}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return Visible
	}
	return func(s string) string { return untrusted.Wrap(untrusted.New(s), math.MaxInt).String() }
}
