package untrusted

import (
	"bytes"
	"html"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// tagBlock starts the UTF-8 of Unicode's tag characters, an invisible copy of ASCII
// that some models read.
const tagBlock = "\xf3\xa0"

// longestEscape is the bytes in \u{10ffff}.
const longestEscape = 10

var escapeAtStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\\(?:[uU]\{[[:xdigit:]]{1,6}\}|U[[:xdigit:]]{8}|[uU][[:xdigit:]]{4}` +
		`|[xX][[:xdigit:]]{2}|[[:punct:]nrt])|%[[:xdigit:]]{2}|[\x{e0020}-\x{e007e}])`)
})

func mayBeEscaped(squeezed []byte, s string) bool {
	return bytes.IndexByte(squeezed, '\\') >= 0 || bytes.IndexByte(squeezed, '%') >= 0 ||
		bytes.IndexByte(squeezed, '&') >= 0 || strings.Contains(s, tagBlock)
}

// unescape undoes one layer of backslash, percent and HTML escapes, and of tag
// characters. What is not a whole escape stays as it is.
func unescape(s string) string {
	s = norm.NFKC.String(s)
	var out strings.Builder
	done := 0
	for at := range len(s) {
		if c := s[at]; c != '\\' && c != '%' && c != tagBlock[0] || at < done {
			continue
		}
		if escape := escapeAtStart().FindString(s[at:min(len(s), at+longestEscape)]); escape != "" {
			out.WriteString(s[done:at])
			out.WriteString(meaning(escape))
			done = at + len(escape)
		}
	}
	return html.UnescapeString(out.String() + s[done:])
}

func meaning(escape string) string {
	switch {
	case strings.HasPrefix(escape, tagBlock):
		return string([]rune(escape)[0] & 0x7f)
	case escape == `\n`, escape == `\r`, escape == `\t`:
		return " "
	case len(escape) == 2:
		return escape[1:]
	}
	code, _ := strconv.ParseUint(strings.Trim(escape, `%\uUxX{}`), 16, 32)
	if escape[0] == '%' || escape[1] == 'x' || escape[1] == 'X' {
		return string([]byte{byte(code)})
	}
	return string(rune(code))
}
