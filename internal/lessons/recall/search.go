package recall

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

// Length counts for little: in a conversation the long remarks are those that tell something.
var formula = lexical.BM25{K1: 0.9, B: 0.3}

const (
	nameWeight    = 0.2  // of a speaker's name as a word, since others use it to address them
	framingWeight = 0.4  // of a word such as "kind" in "what kind of"
	standInWeight = 0.55 // of a synonym or relative

	subjectBoost = 1.7  // for a remark by the first speaker that the question names
	namedBoost   = 1.4  // and by any other that it names
	whenBoost    = 1.35 // for a remark with a time in it, if the question asks when
	dateBoost    = 1.5  // for an item of the month that the question names
	pairBonus    = 0.2  // for each pair of words that stand together in both
	topicShare   = 0.25 // of a word's weight, for being said within topicReach items
	topicReach   = 8

	shortlist = 60   // items that get a close look
	maxLook   = 2000 // bytes of each that are read for it
)

// contextShare is how much of a word's weight an item gets from the item that many places
// after it, from two before to two after. An answer follows its question.
var contextShare = [5]float32{0.45, 0.6, 1, 0.4, 0.35}

// answerShare replaces the share of the item before, if that asks a question.
const answerShare = 0.8

// scratch is what one search leaves for the next, so that it allocates little.
type scratch struct {
	own, spread []float32
	matches     [maxTerms][]lexical.Hit
	others      []lexical.Hit
	heard       []bool // by audience
	words       []string
}

