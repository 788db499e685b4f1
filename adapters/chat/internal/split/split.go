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

// Markdown is like Plain, but closes a code block at the end of a part and opens it
// again in the next, so that each part is shown as the whole would be.
func (l Limit) Markdown(text string) []string {
	if l.fit(text) < len(text) && strings.Contains(text, fence) {
		l.Max -= fenceRoom
	}
	parts := l.Plain(text)
	open := "" // the line that opened the block in hand
	for i, part := range parts {
		parts[i] = open + part
		for _, line := range fenceLine.FindAllStringSubmatch(part, -1) {
			if open == "" {
				open = fence + line[1] + "\n"
			} else {
				open = ""
			}
		}
		if open != "" && i < len(parts)-1 {
			parts[i] = strings.TrimSuffix(parts[i], "\n") + "\n" + fence
		}
	}
	return parts
}
