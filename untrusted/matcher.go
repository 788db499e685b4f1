package untrusted

import (
	"regexp"
	"strings"
	"sync"
)

// maxMatch is the most bytes that a pattern sees after its start, which keeps a
// search linear whatever the text.
const maxMatch = 160

// A pattern is one of a few literal starts, then a regular expression. The starts
// make a search many times faster than one expression for the whole would be.
type pattern struct {
	rule   string
	starts string // separated by spaces; each of two bytes or more
	rest   string
}

// matcher finds patterns in folded text.
type matcher struct {
	bucketOf [1 << 12]uint16 // by the hash of two bytes; 0 is none
	buckets  [][]start
}

type start struct {
	rule, literal string
	rest          func() *regexp.Regexp // compiled when first needed; nil if there is no more
}

// match is a rule and the bytes that it matched.
type match struct {
	rule     string
	from, to int
}

func hashPair(a, b byte) int { return (int(a)<<5 ^ int(b)) & (1<<12 - 1) }

func newMatcher(patterns []pattern) *matcher {
	m := &matcher{buckets: [][]start{nil}}
	for _, p := range patterns {
		var rest func() *regexp.Regexp
		if p.rest != "" {
			rest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + p.rest + `)`) })
		}
		for literal := range strings.FieldsSeq(p.starts) {
			bucket := &m.bucketOf[hashPair(literal[0], literal[1])]
			if *bucket == 0 {
				*bucket = uint16(len(m.buckets))
				m.buckets = append(m.buckets, nil)
			}
			m.buckets[*bucket] = append(m.buckets[*bucket], start{p.rule, literal, rest})
		}
	}
	return m
}

// find returns the first match at or after from, among those that accept allows if
// it is not nil.
func (m *matcher) find(text []byte, from int, accept func(match) bool) (match, bool) {
	for at := from; at+1 < len(text); at++ {
		bucket := m.bucketOf[hashPair(text[at], text[at+1])]
		if bucket == 0 {
			continue
		}
		for _, s := range m.buckets[bucket] {
			end := at + len(s.literal)
			if end > len(text) || text[end-1] != s.literal[len(s.literal)-1] || string(text[at:end]) != s.literal {
				continue
			}
			if s.rest != nil {
				span := s.rest().FindIndex(text[end:min(len(text), end+maxMatch)])
				if span == nil {
					continue
				}
				end += span[1]
			}
			if found := (match{s.rule, at, end}); accept == nil || accept(found) {
				return found, true
			}
		}
	}
	return match{}, false
}
