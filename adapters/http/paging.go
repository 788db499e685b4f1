package http

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

// page is what is remembered of one response, so that a 304 can stand in for it.
type page struct {
	Query        string   `json:"query"`
	ETag         string   `json:"etag,omitempty"`
	LastModified string   `json:"last_modified,omitempty"`
	Next         string   `json:"next,omitempty"`   // the next page's query
	Single       bool     `json:"single,omitempty"` // the response was one document
	List         bool     `json:"list,omitempty"`   // the last one that was not blank was a list
	Keys         []string `json:"keys"`             // a digest for each item
}

// listing is what one poll found.
type listing struct {
	pages []page
	items map[string]item // by key; none from a page that was unchanged
}

// walk reads the first page and follows the links from it.
func (p *poller) walk(ctx context.Context, before []page) (listing, error) {
	found := listing{items: map[string]item{}}
	query := p.query.Encode()
	asked := func(other page) bool { return other.Query == query }
	for len(found.pages) < p.pages && !slices.ContainsFunc(found.pages, asked) {
		known := page{Query: query}
		if at := slices.IndexFunc(before, asked); at >= 0 {
			known = before[at]
		}
		read, err := p.fetch(ctx, known)
		if err != nil {
			return listing{}, err
		}
		found.pages = append(found.pages, read.pages...)
		maps.Copy(found.items, read.items)
		if query = read.pages[0].Next; query == "" {
			break
		}
	}
	return found, nil
}

// fetch lists one page.
func (p *poller) fetch(ctx context.Context, known page) (listing, error) {
	query, err := url.ParseQuery(known.Query)
	if err != nil {
		return listing{}, adapters.Reject(err)
	}
	header := http.Header{}
	if known.ETag != "" {
		header.Set("If-None-Match", known.ETag)
	}
	if known.LastModified != "" {
		header.Set("If-Modified-Since", known.LastModified)
	}
	response, err := p.service.do(ctx, pinned.Request{Method: http.MethodGet, Path: p.path, Query: query, Header: header})
	if err != nil {
		return listing{}, err
	}
	if response.Status == http.StatusNotModified {
		return listing{pages: []page{known}}, nil
	}
	doc, err := p.view.read(response, p.service.address(p.path))
	if err != nil {
		return listing{}, adapters.Reject(err)
	}
	read := page{
		Query: known.Query, ETag: response.Header.Get("ETag"), LastModified: response.Header.Get("Last-Modified"),
		Single: !doc.list && len(doc.items) > 0 && p.view.id == "",
		List:   doc.list || known.List && len(doc.items) == 0,
	}
	if read.Single && known.List {
		// Sites serve maintenance and sign-in pages with status 200.
		return listing{}, adapters.Reject(errors.New("the response was a list or feed and no longer is; check that the service is up and has not moved"))
	}
	items := map[string]item{}
	for _, entry := range doc.items {
		key := digest(entry.id)
		if entry.id == "" || read.Single {
			key = digest(entry.text)
		}
		read.Keys, items[key] = append(read.Keys, key), entry
	}
	if doc.list && len(doc.items) > 0 {
		read.Next = p.nextQuery(doc.next)
	}
	return listing{[]page{read}, items}, nil
}

// nextQuery returns the query of a link to the polled list, and nothing for any other.
// The request goes to the declared path whatever the link says, so only the last
// segments need agree: a server behind a proxy often names another host or prefix, and
// GitHub calls /repos/acme/shop/issues /repositories/42/issues.
func (p *poller) nextQuery(link string) string {
	here, err := url.Parse(p.service.address(p.path))
	if err != nil {
		return ""
	}
	next, err := here.Parse(link)
	if err != nil || next.RawQuery == "" || path.Base("/"+next.Path) != path.Base("/"+here.Path) {
		return ""
	}
	query := url.Values{}
	maps.Copy(query, p.query)
	maps.Copy(query, next.Query())
	query.Del(p.service.authKey)
	return query.Encode()
}

var (
	linkPattern = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	relNext     = regexp.MustCompile(`(?i);\s*rel\s*=\s*("([^"]*\s)?next(\s[^"]*)?"|next\s*([;,]|$))`)
)

// nextLink returns the target of the Link header's "next" relation.
func nextLink(header http.Header) string {
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		if relNext.MatchString(link[2]) {
			return link[1]
		}
	}
	return ""
}
