package distill

import (
	"regexp"
	"strings"
)

// remember finds "remember that ..." where it starts a sentence, up to the line's end.
var remember = regexp.MustCompile(`(?im)(?:^|[.!?:,]\s+)\s*(?:(?:please|also|and)\s+)*remember\s+that\s+(\S.*)$`)

// Explicit finds the statements that a message asks to have remembered, with no model.
func Explicit(exchange Exchange) (found Findings) {
	for _, match := range remember.FindAllStringSubmatch(exchange.Message, maxLessons) {
		// "Remember that trip?" states nothing.
		if statement := strings.TrimSpace(match[1]); !strings.HasSuffix(statement, "?") {
			found.Lessons = append(found.Lessons, exchange.candidate(statement))
		}
	}
	return found
}
