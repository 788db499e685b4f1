package distill

import (
	"regexp"
	"strings"
)

// remember finds "remember that ..." where it starts a sentence, up to the line's end.
var remember = regexp.MustCompile(`(?im)(?:^|[.!?:,]\s+)\s*(?:(?:please|also|and)\s+)*remember\s+that\s+(\S.*)$`)

// question finds a last sentence that asks, and so states nothing.
var question = regexp.MustCompile(`(^|[.!]\s)(?:[^.!]|[.!]\S)*\?\s*$`)

// Explicit finds the statements that a message asks to have remembered, with no model.
func Explicit(exchange Exchange) (found Findings) {
	for _, match := range remember.FindAllStringSubmatch(exchange.Message, maxLessons) {
		if statement := strings.TrimSpace(question.ReplaceAllString(match[1], "$1")); statement != "" {
			found.Lessons = append(found.Lessons, exchange.candidate(statement))
		}
	}
	return found
}
