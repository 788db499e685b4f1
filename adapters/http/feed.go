package http

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mmcdole/gofeed"
)

// feedFields are the fields of an entry, in the order in which they are shown.
var feedFields = []string{"title", "date", "author", "categories", "enclosure", "text"}

// maxSummary is the most bytes of an entry's text, unless fields asks for it. Many feeds
// hold whole articles, and the first would fill a prompt.
const maxSummary = 500

func (v view) readFeed(text, source string) (document, error) {
	if strings.Count(text, "<") > maxParts {
		return document{}, errTooManyParts
	}
	feed, err := gofeed.NewParser().ParseString(text)
	if err != nil {
		// The parser's own message quotes the feed.
		return document{}, errors.New("the response is a malformed or incomplete feed")
	}
	if len(feed.Items) > maxItems {
		return document{}, errTooManyItems
	}
	shown := v.fields
	if len(shown) == 0 {
		shown = feedFields
	}
	if !slices.ContainsFunc(shown, func(field string) bool { return slices.Contains(feedFields, field) }) {
		return document{}, fmt.Errorf("the response is a feed; choose fields from %q", feedFields)
	}
	doc := document{list: true}
	for _, entry := range feed.Items {
		if entry != nil {
			doc.items = append(doc.items, v.readEntry(entry, shown, source))
		}
	}
	return doc, nil
}

func (v view) readEntry(entry *gofeed.Item, shown []string, source string) item {
	fields := map[string]string{
		"title":      strings.Join(strings.Fields(plain(entry.Title)), " "),
		"date":       cmp.Or(entry.Published, entry.Updated),
		"categories": strings.Join(entry.Categories, ", "),
		"text":       plain(cmp.Or(entry.Description, entry.Content)),
	}
	if len(v.fields) == 0 {
		fields["text"] = shorten(fields["text"], maxSummary)
	}
	read := item{id: entry.GUID, text: line("source", resolve(source, entry.Link))}
	if read.id == "" && entry.Link+entry.Title != "" {
		read.id = entry.Link + "\n" + entry.Title
	}
	if date := cmp.Or(entry.PublishedParsed, entry.UpdatedParsed); date != nil {
		read.rank, fields["date"] = date.Unix(), date.UTC().Format(time.RFC3339)
	}
	if len(entry.Authors) > 0 && entry.Authors[0] != nil {
		fields["author"] = cmp.Or(entry.Authors[0].Name, entry.Authors[0].Email)
	}
	if len(entry.Enclosures) > 0 {
		fields["enclosure"] = entry.Enclosures[0].URL
	}
	for _, name := range shown {
		read.text += line(name, fields[name])
	}
	return read
}

// resolve makes a link absolute, for showing. Nothing is ever fetched from it.
func resolve(source, link string) string {
	if base, err := url.Parse(source); err == nil {
		if absolute, err := base.Parse(link); err == nil {
			return absolute.String()
		}
	}
	return link
}

var markup = regexp.MustCompile(`(?i)</[a-z][a-z0-9]*>|<(p|br|hr|img|li)[\s/>]`)

// plain returns a feed's field as text. Feeds do not say reliably which fields are
// HTML, and a title such as "Box<T> is slow" must keep its words.
func plain(field string) string {
	if markup.MatchString(field) {
		if _, paragraphs, err := readHTML(field); err == nil {
			return strings.Join(paragraphs, "\n")
		}
	}
	return html.UnescapeString(field)
}
