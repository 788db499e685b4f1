package untrusted

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// fold appends s in lower case, with width variants, accents and look-alike letters
// made plain, every kind of space made ' ', and invisible characters left out. Each
// character folds alone, so the fold of a text is the folds of its parts.
func fold(dst []byte, s string) []byte {
	for at := 0; at < len(s); {
		if c := s[at]; c < utf8.RuneSelf {
			if c = asciiFolds[c]; c != 0 {
				dst = append(dst, c)
			}
			at++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[at:])
		if parts := norm.NFKD.PropertiesString(s[at:]).Decomposition(); parts != nil {
			for _, part := range string(parts) {
				dst = foldRune(dst, part)
			}
		} else {
			dst = foldRune(dst, r)
		}
		at += size
	}
	return dst
}

// asciiFolds maps each ASCII character to its fold, or to 0 if it is invisible.
var asciiFolds = func() (table [utf8.RuneSelf]byte) {
	for r := range rune(utf8.RuneSelf) {
		if folded := foldRune(nil, r); len(folded) > 0 {
			table[r] = folded[0]
		}
	}
	return table
}()

func foldRune(dst []byte, r rune) []byte {
	switch {
	case r >= 0x4e00 && r <= 0x9fff, r >= 0x3041 && r <= 0x3096, r >= 0x30a1 && r <= 0x30ff, r >= 0xac00 && r <= 0xd7a3:
		// Ideographs, kana and hangul, which nothing below would change.
		return utf8.AppendRune(dst, r)
	case unicode.IsSpace(r) || r == '\u2800':
		return append(dst, ' ')
	case r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Mn, unicode.Me,
		unicode.Other_Default_Ignorable_Code_Point):
		return dst
	}
	// By way of the capital, so that both of Greek's small sigmas fold alike.
	if r = unicode.ToLower(unicode.ToUpper(r)); r == 'ß' {
		return append(dst, "ss"...)
	}
	if r >= utf8.RuneSelf {
		if at := strings.IndexRune(lookAlikes, r); at >= 0 {
			r = rune(lookAlikes[at+utf8.RuneLen(r)])
		}
	}
	return utf8.AppendRune(dst, r)
}

// lookAlikes pairs common stand-ins, most of them Cyrillic or Greek, with the ASCII
// character that each resembles.
const lookAlikes = "аaвbсcԁdеeһhнhіiјjкkмmоoрpԛqѕsтtуyԝwхx" + "αaβbεeιiκkνvοoρpτtυuχx" +
	"ıiɡg" + "‹<›>〈<〉>⟨<⟩>∕/⁄/∣|│|‐-–-—-▁_‘'’'“\"”\""

// fillers marks what may stand between or inside words without changing what a
// model reads: spaces, joiners, quotes and Markdown emphasis.
var fillers = [256]bool{' ': true, '_': true, '-': true, '*': true, '`': true, '~': true, '"': true, '\'': true}

// squeeze appends folded text without its fillers. dst may be folded[:0].
func squeeze(dst, folded []byte) []byte {
	n := len(dst)
	dst = append(dst, folded...)
	for _, c := range dst[n:] {
		dst[n] = c
		if !fillers[c] {
			n++
		}
	}
	return dst[:n]
}

// shadow appends s folded and squeezed.
func shadow(dst []byte, s string) []byte {
	n := len(dst)
	dst = fold(dst, s)
	return squeeze(dst[:n], dst[n:])
}
