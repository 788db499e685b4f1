package recall

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

const (
	maxQueryBytes = 16 << 10
	maxTerms      = 24      // of a longer query, the rarest count
	maxPostings   = 100_000 // bytes of the index that one search reads
	minRemarks    = 5       // fewer, and "Note:" would be a speaker

	kinPrefix  = 4
	maxKin     = 64   // terms kept for one prefix
	maxStandIn = 2000 // bytes of the index for one of those
	maxForms   = 6    // relatives and synonyms tried for one term
)

// query is a question, read.
type query struct {
	terms    []term
	pairs    map[[2]string]bool // of terms that stand side by side
	speakers []int32            // that it names, in order
	asksWhen bool
	month    time.Month
	year     int
}

// term is a word of the question, with the other words that may stand for it.
type term struct {
	word   string
	others []string
	weight float32
}

func (x *Index) read(text string) query {
	text = text[:min(len(text), maxQueryBytes)]
	words := x.tokeniser.Append(nil, text)
	q := query{pairs: map[[2]string]bool{}, asksWhen: asksWhen(text)}
	for i := 1; i < len(words); i++ {
		q.pairs[[2]string{words[i-1], words[i]}] = true
	}
	for _, word := range lexical.Distinct(words) {
		t := term{word: word, weight: 1}
		if speakers := x.speakersNamed(word); speakers != nil {
			q.speakers, t.weight = append(q.speakers, speakers...), nameWeight
		} else if t.others = x.standIns(word); english().framing[word] {
			t.weight = framingWeight
		}
		q.month = cmp.Or(q.month, english().months[word])
		if year, err := strconv.Atoi(word); err == nil && len(word) == 4 {
			q.year = year
		}
		if x.words.Size(word) > 0 || t.others != nil {
			q.terms = append(q.terms, t)
		}
	}
	slices.SortStableFunc(q.terms, func(a, b term) int { return x.words.Size(a.word) - x.words.Size(b.word) })
	q.terms = x.affordable(q.terms)
	return q
}

// affordable returns as many of the terms, rarest first, as a search has time for. In a
// small index that is all of them.
func (x *Index) affordable(terms []term) []term {
	spent := 0
	for i, t := range terms {
		if spent += x.words.Size(t.word); i == maxTerms || i >= 2 && spent > maxPostings {
			return terms[:i]
		}
	}
	return terms
}

func (x *Index) speakersNamed(word string) (speakers []int32) {
	for _, id := range x.names[word] {
		if x.remarks[id] >= minRemarks {
			speakers = append(speakers, id)
		}
	}
	return speakers
}

// standIns returns the synonyms and relatives of a word that the index holds. One that is
// in very many items says little and costs much, so it is left out.
func (x *Index) standIns(word string) (others []string) {
	candidates := slices.Clone(english().synonyms[word])
	if key, ok := kinKey(word); ok {
		for _, other := range x.kin[key] {
			if related(word, other) {
				candidates = append(candidates, other)
			}
		}
	}
	for _, other := range candidates {
		size := x.words.Size(other)
		if other != word && size > 0 && size < maxStandIn && len(others) < maxForms && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

func kinKey(term string) (string, bool) {
	if len(term) < kinPrefix || strings.ContainsFunc(term, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return "", false
	}
	return term[:kinPrefix], true
}

// related reports whether two stems look like forms of one word that stemming left apart,
// as those of "injury" and "injured", or of "paint" and "painter".
func related(a, b string) bool {
	shorter, longer := min(len(a), len(b)), max(len(a), len(b))
	shared := 0
	for shared < shorter && a[shared] == b[shared] {
		shared++
	}
	return shared == shorter && (shared >= 5 || longer-shared <= 2) || shared >= 5 && shorter-shared <= 1 || shared >= 7
}
