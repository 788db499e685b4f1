package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxShownProblems bounds the length of an [Error]'s text.
const maxShownProblems = 50

// Problem is a fault at one place in the configuration.
type Problem struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	Key  string `json:"key,omitempty"`
	Text string `json:"text"` // the cause and the remedy
}

func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	if p.Key != "" {
		place += ": " + p.Key
	}
	return place + ": " + p.Text
}

// Error is a bad configuration. A command that returns one exits with status 78.
type Error struct{ Problems []Problem }

func (e *Error) Error() string {
	var lines []string
	for _, problem := range e.Problems[:min(len(e.Problems), maxShownProblems)] {
		lines = append(lines, problem.String())
	}
	if more := len(e.Problems) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Refuse returns the problems as an *[Error], in the file's order, or nil if there are none.
func Refuse(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{Problems: slices.Compact(problems)}
}

// Key is a path from the root of the fleet file. An array's index counts from "0".
type Key []string

// AgentKey returns the key of a setting in an agent's table.
func AgentKey(agent string, setting ...string) Key { return Key{"agents", agent}.With(setting...) }

// With returns the key of something inside k.
func (k Key) With(parts ...string) Key { return slices.Concat(k, parts) }

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (k Key) String() string {
	parts := slices.Clone(k)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// Problem lays a fault at the key's line, or at the nearest table that is written.
func (f *Fleet) Problem(key Key, format string, args ...any) Problem {
	line := f.lines.of(key)
	if len(key) > 0 {
		if _, err := strconv.Atoi(key[len(key)-1]); err == nil && len(key) > 3 {
			key = key[:len(key)-1] // the line says which item of the list is meant
		}
	}
	return Problem{File: f.shown, Line: line, Key: key.String(), Text: fmt.Sprintf(format, args...)}
}
