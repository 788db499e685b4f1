package workspace

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

const (
	maxQuery   = 4096 // characters
	maxResults = 6
	maxExcerpt = 700 // bytes, unless the matching line alone is longer
)

// search returns the best passages, each under a line "path:line (heading)".
func (x *index) search(query string) string {
	var found []string
	for range maxResults {
		var stale []string
		if found, stale = x.excerpts(query); len(stale) == 0 {
			break
		}
		for _, name := range stale {
			x.refresh(name)
		}
	}
	if len(found) == 0 {
		found = append(found, "Nothing found.")
	}
	if missed := x.missed(); len(missed) > 0 {
		found = append(found, fmt.Sprintf("Not searched, because the agent's user cannot read it or it is over a limit: %s (%d in all).",
			shown(slices.Min(missed)), len(missed)))
	}
	return strings.Join(found, "\n\n")
}

// excerpts reads the files of the best hits. It names those that are no longer as
// they were indexed, so nothing is quoted that a file does not now say.
func (x *index) excerpts(query string) (found, stale []string) {
	weights := map[string]float32{}
	matches := make([]lexical.Hit, 0, x.terms.Len())
	for _, term := range lexical.Distinct(lexical.Terms(query)) {
		matches = x.terms.Matches(matches[:0], term, lexical.BM25{})
		weights[term] = x.terms.Rarity(len(matches))
	}
	loaded := map[*entry][]passage{}
	garbled := map[*entry]bool{}
	for _, hit := range x.terms.Search(query, maxResults, nil) {
		e := x.owners[hit.Doc]
		if _, done := loaded[e]; !done {
			loaded[e] = nil
			if n, err := x.folder.load(e.Name); err == nil && version(n.raw) == e.Content.Version {
				loaded[e], garbled[e] = passagesOf(e.Name, n.text), n.garbled()
			} else {
				stale = append(stale, e.Name)
			}
		}
		if i := hit.Doc - e.First; i < len(loaded[e]) {
			text := loaded[e][i].excerpt(e.Name, weights)
			if garbled[e] {
				text += "\n(This file is " + garbledNotice + ".)"
			}
			found = append(found, text)
		}
	}
	return found, stale
}

func (x *index) missed() []string {
	names := slices.Collect(maps.Keys(x.closed))
	for name, e := range x.files {
		if e.Missed {
			names = append(names, name)
		}
	}
	return names
}

// excerpt cites the passage's best line and quotes it with its neighbours.
func (p passage) excerpt(name string, weights map[string]float32) string {
	lines := strings.Split(p.text, "\n")
	hasText := func(line string) bool { return !isBlank(line) }
	body := min(p.skip, len(lines))
	if !slices.ContainsFunc(lines[body:], hasText) {
		body = 0
	}
	centre, matched := bestLine(lines[body:], weights, lexical.Terms(p.title()))
	cited := body + centre
	if !matched && p.skip > 0 {
		cited = 0
	}
	title := p.title()
	if title == "" {
		title = shown(path.Base(name))
	}
	quoted := []string{fmt.Sprintf("%s:%d (%s)", shown(name), p.line+cited, title)}
	for _, line := range around(lines[body:], centre) {
		if hasText(line) {
			quoted = append(quoted, strings.TrimRight(line, " \t"))
		}
	}
	return strings.Join(quoted, "\n")
}

// bestLine returns the line with the rarest terms of the query, or else the first
// that is not blank. A term that the heading has too says little about the line.
func bestLine(lines []string, weights map[string]float32, inHeading []string) (best int, matched bool) {
	best = slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) })
	var most float32
	for i, line := range lines {
		var score float32
		for _, term := range lexical.Distinct(lexical.Terms(line)) {
			if slices.Contains(inHeading, term) {
				score += weights[term] / 4
			} else {
				score += weights[term]
			}
		}
		if score > most {
			best, most = i, score
		}
	}
	return best, most > 0
}

// around returns the lines near centre that fit in an excerpt: first its own
// paragraph, then what follows, then what comes before.
func around(lines []string, centre int) []string {
	from, to, room := centre, centre+1, maxExcerpt-len(lines[centre])
	take := func(i int, anyLine bool) bool {
		if i < 0 || i >= len(lines) || len(lines[i]) >= room || !anyLine && isBlank(lines[i]) {
			return false
		}
		from, to, room = min(from, i), max(to, i+1), room-len(lines[i])-1
		return true
	}
	for grew := true; grew; {
		after, before := take(to, false), take(from-1, false)
		grew = after || before
	}
	for grew := true; grew; {
		grew = take(to, true) || take(from-1, true)
	}
	return lines[from:to]
}