// Search returns the best n items for a question, best first, among those whose audience
// hears accepts.
func (x *Index) Search(question string, n int, hears func(audience string) bool) []int {
	q := x.read(question)
	if len(q.terms) == 0 || n <= 0 {
		return nil
	}
	s := &x.scratch
	s.heard = zeroed(s.heard, len(x.audiences))
	for audience, id := range x.audiences {
		s.heard[id] = hears(audience)
	}
	s.own = zeroed(s.own, x.Len())
	for i, t := range q.terms {
		s.matches[i] = x.match(s.matches[i][:0], t)
		for _, m := range s.matches[i] {
			s.own[m.Doc] += m.Score
		}
	}
	hits := lexical.Best(x.roughScores(q), max(n, shortlist), func(at int) bool {
		return x.usable(at) && (s.own[at] > 0 || x.inDialogue(at))
	})
	for i, hit := range hits {
		hits[i].Score = x.wordScore(q, hit.Doc) * x.boost(q, hit.Doc)
	}
	slices.SortStableFunc(hits, func(a, b lexical.Hit) int { return cmp.Compare(b.Score, a.Score) })
	best := make([]int, min(n, len(hits)))
	for i := range best {
		best[i] = hits[i].Doc
	}
	return best
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (x *Index) usable(at int) bool {
	return !x.traits[at].hidden && x.scratch.heard[x.traits[at].audience]
}

// inDialogue reports whether an item may be found by its neighbours' words alone. One in a
// list of separate facts may not.
func (x *Index) inDialogue(at int) bool {
	t := x.traits[at]
	return t.speaker != 0 && x.remarks[t.speaker] >= minRemarks || t.follows && x.asks(at-1)
}

func (x *Index) asks(at int) bool {
	text := x.items[at].text
	return strings.Contains(text[max(0, len(text)-200):], "?")
}

// match returns the items that have a term or a stand-in for it, in order, with its weight
// in each.
func (x *Index) match(hits []lexical.Hit, t term) []lexical.Hit {
	hits = x.words.Matches(hits, t.word, formula)
	exact := len(hits)
	rarity := x.words.Rarity(exact)
	for i := range hits {
		hits[i].Score *= t.weight * rarity
	}
	others := x.scratch.others[:0]
	for _, other := range t.others {
		others = x.words.Matches(others, other, formula)
	}
	x.scratch.others = others
	if len(others) > 0 {
		hits = mergeStandIns(hits, others, t.weight*standInWeight*x.words.Rarity(min(x.Len(), exact+len(others))))
	}
	return slices.DeleteFunc(hits, func(h lexical.Hit) bool { return !x.usable(h.Doc) })
}

// mergeStandIns merges others, at a weight, into the ordered hits. An item counts once.
func mergeStandIns(hits, others []lexical.Hit, weight float32) []lexical.Hit {
	slices.SortFunc(others, func(a, b lexical.Hit) int { return a.Doc - b.Doc })
	i, j := len(hits)-1, len(others)-1
	hits = append(hits, others...)
	for to := len(hits) - 1; j >= 0; to-- {
		if i >= 0 && hits[i].Doc > others[j].Doc {
			hits[to] = hits[i]
			i--
		} else {
			hits[to] = lexical.Hit{Doc: others[j].Doc, Score: others[j].Score * weight}
			j--
		}
	}
	return slices.CompactFunc(hits, func(a, b lexical.Hit) bool { return a.Doc == b.Doc })
}

// roughScores estimates wordScore and the speaker's boost for every item in one pass.
func (x *Index) roughScores(q query) []float32 {
	s := &x.scratch
	s.spread = zeroed(s.spread, x.Len())
	var near, far float32 // the scores of the two items before
	for at, own := range s.own {
		if !x.traits[at].follows {
			near, far = 0, 0
		} else if own > 0 {
			s.spread[at-1] += own * contextShare[3] / 2
			if x.traits[at-1].follows {
				s.spread[at-2] += own * contextShare[4] / 2
			}
		}
		s.spread[at] = own + (near*answerShare+far*contextShare[0])/2
		near, far = own, near
	}
	if q.speakers != nil {
		for at, t := range x.traits {
			s.spread[at] *= q.speakerBoost(t.speaker)
		}
	}
	return s.spread
}

func (q *query) speakerBoost(speaker int32) float32 {
	switch slices.Index(q.speakers, speaker) {
	case -1:
		return 1
	case 0:
		return subjectBoost
	}
	return namedBoost
}

// wordScore gives each term of the question once to an item: in full if the item has it,
// and in part if one nearby does.
func (x *Index) wordScore(q query, at int) (score float32) {
	first, last := at, at
	for first > at-topicReach && x.traits[first].follows {
		first--
	}
	for last < at+topicReach && last+1 < x.Len() && x.traits[last+1].follows {
		last++
	}
	shares := contextShare
	if first < at && x.asks(at-1) {
		shares[1] = answerShare
	}
	for i := range q.terms {
		matches := x.scratch.matches[i]
		var best float32
		from := sort.Search(len(matches), func(i int) bool { return matches[i].Doc >= first })
		for _, m := range matches[from:] {
			if m.Doc > last {
				break
			}
			share := float32(topicShare)
			if place := m.Doc - at + 2; place >= 0 && place < len(shares) {
				share = shares[place]
			}
			best = max(best, share*m.Score)
		}
		score += best
	}
	return score
}

// boost returns what an item's score is multiplied by for all but its single words.
func (x *Index) boost(q query, at int) float32 {
	it := x.items[at]
	words := x.tokeniser.Append(x.scratch.words[:0], it.text[:min(len(it.text), maxLook)])
	x.scratch.words = words
	pairs := 0
	for i := 1; i < len(words) && pairs < 3; i++ {
		if q.pairs[[2]string{words[i-1], words[i]}] {
			pairs++
		}
	}
	boost := (1 + pairBonus*float32(pairs)) * q.speakerBoost(x.traits[at].speaker)
	if q.asksWhen && slices.ContainsFunc(words, func(word string) bool { return english().times[word] }) {
		boost *= whenBoost
	}
	if q.month != 0 && q.month == it.month && (q.year == 0 || q.year == it.year) {
		boost *= dateBoost
	}
	if x.inDialogue(at) {
		boost *= 0.6 + 0.4*min(1, float32(len(words))/16) // "Wow, well done!" answers nothing
	}
	return boost
}
