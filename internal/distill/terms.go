package distill

import "github.com/bulkhead/bulkhead/internal/lexical"

// terms is a set of stemmed words.
type terms map[string]bool

func termsOf(texts ...string) terms {
	set := terms{}
	for _, text := range texts {
		for _, term := range lexical.Terms(text) {
			set[term] = true
		}
	}
	return set
}

func (t terms) and(other terms) terms     { return t.where(other, true) }
func (t terms) without(other terms) terms { return t.where(other, false) }

func (t terms) where(other terms, shared bool) terms {
	kept := terms{}
	for term := range t {
		if other[term] == shared {
			kept[term] = true
		}
	}
	return kept
}
