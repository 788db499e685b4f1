package strict

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed   = 24  // choices named in one message
	maxCompared = 200 // bytes of a word whose spelling is worth guessing
)

// Nearest returns the choice that word is probably a misspelling of, or "".
func Nearest(word string, choices []string) string {
	if len(word) > maxCompared {
		return ""
	}
	word = strings.ToLower(word)
	nearest, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, strings.ToLower(choice))
		if swapped(word, strings.ToLower(choice)) {
			distance = 1
		}
		if distance < least && distance < len(choice) {
			nearest, least = choice, distance
		}
	}
	return nearest
}

// swapped reports whether a and b differ only in the order of two neighbours.
func swapped(a, b string) bool {
	for i := 1; i < len(a); i++ {
		if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return a != b
		}
	}
	return false
}

// Suggest words the remedy for an unknown word: its likely spelling, or else the choices.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch {
	case len(choices) == 0:
		return "there are none to choose from"
	case len(choices) > maxListed:
		return "choose from " + strings.Join(choices[:maxListed], ", ") + " and others"
	default:
		return "choose from " + strings.Join(choices, ", ")
	}
}
