package lexical

import (
	"encoding/binary"
	"iter"
)

// Index is an inverted index over documents numbered from 0 in the order added.
// It does not keep their text. The zero value is empty.
//
// Any number of goroutines may read an Index while none adds or removes.
type Index struct {
	// OnTerm, if set, is told of each term when the index first gets it.
	OnTerm func(term string)

	terms   map[string]int32 // the place of each term in lists
	lists   []list
	lengths []int32 // of each document in terms, or removed
	live    int     // documents not removed
	total   int64   // their summed length
	stale   int     // removed documents still in the lists

	scanner scanner
	words   map[string]int32 // terms again, by unstemmed word; stopWord for those
	touched []int32          // the lists of the document being added
}

const (
	removed  = -1
	stopWord = -1
)

// list holds the documents that have one term. Each is a varint of the gap from the
// document before, doubled. If that is odd, a varint of the term's count follows.
type list struct {
	data  []byte
	last  int32
	count int32 // in the document being added
}

func (l *list) add(doc, count int32) {
	gap := uint64(doc-l.last) << 1
	if count == 1 {
		l.data = binary.AppendUvarint(l.data, gap)
	} else {
		l.data = binary.AppendUvarint(binary.AppendUvarint(l.data, gap|1), uint64(count))
	}
	l.last = doc
}

// postings yields each document in a list's data, with the term's count in it.
func postings(data []byte) iter.Seq2[int32, int32] {
	return func(yield func(doc, count int32) bool) {
		var doc int32
		for len(data) > 0 {
			gap, size := uint64(data[0]), 1
			if gap >= 0x80 {
				gap, size = binary.Uvarint(data)
			}
			count, more := uint64(1), 0
			if gap&1 == 1 && size > 0 {
				count, more = binary.Uvarint(data[size:])
			}
			doc += int32(gap >> 1)
			if size <= 0 || more < 0 || !yield(doc, int32(count)) {
				return
			}
			data = data[size+more:]
		}
	}
}

// Add indexes the texts as one document and returns its number. A text given
// twice, such as a heading, counts twice.
func (x *Index) Add(texts ...string) int {
	if x.words == nil || len(x.words) > maxCached {
		x.words = map[string]int32{}
	}
	var length int32
	for _, text := range texts {
		x.scanner.scan(text, func(word []byte) {
			at, known := x.words[string(word)]
			if !known {
				at = x.learn(string(word))
			}
			if at == stopWord {
				return
			}
			length++
			if x.lists[at].count++; x.lists[at].count == 1 {
				x.touched = append(x.touched, at)
			}
		})
	}
	doc := len(x.lengths)
	for _, at := range x.touched {
		l := &x.lists[at]
		l.add(int32(doc), l.count)
		l.count = 0
	}
	x.touched = x.touched[:0]
	x.lengths = append(x.lengths, length)
	x.live++
	x.total += int64(length)
	return doc
}

// learn finds or makes the list for a word that is not in the cache.
func (x *Index) learn(word string) int32 {
	at := int32(stopWord)
	if term := stem(word); term != "" {
		var known bool
		if at, known = x.terms[term]; !known {
			if x.terms == nil {
				x.terms = map[string]int32{}
			}
			at = int32(len(x.lists))
			x.terms[term] = at
			x.lists = append(x.lists, list{})
			if x.OnTerm != nil {
				x.OnTerm(term)
			}
		}
	}
	x.words[word] = at
	return at
}

// Remove takes a document out of the index. Its number is not used again. Removing
// it twice, or a number never given, does nothing.
func (x *Index) Remove(doc int) {
	if doc < 0 || doc >= len(x.lengths) || x.lengths[doc] == removed {
		return
	}
	x.total -= int64(x.lengths[doc])
	x.lengths[doc] = removed
	x.live--
	if x.stale++; x.stale > x.live/2 {
		x.sweep()
	}
}

// sweep drops removed documents from the lists, and the terms that only they had.
func (x *Index) sweep() {
	terms := make(map[string]int32, len(x.terms))
	lists := make([]list, 0, len(x.lists))
	for term, at := range x.terms {
		var kept list
		for doc, count := range postings(x.lists[at].data) {
			if x.lengths[doc] != removed {
				kept.add(doc, count)
			}
		}
		if kept.data != nil {
			terms[term] = int32(len(lists))
			lists = append(lists, kept)
		}
	}
	x.terms, x.lists, x.words, x.stale = terms, lists, nil, 0
}

// Len returns how many documents the index holds.
func (x *Index) Len() int { return x.live }

// Next returns the number that the next document will get.
func (x *Index) Next() int { return len(x.lengths) }

// Size returns the bytes kept for a term: 0 if no document has it, and otherwise about
// one or two for each that does.
func (x *Index) Size(term string) int {
	if at, known := x.terms[term]; known {
		return len(x.lists[at].data)
	}
	return 0
}
