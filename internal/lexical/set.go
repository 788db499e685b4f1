package lexical

import "slices"

// Set holds terms, as [Terms] gives them.
type Set map[string]bool

// SetOf returns the terms of all the texts.
func SetOf(texts ...string) Set {
	set := Set{}
	for _, text := range texts {
		for _, term := range Terms(text) {
			set[term] = true
		}
	}
	return set
}

// Shared counts the terms of s that are in any of others.
func (s Set) Shared(others ...Set) (n int) {
	for term := range s {
		if slices.ContainsFunc(others, func(other Set) bool { return other[term] }) {
			n++
		}
	}
	return n
}

// Within reports whether each term of s is in one of others.
func (s Set) Within(others ...Set) bool { return s.Shared(others...) == len(s) }

// And returns the terms of s that other has too.
func (s Set) And(other Set) Set { return s.where(other, true) }

// Without returns the terms of s that other lacks.
func (s Set) Without(other Set) Set { return s.where(other, false) }

func (s Set) where(other Set, shared bool) Set {
	kept := Set{}
	for term := range s {
		if other[term] == shared {
			kept[term] = true
		}
	}
	return kept
}
