package http

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mmcdole/gofeed"
	"github.com/tidwall/gjson"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/pinned"
)

const (
	maxResult = 256 << 10 // bytes in a result
	maxItems  = 10_000    // items in one response
	// maxParts is the most JSON values or tags in one response. A few bytes make one, and
	// a parser spends hundreds on it, so the limit on a response's size is not enough.
	maxParts = 500_000
)

// view is how to read a response. Its paths are dotted.
type view struct {
	items  string
	fields []string
	id     string
	next   string
}

// document is a response as readable items.
type document struct {
	items []item
	list  bool   // false for one object, page or text
	next  string // the link to the next page, if any
}

type item struct {
	id   string // empty if the response gives none
	rank int64  // grows with time; zero if unknown
	text string
}

func newView(here place, items string, fields []string) view {
	checkDotted(here.at("items"), items)
	for _, field := range fields {
		checkDotted(here.at("fields"), cmp.Or(field, "."))
	}
	return view{items: items, fields: fields}
}

func checkDotted(here place, path string) {
	if path != "" && (slices.Contains(strings.Split(path, "."), "") || strings.ContainsAny(path, "[]*")) {
		here.fault(`%q is not a path to a field; write names joined by dots, such as "user.login"`, path)
	}
}

var (
	htmlStart = regexp.MustCompile(`(?i)^<(!doctype html|html|head|body)\b`)
	feedStart = regexp.MustCompile(`^(<\?[^>]*>\s*)*<(rss|feed|rdf:RDF)\b`)
)

// read tells formats apart by content, since servers often mislabel them. Its
// errors quote nothing from the response.
func (v view) read(response *pinned.Response, source string) (doc document, err error) {
	contentType := response.Header.Get("Content-Type")
	text, err := decode(response.Body, contentType)
	switch {
	case err != nil || text == "":
		return document{}, err
	case json.Valid([]byte(text)):
		doc, err = v.readJSON(gjson.Parse(text), source)
	case strings.Contains(contentType, "json") && strings.ContainsAny(text[:1], "{["):
		err = errors.New("the response is malformed JSON")
	case text[0] == '<' && (feedStart.MatchString(text) || gofeed.DetectFeedType(strings.NewReader(text)) != gofeed.FeedTypeUnknown):
		doc, err = v.readFeed(text, source)
	case v.items != "" || v.id != "" || len(v.fields) > 0:
		err = errors.New("the response is neither JSON nor a feed, so it has no items or fields; check the pin and call")
	case strings.Contains(contentType, "html") || htmlStart.MatchString(text):
		doc, err = readPage(text, source)
	default:
		doc.items = []item{{text: line("source", source) + strings.ReplaceAll(text, "\r\n", "\n")}}
	}
	doc.next = cmp.Or(doc.next, nextLink(response.Header))
	return doc, err
}

var (
	errTooManyItems = fmt.Errorf("the response has more than %d items; ask the service for fewer", maxItems)
	errTooManyParts = fmt.Errorf("the response has more than %d values or tags; ask the service for less", maxParts)
)

var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["'][^>]*>`)

// decode returns a body as UTF-8, less any XML declaration of another encoding.
// A byte order mark outranks the header, which outranks the document's own word.
func decode(body []byte, contentType string) (string, error) {
	if kind := http.DetectContentType(body); !isText(kind, body) {
		return "", fmt.Errorf("the response is not text (%s, %d bytes)", kind, len(body))
	}
	encoding, _, stated := charset.DetermineEncoding(body, contentType)
	if !stated && utf8.Valid(body) {
		encoding = unicode.UTF8
	}
	if declared := xmlDeclaration.FindSubmatch(body); !stated && declared != nil {
		// A declaration that can be read as ASCII is wrong to say UTF-16.
		if named, name := charset.Lookup(string(declared[1])); named != nil && !strings.HasPrefix(name, "utf-16") {
			encoding = named
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), body)
	if err != nil {
		return "", fmt.Errorf("decoding the response: %w", err)
	}
	return strings.TrimSpace(string(xmlDeclaration.ReplaceAll(text, nil))), nil
}

// isText allows for the stray control characters of real feeds, which make the
// sniffer call them binary.
func isText(kind string, body []byte) bool {
	return strings.HasPrefix(kind, "text/") || utf8.Valid(body) && !slices.Contains(body, 0)
}

// text returns the first limit items as passages.
func (d document) text(limit int) string {
	if len(d.items) == 0 {
		return "No items."
	}
	var passages []string
	for _, shown := range d.items[:min(limit, len(d.items))] {
		passages = append(passages, strings.TrimSpace(shown.text))
	}
	if len(d.items) > limit {
		passages = append(passages, fmt.Sprintf("(%d more items are not shown)", len(d.items)-limit))
	}
	if d.next != "" {
		passages = append(passages, "(the service has further pages)")
	}
	return shorten(strings.Join(passages, "\n\n"), maxResult)
}

// line returns "key: value", or nothing for an empty value. Further lines are
// indented and blank ones dropped, so a value can pose as no other field or item.
func line(key, value string) string {
	var parts []string
	for part := range strings.FieldsFuncSeq(value, isLineBreak) {
		if part = strings.TrimRight(part, " \t"); strings.TrimSpace(part) != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(strings.Fields(key), " ") + ": " + strings.Join(parts, "\n  ") + "\n"
}

func isLineBreak(r rune) bool { return strings.ContainsRune("\n\r\v\f\u0085\u2028\u2029", r) }

// shorten cuts text to about limit bytes, on a character boundary, with a mark.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " (cut)"
}
