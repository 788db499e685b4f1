package http_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/bulkhead/bulkhead/adapters"
)

// read returns the result of one GET, with the pin written as PIN.
func read(t *testing.T, settings, contentType, body string) (string, error) {
	t.Helper()
	s := newSite(t, serving(contentType, body))
	result, err := s.open(t, "[operations.op]\ncall = 'GET'\n"+settings).Perform(t.Context(), adapters.Call{Operation: "op"})
	return strings.NewReplacer(s.URL+"/api", "PIN", s.URL, "HOST").Replace(result.Text), err
}

func rss(declaration, items string) string {
	return declaration + `<rss version="2.0"><channel><title>News</title>` + items + `</channel></rss>`
}

var documents = []struct{ name, settings, contentType, body, want string }{
	{"object", "", "application/json",
		`{"id":9007199254740993,"none":null,"empty":"","user":{"login":"bot"},"tags":["a","b"],"parts":[{"n":1},{"n":2}]}`,
		"source: PIN\nid: 9007199254740993\nuser.login: bot\ntags: a, b\nparts.1.n: 1\nparts.2.n: 2"},
	{"selected items", `items = "data.hits"` + "\nlimit = 2\n" + `fields = ["labels.name", "@id"]`, "text/plain",
		`{"data":{"hits":[{"@id":1,"big":"x","labels":[{"name":"bug"},{"name":"ui"}]},{"@id":2},{"@id":3}]}}`,
		"source: PIN\nlabels.name: bug, ui\n@id: 1\n\nsource: PIN\n@id: 2\n\n(1 more items are not shown)"},
	{"a value poses as an item", "", "application/json", `[{"body":"a\r\n\r\nsource: b","x\n\ny":1}]`,
		"source: PIN\nbody: a\n  source: b\nx y: 1"},
	{"empty list", `fields = ["a"]`, "application/json", `[]`, "No items."},
	{"null list", `items = "hits"`, "application/json", `{"hits":null}`, "No items."},
	{"deep", "", "application/json", strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "source: PIN\nvalue: (nested too deeply)"},
	{"RSS with HTML", "", "text/html", rss("\n <?xml version='1.0'?>", `<item><title>Box&lt;T&gt; &amp;amp; &lt;!channel&gt;&#13;&#10;QUIT</title>
		<link>/posts/1</link><pubDate>Tue, 01 Dec 2026 09:00:00 +0900</pubDate><category>go</category>
		<description><![CDATA[<p>One&nbsp;<b>bold</b> move.</p><script>x()</script><p>Two`+"\x0b"+`</p>]]></description></item>`),
		"source: HOST/posts/1\ntitle: Box<T> & <!channel> QUIT\ndate: 2026-12-01T00:00:00Z\ncategories: go\ntext: One bold move.\n  Two"},
	{"Atom", `fields = ["title", "text"]`, "application/xml", `<feed xmlns="http://www.w3.org/2005/Atom"><entry>
		<title type="html">&lt;em&gt;New&lt;/em&gt; R&D</title><link href="https://example.org/1"/>
		<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><ul><li>a</li><li>b</li></ul></div></content></entry></feed>`,
		"source: https://example.org/1\ntitle: New R&D\ntext: - a\n  - b"},
	{"a whole article", "", "text/xml", rss("", "<item><description>"+strings.Repeat("a", 600)+"</description></item>"),
		"source: PIN\ntext: " + strings.Repeat("a", 500) + " (cut)"},
	{"a whole article, asked for", `fields = ["text"]`, "text/xml", rss("", "<item><description>"+strings.Repeat("a", 600)+"</description></item>"),
		"source: PIN\ntext: " + strings.Repeat("a", 600)},
	{"JSON Feed", "", "application/json",
		`{"version":"https:\/\/jsonfeed.org\/version\/1.1","items":[{"id":1,"url":"https://example.org/1","content_html":"<p>Hi</p>"}]}`,
		"source: https://example.org/1\ntext: Hi"},
	{"page", "", "text/html", `<!DOCTYPE html><title>Status</title><style>p{}</style><nav>Home</nav><p>Advert<main><h1>Today</h1>
		<p>All <a href="/x">systems</a>
		work.<p hidden>Not shown</p><table><tr><th>API<td>up<tr><th>Web<td>down</table><pre>a` + "\n" + `b</pre></main>`,
		"source: PIN\ntitle: Status\nToday\nAll systems work.\n\nsource: PIN\nAPI | up\nWeb | down\n\nsource: PIN\na\nb"},
	{"text", "", "text/plain", "[ok]\r\nup\r\n", "source: PIN\n[ok]\nup"},
}

