// Package recall ranks short texts against a question.
//
// It is BM25 with what a record of a conversation adds to it: an answer often lacks the
// words of the question, which the remarks around it have, and a name in the question
// says who spoke. It matches words and a few common synonyms, not meaning.
package recall

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

// Item is one text to rank.
type Item struct {
	Text     string
	At       time.Time
	Audience string
	// Follows says that the item before this one came just before it in their source.
	Follows bool
}

// Index holds items, numbered from 0 in the order added. It is not safe for concurrent use.
type Index struct {
	words     lexical.Index
	kin       map[string][]string // terms by their first kinPrefix letters
	items     []item
	traits    []traits // apart from items, since a search reads them all
	audiences map[string]int32
	speakers  map[string]int32 // from 1
	names     map[string][]int32
	remarks   []int // how many each speaker has

	tokeniser lexical.Tokeniser
	scratch   scratch
}

type item struct {
	text  string // without its speaker
	month time.Month
	year  int
}

type traits struct {
	audience, speaker int32
	hidden, follows   bool
}

// New returns an empty index.
func New() *Index {
	x := &Index{kin: map[string][]string{}, audiences: map[string]int32{},
		speakers: map[string]int32{}, names: map[string][]int32{}, remarks: []int{0}}
	x.words.OnTerm = func(term string) {
		if key, ok := kinKey(term); ok && len(x.kin[key]) < maxKin {
			x.kin[key] = append(x.kin[key], term)
		}
	}
	return x
}

// Len returns the number of items.
func (x *Index) Len() int { return len(x.items) }

// Add adds an item.
func (x *Index) Add(it Item) {
	audience, known := x.audiences[it.Audience]
	if !known {
		audience = int32(len(x.audiences))
		x.audiences[it.Audience] = audience
	}
	name, remark := splitSpeaker(it.Text)
	n := len(x.traits)
	x.traits = append(x.traits, traits{audience: audience, speaker: x.speaker(name),
		follows: it.Follows && n > 0 && x.traits[n-1].audience == audience})
	x.items = append(x.items, item{text: remark})
	if !it.At.IsZero() {
		x.items[n].year, x.items[n].month, _ = it.At.Date()
	}
	x.words.Add(it.Text)
}

// Hide takes an item out of use or puts it back. A hidden item is not found, and adds
// nothing to its neighbours.
func (x *Index) Hide(n int, hidden bool) { x.traits[n].hidden = hidden }

func (x *Index) speaker(name string) int32 {
	if name == "" {
		return 0
	}
	id, known := x.speakers[name]
	if !known {
		id = int32(len(x.remarks))
		x.speakers[name], x.remarks = id, append(x.remarks, 0)
		for _, term := range x.tokeniser.Append(nil, name) {
			x.names[term] = append(x.names[term], id)
		}
	}
	x.remarks[id]++
	return id
}

// splitSpeaker parts "Name: remark", which may have a time before the name, or in brackets
// after it. A text of another shape is all remark.
func splitSpeaker(text string) (name, remark string) {
	name, remark, found := strings.Cut(afterBrackets(text), ": ")
	if at := strings.IndexAny(name, "(["); at >= 0 {
		name = name[:at]
	}
	if at := strings.LastIndexAny(name, "0123456789"); at >= 0 && at < 40 && strings.Contains(name[at:], " ") {
		name = strings.TrimPrefix(strings.TrimPrefix(name[at+1:], " pm"), " am")
	}
	name = strings.Trim(name, " *-,|—")
	first, _ := utf8.DecodeRuneInString(name)
	if !found || len(name) > 40 || strings.Count(name, " ") > 2 || !unicode.IsLetter(first) || strings.ContainsAny(name, ",!?\n") {
		return "", text
	}
	return name, remark
}

func afterBrackets(text string) string {
	if end := strings.IndexAny(text[:min(len(text), 60)], "])"); end > 0 && (text[0] == '[' || text[0] == '(') {
		return text[end+1:]
	}
	return text
}
