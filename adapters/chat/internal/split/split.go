// Package split divides text into messages of limited size.
//
// It cuts between paragraphs, lines or words where that leaves a part at least half
// full, and otherwise between characters as a reader sees them. Nothing is lost but
// parts that would be blank. A single character that passes the limit by itself is cut.
package split

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Limit is the size of one message.
type Limit struct {
	Max  int
	Cost func(rune) int // what a rune counts once it is sent; nil is 1
}

// Plain returns parts that, joined, are the text.
func (l Limit) Plain(text string) []string {
	var parts []string
	for text != "" {
		cut := l.cut(text)
		if strings.TrimSpace(text[:cut]) != "" {
			parts = append(parts, text[:cut])
		}
		text = text[cut:]
	}
	return parts
}

func (l Limit) cut(text string) int {
	fits := l.fit(text)
	if fits == len(text) {
		return fits
	}
	for _, gap := range []string{"\n\n", "\n", " "} {
		if at := strings.LastIndex(text[:fits], gap); at >= fits/2 {
			return at + len(gap)
		}
	}
	// One rune more shows whether the last character that fits is whole.
	_, extra := utf8.DecodeRuneInString(text[fits:])
	whole := 0
	for characters := uniseg.NewGraphemes(text[:fits+extra]); characters.Next(); {
		whole, _ = characters.Positions()
	}
	if whole == 0 {
		return fits
	}
	return whole
}

// fit returns the length in bytes of the longest start of text that is within the
// limit, and at least one rune.
func (l Limit) fit(text string) int {
	size := 0
	for at, r := range text {
		if l.Cost == nil {
			size++
		} else {
			size += l.Cost(r)
		}
		if size > l.Max && at > 0 {
			return at
		}
	}
	return len(text)
}

const fence = "```"

// fenceRoom is the most that Markdown adds to a part.
const fenceRoom = len(fence+"\n"+"\n"+fence) + 20

var fenceLine = regexp.MustCompile("(?m)^[ \t]*```([\\w+#-]{0,20})[^`\n]*$")

// Markdown is like Plain, but keeps a code block in one part if it fits. A longer one
// is closed at the end of a part and opened again in the next.
func (l Limit) Markdown(text string) []string {
	if l.fit(text) < len(text) && strings.Contains(text, fence) {
		l.Max -= fenceRoom
	}
	var parts []string
	for open := ""; text != ""; {
		cut := l.cut(text)
		stillOpen, from := openBlock(open, text[:cut])
		if stillOpen != "" && from > 0 && cut < len(text) && l.holdsBlock(text[from:]) {
			cut, stillOpen = from, ""
		}
		part := open + text[:cut]
		if stillOpen != "" && cut < len(text) {
			part = strings.TrimSuffix(part, "\n") + "\n" + fence
		}
		if strings.TrimSpace(text[:cut]) != "" {
			parts = append(parts, part)
		}
		open, text = stillOpen, text[cut:]
	}
	return parts
}

// openBlock returns the line that reopens the block in which part ends, if any, and
// where in part that block starts. It is given the same line for the part before.
func openBlock(open, part string) (stillOpen string, from int) {
	for _, at := range fenceLine.FindAllStringSubmatchIndex(part, -1) {
		if open == "" {
			open, from = fence+part[at[2]:at[3]]+"\n", at[0]
		} else {
			open = ""
		}
	}
	return open, from
}

// holdsBlock reports whether the code block that starts text fits in one part.
func (l Limit) holdsBlock(text string) bool {
	return len(fenceLine.FindAllStringIndex(text[:l.fit(text)], 2)) == 2
}
