// Package intake reads files of lessons to import: JSON, Markdown and plain text.
//
// It gives all of a file or, with an error that names the line, none of it. It does not
// check the forbidden list: the store does that for each note. It is apart from package
// lessons so that an agent need not link a Markdown parser.
package intake

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lessons"
)

// MaxFile is the most bytes of one file.
const MaxFile = 128 << 20

// Parse returns the notes in a file, in order. The end of its name gives the format.
// Without a known one, a file that starts like JSON is JSON, and any other is Markdown.
func Parse(name string, data []byte) ([]lessons.Note, error) {
	if len(data) > MaxFile {
		return nil, fmt.Errorf("%s is over %d MiB; split it", name, MaxFile>>20)
	}
	text := lessons.Decode(data)
	if line := lessons.FirstBadLine(text); line > 0 {
		return nil, fmt.Errorf("%s line %d is not UTF-8 text; save the file as UTF-8", name, line)
	}
	// Joining two files leaves a byte order mark in the middle.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	switch strings.ToLower(filepath.Ext(name)) {
	case ".md", ".markdown":
		return parseMarkdown(text), nil
	case ".json", ".jsonl", ".ndjson":
		return parseJSON(name, text)
	}
	switch {
	case startsLikeJSON(text):
		return parseJSON(name, text)
	case strings.EqualFold(filepath.Ext(name), ".txt"):
		return parseLines(text), nil
	}
	return parseMarkdown(text), nil
}

func startsLikeJSON(text []byte) bool {
	rest := bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(text), []byte("[")))
	return len(rest) > 0 && (rest[0] == '{' || rest[0] == '"' || string(rest) == "]")
}

func parseLines(text []byte) (notes []lessons.Note) {
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line != "" {
			notes = append(notes, lessons.Note{Line: i + 1, Text: line})
		}
	}
	return notes
}

// lineCounter gives the line of each of a rising series of offsets.
type lineCounter struct {
	text         []byte
	offset, ends int
}

func (c *lineCounter) at(offset int) int {
	if offset = min(offset, len(c.text)); offset > c.offset {
		c.ends += bytes.Count(c.text[c.offset:offset], []byte("\n"))
		c.offset = offset
	}
	return c.ends + 1
}
