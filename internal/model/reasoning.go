package model

import (
	"regexp"
	"strings"
)

var reasoningTag = regexp.MustCompile(`(?i)<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)think\]`)

// withoutReasoning removes the reasoning that a server left in a reply, and reports
// whether there was any. A closing tag may come alone, since some chat templates put
// the opening one in the prompt. A tag in backticks is only being talked about.
func withoutReasoning(text string) (rest string, reasoned bool) {
	var kept strings.Builder
	var inside, quoted bool
	done, backticks := 0, 0
	drop := func(reasoning string) { reasoned = reasoned || strings.TrimSpace(reasoning) != "" }
	for _, match := range reasoningTag.FindAllStringIndex(text, -1) {
		before, tag := text[done:match[0]], text[match[0]:match[1]]
		closing := tag[1] == '/'
		done = match[1]
		if inside {
			drop(before)
			inside = !closing
			continue
		}
		kept.WriteString(before)
		backticks += strings.Count(before, "`")
		switch {
		case backticks%2 == 1 && (!closing || quoted || strings.HasSuffix(before, "`")):
			kept.WriteString(tag)
			quoted = true
		case closing:
			drop(kept.String())
			kept.Reset()
			backticks = 0
		default:
			inside = true
		}
	}
	if inside {
		// The reply ended in mid-thought, so whatever came before is not the whole answer.
		return "", true
	}
	kept.WriteString(text[done:])
	return strings.TrimSpace(kept.String()), reasoned
}
