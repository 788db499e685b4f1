// Package lexical turns text into search terms and ranks documents by BM25.
//
// Case, width variants and Latin accents make no difference to a term. English
// words are stemmed and English stop words are dropped. Scripts written without
// spaces are cut into overlapping pairs of characters, so they need no dictionary.
// Words of other languages match only in the same form, and nothing here knows
// what a word means.
package lexical

import "sync"

// maxCached is the most words whose stems one cache holds before it starts again.
const maxCached = 1 << 18

// Tokeniser turns text into terms, and allocates only for a word that it has not
// met. The zero value is ready. It is not safe for concurrent use.
type Tokeniser struct {
	scanner scanner
	stems   map[string]string
}

// Append appends the terms of text to terms, in order and with repeats.
func (t *Tokeniser) Append(terms []string, text string) []string {
	if t.stems == nil || len(t.stems) > maxCached {
		t.stems = map[string]string{}
	}
	t.scanner.scan(text, func(word []byte) {
		term, known := t.stems[string(word)]
		if !known {
			key := string(word)
			term = stem(key)
			t.stems[key] = term
		}
		if term != "" {
			terms = append(terms, term)
		}
	})
	return terms
}

var tokenisers = sync.Pool{New: func() any { return new(Tokeniser) }}

// Terms returns the terms of text, in order and with repeats. It is safe for
// concurrent use.
func Terms(text string) []string {
	t := tokenisers.Get().(*Tokeniser)
	defer tokenisers.Put(t)
	return t.Append(nil, text)
}
