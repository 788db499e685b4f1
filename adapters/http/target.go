package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// target is a parsed `call`: a method, and a path and query with {name} slots.
type target struct {
	method string
	path   string     // escaped; empty for the pin itself
	query  url.Values // unescaped
}

var (
	methods     = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	slotPattern = regexp.MustCompile(`\{([\w.-]+)\}`)
	notInPath   = regexp.MustCompile(`[^\w/%.~!$&'()*+,;=:@{}-]`)
)

func parseTarget(call string) (target, error) {
	method, rest, _ := strings.Cut(strings.TrimSpace(call), " ")
	path, rawQuery, _ := strings.Cut(strings.TrimSpace(rest), "?")
	switch {
	case !slices.Contains(methods, method):
		return target{}, errors.New(`call must start with GET, POST, PUT, PATCH or DELETE, as in "GET /issues/{number}"`)
	case path != "" && path[0] != '/':
		return target{}, errors.New(`the path in call must start with "/"; it is added to the pin, which gives the host`)
	case strings.Contains(rest, "#"):
		return target{}, errors.New(`call holds a "#"; remove the fragment, or write %23 for the character`)
	case strings.Contains(rest, "{secret}"):
		return target{}, errors.New(`{secret} does not go in call; write auth = "?api_key={secret}"`)
	}
	if err := checkPath(slotPattern.ReplaceAllString(path, "x")); err != nil {
		return target{}, err
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return target{}, fmt.Errorf("the query in call is malformed (%w); write %%25 for a per cent sign and %%3B for a semicolon", err)
	}
	for key := range query {
		if strings.ContainsAny(key, "{}") {
			return target{}, fmt.Errorf("a parameter cannot be a query key; write key=%s", key)
		}
	}
	return target{method, notInPath.ReplaceAllStringFunc(path, escape), query}, nil
}

// checkPath checks a declared path whose slots are filled with a letter.
func checkPath(path string) error {
	if strings.ContainsAny(path, "{}") {
		return errors.New("the path in call has a stray brace; write a parameter as {name}")
	}
	plain, err := url.PathUnescape(path)
	if err != nil {
		return errors.New("the path in call has a stray per cent sign; write it as %25")
	}
	if strings.Contains(path, "//") || slices.ContainsFunc(strings.Split(plain, "/"), isDots) {
		return errors.New(`the path in call must stay below the pin; remove "//", "." and ".."`)
	}
	return nil
}

// slots returns the names of the parameters in a template.
func slots(template string) []string {
	var names []string
	for _, match := range slotPattern.FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

// slots returns the names of all parameters in the target, and of those that
// cannot be left out without changing what the operator wrote.
func (t target) slots() (all, required []string) {
	required = slots(t.path)
	for _, templates := range t.query {
		for _, template := range templates {
			if names := slots(template); len(names) == 1 && template == "{"+names[0]+"}" {
				all = append(all, names...)
			} else {
				required = append(required, names...)
			}
		}
	}
	all = append(all, required...)
	slices.Sort(all)
	return slices.Compact(all), required
}

// fill puts the arguments in their slots. A query pair whose optional argument is
// absent is left out.
func (t target) fill(args map[string]string) (path string, query url.Values, err error) {
	for _, name := range slots(t.path) {
		if !staysInSegment(args[name]) {
			return "", nil, fmt.Errorf(`%s is one part of a path: it cannot be empty, "." or "..", or hold a slash or a control character`, name)
		}
	}
	value := func(slot string) string { return args[slot[1:len(slot)-1]] }
	absent := func(name string) bool { _, given := args[name]; return !given }
	query = url.Values{}
	for key, templates := range t.query {
		for _, template := range templates {
			if !slices.ContainsFunc(slots(template), absent) {
				query.Add(key, slotPattern.ReplaceAllStringFunc(template, value))
			}
		}
	}
	return slotPattern.ReplaceAllStringFunc(t.path, func(slot string) string { return escape(value(slot)) }), query, nil
}

// maxDecodings is how many layers of percent-encoding a path value may have.
const maxDecodings = 4

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// staysInSegment reports whether value is one path segment even to a chain of
// proxies that each decode it again, or to a server that drops ";parameters".
func staysInSegment(value string) bool {
	for range maxDecodings {
		name, _, _ := strings.Cut(value, ";")
		name = strings.TrimSpace(name)
		if name == "" || isDots(name) || strings.ContainsAny(value, `/\`) || strings.ContainsFunc(value, unicode.IsControl) {
			return false
		}
		if !percentEscape.MatchString(value) {
			return true
		}
		value = percentEscape.ReplaceAllStringFunc(value, func(escaped string) string {
			plain, _ := url.PathUnescape(escaped) // the pattern matches only valid escapes
			return plain
		})
	}
	return false
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// escape is stricter than [url.PathEscape], which leaves the colon with which some
// APIs name an action, as in /jobs/7:cancel.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
