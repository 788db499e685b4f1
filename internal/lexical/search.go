package lexical

import (
	"math"
	"slices"
	"sort"
)

// MaxQueryTerms is the most distinct terms of a query that count.
const MaxQueryTerms = 256

// Hit is a document and its score. A higher score is better.
type Hit struct {
	Doc   int
	Score float32
}

// BM25 holds the formula's two constants: K1 is how much a repeated term adds, and
// B how much a long document loses.
type BM25 struct{ K1, B float32 }

// Search returns the best n documents that have a term of the query, best first.
// If keep is not nil, only documents that it accepts are returned.
func (x *Index) Search(query string, n int, keep func(doc int) bool) []Hit {
	scores := make([]float32, x.Next())
	var matches []Hit
	for _, term := range Distinct(Terms(query)) {
		matches = x.Matches(matches[:0], term, BM25{K1: 1.2, B: 0.75})
		rarity := x.Rarity(len(matches))
		for _, match := range matches {
			scores[match.Doc] += rarity * match.Score
		}
	}
	return Best(scores, n, keep)
}

// Distinct returns the first [MaxQueryTerms] different terms, in order.
func Distinct(terms []string) []string {
	var distinct []string
	for _, term := range terms {
		if len(distinct) < MaxQueryTerms && !slices.Contains(distinct, term) {
			distinct = append(distinct, term)
		}
	}
	return distinct
}

// Matches appends the documents that have term to hits, in order of number. Each
// score is still to be multiplied by the term's [Index.Rarity].
func (x *Index) Matches(hits []Hit, term string, p BM25) []Hit {
	at, known := x.terms[term]
	if !known || x.total == 0 {
		return hits
	}
	fixed := p.K1 * (1 - p.B)
	perTerm := p.K1 * p.B * float32(x.live) / float32(x.total)
	for doc, count := range postings(x.lists[at].data) {
		if length := x.lengths[doc]; length != removed {
			c := float32(count)
			hits = append(hits, Hit{int(doc), c * (p.K1 + 1) / (c + fixed + perTerm*float32(length))})
		}
	}
	return hits
}

// Rarity returns the weight of a term that n documents have. It is above zero.
func (x *Index) Rarity(n int) float32 {
	return float32(math.Log1p((float64(x.live-n) + 0.5) / (float64(n) + 0.5)))
}

// Best returns the n highest positive scores, best first; of two equal ones, the
// earlier. If keep is not nil, only documents that it accepts are returned.
func Best(scores []float32, n int, keep func(doc int) bool) []Hit {
	if n <= 0 {
		return nil
	}
	var best []Hit
	var floor float32
	for doc, score := range scores {
		if score <= floor || keep != nil && !keep(doc) {
			continue
		}
		at := sort.Search(len(best), func(i int) bool { return best[i].Score < score })
		if best = slices.Insert(best, at, Hit{doc, score}); len(best) >= n {
			best = best[:n]
			floor = best[n-1].Score
		}
	}
	return best
}
