package untrusted

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
)

const (
	maxPhrases     = 10_000 // in an operator's list
	maxPhraseBytes = 1000
	maxDecodings   = 8 // layers of escapes that are undone
)

// Forbidden finds text that must not be loaded from storage: override phrases,
// chat-template markers and the shapes of credentials. The zero value and nil are the
// built-in list. It is safe for concurrent use.
//
// A list catches the crude and the accidental. A paraphrase passes it.
type Forbidden struct{ extra *matcher }

// NewForbidden returns the built-in list with an operator's phrases added. A phrase
// matches as whole words, and its rule is "operator-N", where N is its place in
// extra, from 1. Blank phrases are passed over. With an error, the result is nil,
// which is the built-in list.
func NewForbidden(extra []string) (*Forbidden, error) {
	if len(extra) > maxPhrases {
		return nil, fmt.Errorf("the list has %d phrases; keep it to %d", len(extra), maxPhrases)
	}
	var patterns []pattern
	for i, phrase := range extra {
		literal := shadow(nil, phrase)
		switch {
		case len(bytes.TrimSpace(fold(nil, phrase))) == 0:
			continue
		case len(literal) < 2:
			return nil, fmt.Errorf("phrase %d has fewer than two letters; lengthen or remove it", i+1)
		case len(phrase) > maxPhraseBytes:
			return nil, fmt.Errorf("phrase %d is over %d bytes; put one phrase on each line", i+1, maxPhraseBytes)
		}
		patterns = append(patterns, pattern{rule: "operator-" + strconv.Itoa(i+1), starts: string(literal)})
	}
	if patterns == nil {
		return &Forbidden{}, nil
	}
	return &Forbidden{extra: newMatcher(patterns)}, nil
}

// Check reports whether s holds anything on the list, and by which rule. A rule is a
// stable name of lower-case letters, digits and hyphens, never the text matched.
// Letter case, escapes, width variants, invisible characters and extra spaces make no
// difference. It takes time in proportion to the length of s.
func (f *Forbidden) Check(s string) (rule string, found bool) {
	v := viewPool.Get().(*views)
	defer viewPool.Put(v)
	for range maxDecodings + 1 {
		v.folded = fold(v.folded[:0], s)
		v.squeezed = squeeze(v.squeezed[:0], v.folded)
		if hit, found := f.find(v); found {
			return hit.rule, true
		}
		if !mayBeEscaped(v.squeezed, s) {
			break
		}
		decoded := unescape(s)
		if decoded == s {
			break
		}
		s = decoded
	}
	return "", false
}

// views holds the two forms of a text that patterns match.
type views struct{ folded, squeezed []byte }

var viewPool = sync.Pool{New: func() any { return new(views) }}

func (f *Forbidden) find(v *views) (match, bool) {
	if hit, found := phrases().find(v.squeezed, 0, nil); found {
		return hit, true
	}
	if hit, found := credentials().find(v.folded, 0, v.isToken); found || f == nil || f.extra == nil {
		return hit, found
	}
	var origins []int // of each squeezed byte in folded
	return f.extra.find(v.squeezed, 0, func(m match) bool {
		if origins == nil {
			origins = unsqueeze(v.folded)
		}
		return v.isBoundary(origins[m.from]) && v.isBoundary(origins[m.to-1]+1)
	})
}

func unsqueeze(folded []byte) (origins []int) {
	for at, c := range folded {
		if !fillers[c] {
			origins = append(origins, at)
		}
	}
	return origins
}

func (v *views) isToken(m match) bool {
	return v.isBoundary(m.from) && bytes.ContainsAny(v.folded[m.from:m.to], "0123456789")
}

// isBoundary reports whether a place in the folded text is not inside an ASCII word.
func (v *views) isBoundary(at int) bool {
	inWord := func(c byte) bool { return c >= 'a' && c <= 'z' || c >= '0' && c <= '9' }
	return at == 0 || at == len(v.folded) || !inWord(v.folded[at-1]) || !inWord(v.folded[at])
}