func TestDocuments(t *testing.T) {
	for _, test := range documents {
		t.Run(test.name, func(t *testing.T) {
			got, err := read(t, test.settings, test.contentType, test.body)
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}

func TestCharacterSets(t *testing.T) {
	feed := func(declared, title string) string {
		return rss(`<?xml version="1.0" encoding="`+declared+`"?>`, "<item><title>"+title+"</title></item>")
	}
	for _, test := range []struct {
		name, contentType, body, want string
		encoding                      encoding.Encoding
	}{
		{"declared", "text/xml", feed("ISO-8859-1", "Café"), "Café", charmap.ISO8859_1},
		{"declared, multi-byte", "text/xml", feed("Shift_JIS", "東京"), "東京", japanese.ShiftJIS},
		{"declared, seven-bit", "text/xml", feed("ISO-2022-JP", "東京"), "東京", japanese.ISO2022JP},
		{"with a control character", "text/xml", feed("ISO-8859-1", "Caf\x0bé"), "Café", charmap.ISO8859_1},
		{"header and declaration", "text/xml; charset=koi8-r", feed("koi8-r", "Москва"), "Москва", charmap.KOI8R},
		{"header outranks", "text/xml; charset=windows-1252", feed("UTF-8", "“Café”"), "“Café”", charmap.Windows1252},
		{"UTF-16", "text/xml", feed("UTF-16", "Café"), "Café", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"wrongly declared UTF-16", "text/xml", feed("utf-16", "Café"), "Café", unicode.UTF8},
		{"JSON with a mark", "application/json", `{"a":"Café"}`, "a: Café", unicode.UTF8BOM},
		{"late UTF-8", "application/json", `{"a":"` + strings.Repeat("x", 2000) + `é"}`, "xé", unicode.UTF8},
		{"meta", "text/html", `<meta charset="shift_jis"><p>東京`, "東京", japanese.ShiftJIS},
	} {
		body, err := test.encoding.NewEncoder().String(test.body)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := read(t, "", test.contentType, body); err != nil || !strings.HasSuffix(got, test.want) {
			t.Errorf("%s: got %q, %v", test.name, got, err)
		}
	}
}

func TestUnreadableResponses(t *testing.T) {
	for _, test := range []struct{ settings, contentType, body, says string }{
		{"", "image/png", "\x89PNG\r\n\x1a\n\x00", "not text"},
		{"", "application/json", `{"a":`, "malformed JSON"},
		{"", "text/xml", `<rss><channel><item><title>a`, "malformed or incomplete feed"},
		{"", "text/html", strings.Repeat("<div>", 100_000), "nested too deeply"},
		{"", "application/json", "[" + strings.Repeat("1,", 10_000) + "1]", "more than 10000"},
		{"", "application/json", `{"a":[` + strings.Repeat("1,", 500_001) + "1]}", "values or tags"},
		{"", "text/html", strings.Repeat("<p>a", 500_001), "values or tags"},
		{"", "text/xml", rss("", strings.Repeat("<item/>", 500_001)), "values or tags"},
		{"", "text/plain", strings.Repeat("x", 9<<20), "fewer items"},
		{`items = "hits"`, "application/json", `{"results":[]}`, "set items"},
		{`fields = ["titel"]`, "application/json", `[{"title":"a"}]`, "correct fields"},
		{`fields = ["title"]`, "text/html", `<p>Sign in`, "neither JSON nor a feed"},
	} {
		_, err := read(t, test.settings, test.contentType, test.body)
		if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.Rejected || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %s: %v, want a rejection that says %q", outcome, err, test.says)
		}
	}
}

func TestLongResultIsCut(t *testing.T) {
	got, err := read(t, "", "text/plain", strings.Repeat("東", 200_000))
	if err != nil || len(got) > 257<<10 || !utf8.ValidString(got) || !strings.HasSuffix(got, "(cut)") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func FuzzResponses(f *testing.F) {
	for _, seed := range documents {
		f.Add(seed.body)
	}
	s := newSite(f, nil)
	a := s.open(f, "")
	f.Fuzz(func(t *testing.T, body string) {
		s.set(serving("text/plain", body))
		result, err := a.Perform(t.Context(), adapters.Call{Operation: "read"})
		if outcome, _ := adapters.OutcomeOf(err); err != nil && outcome != adapters.Rejected {
			t.Fatalf("%s: %v", outcome, err)
		}
		if err == nil && (result.Text == "" || !utf8.ValidString(result.Text) || len(result.Text) > 257<<10) {
			t.Fatalf("got %q", result.Text)
		}
	})
}
