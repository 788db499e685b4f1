package lexical

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxWord is the length in bytes past which the rest of a word is ignored.
const maxWord = 64

// scanner cuts text into folded words.
type scanner struct{ word []byte }

// scan calls emit with each word. The bytes are valid only during the call.
func (s *scanner) scan(text string, emit func(word []byte)) {
	text = norm.NFKC.String(text)
	word := s.word[:0]
	var previous rune // the last character, while inside a script without spaces
	for at := 0; at < len(text); {
		if c := asciiLetters[text[at]]; c != 0 {
			if len(word) < maxWord {
				word = append(word, c)
			}
			at++
			previous = 0
			continue
		}
		r, size := rune(text[at]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[at:])
		}
		at += size
		kind := separator
		if r == '\'' || r >= utf8.RuneSelf {
			kind = classify(r, len(word) > 0, text[at:])
		}
		switch kind {
		case ignored:
			continue
		case letter:
			word, previous = appendFolded(word, r), 0
			continue
		}
		if len(word) > 0 {
			emit(word)
			word = word[:0]
		}
		if kind == unspaced {
			emitGrams(word, previous, r, text[at:], emit)
			previous = r
		} else {
			previous = 0
		}
	}
	if len(word) > 0 {
		emit(word)
	}
	s.word = word
}

// emitGrams emits the pair that ends at r. It also emits r alone if that can be a
// word: any ideograph, and any character with no neighbour.
func emitGrams(buffer []byte, previous, r rune, rest string, emit func([]byte)) {
	if previous != 0 {
		emit(utf8.AppendRune(utf8.AppendRune(buffer, previous), r))
	}
	next, _ := utf8.DecodeRuneInString(rest)
	if unicode.Is(unicode.Han, r) || previous == 0 && !isUnspaced(next) {
		emit(utf8.AppendRune(buffer, r))
	}
}

// asciiLetters maps ASCII letters and digits to their lower case, and all else to 0.
var asciiLetters = func() (table [256]byte) {
	for _, c := range []byte("0123456789abcdefghijklmnopqrstuvwxyz") {
		table[c], table[unicode.ToUpper(rune(c))] = c, c
	}
	return table
}()

type class int

const (
	separator class = iota
	letter
	unspaced
	ignored
)

func classify(r rune, inWord bool, rest string) class {
	switch {
	case r == '\'' || r == '’':
		if inWord && rest != "" && asciiLetters[rest[0]] != 0 && isContraction(rest) {
			return letter
		}
		return separator
	case isUnspaced(r):
		return unspaced
	case r == '\u00ad' || r >= 0x300 && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r):
		return ignored
	case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
		return letter
	}
	return separator
}

// isContraction reports whether rest, which follows an apostrophe, starts with an
// ending as short as that of "she's" or "we've", unlike "l'hôtel" or "O'Brien".
func isContraction(rest string) bool {
	n := 0
	for n < len(rest) && n < 3 && asciiLetters[rest[n]] != 0 {
		n++
	}
	next, _ := utf8.DecodeRuneInString(rest[n:])
	return n < 3 && !unicode.IsLetter(next)
}

func isUnspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// appendFolded appends r in lower case and, if it is Latin or Greek, unaccented.
func appendFolded(word []byte, r rune) []byte {
	if len(word) >= maxWord {
		return word
	}
	if unicode.In(r, unicode.Latin, unicode.Greek) {
		if parts := norm.NFD.PropertiesString(string(r)).Decomposition(); parts != nil {
			r, _ = utf8.DecodeRune(parts)
		}
	}
	switch r = unicode.ToLower(unicode.ToUpper(r)); r {
	case '’':
		return append(word, '\'')
	case 'ß':
		return append(word, "ss"...)
	}
	return utf8.AppendRune(word, r)
}
