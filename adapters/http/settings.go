package http

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

type settings struct {
	Auth       string                       `toml:"auth"`
	Headers    map[string]string            `toml:"headers"`
	Operations map[string]operationSettings `toml:"operations"`
	Poll       *pollSettings                `toml:"poll"`
}

// place is a key in the fleet file, against which faults are collected.
type place struct {
	key    []string
	faults *[]error
}

func (p place) at(keys ...string) place { return place{slices.Concat(p.key, keys), p.faults} }

func (p place) fault(format string, args ...any) {
	*p.faults = append(*p.faults, &adapters.SettingError{Key: p.key, Problem: fmt.Sprintf(format, args...)})
}

// New makes the adapter from its table in the fleet file, which docs/http.md
// describes. It reports every bad setting at once.
func New(given adapters.Settings) (adapters.Adapter, error) {
	var table settings
	if err := given.Decode(&table); err != nil {
		return nil, err
	}
	agent := place{faults: new([]error)}
	here := agent.at("adapter")
	a := &adapter{service: newService(agent, given, table), operations: map[string]*operation{}}
	if table.Poll != nil {
		a.poller = newPoller(here.at("poll"), *table.Poll, a.service)
	}
	for _, name := range slices.Sorted(maps.Keys(table.Operations)) {
		a.operations[name] = newOperation(here.at("operations", name), name, table.Operations[name], a.service)
	}
	if err := errors.Join(*agent.faults...); err != nil {
		return nil, err
	}
	if len(a.operations) == 0 {
		poll := cmp.Or(table.Poll, &pollSettings{})
		a.operations["read"] = newOperation(here, "read", operationSettings{
			About: "Read the latest news, entries or text of " + given.Pin,
			Call:  cmp.Or(poll.Call, http.MethodGet), Items: poll.Items, Fields: poll.Fields,
		}, a.service)
	}
	return a, nil
}

func newService(agent place, given adapters.Settings, table settings) *service {
	s := &service{
		pin:    &url.URL{},
		header: newHeader(agent.at("adapter", "headers"), table.Headers),
		pace:   rate.NewLimiter(cmp.Or(rate.Limit(given.SendsPerSecond), rate.Inf), 1),
	}
	if pin, err := url.Parse(given.Pin); err == nil && (pin.Scheme == "http" || pin.Scheme == "https") {
		s.pin = pin
	} else {
		agent.at("pin").fault("this agent needs a pin that starts with https:// or http://")
	}
	var err error
	switch {
	case given.HasSecret:
		s.auth, s.authKey, err = parseAuth(cmp.Or(table.Auth, "Authorization: Bearer {secret}"))
	case table.Auth != "":
		err = errors.New(`auth is set, but the agent has no secret; add secret = "NAME_OF_VARIABLE" to the agent`)
	}
	if err != nil {
		agent.at("adapter", "auth").fault("%v", err)
	}
	return s
}

var (
	queryAuth = regexp.MustCompile(`^\?([\w.-]+)=\{secret\}$`)
	basicAuth = regexp.MustCompile(`^(?i:basic) +([^:]*):\{secret\}$`)
)

// parseAuth never quotes the setting, in which someone may have pasted a token.
func parseAuth(setting string) (auth pinned.Auth, queryKey string, err error) {
	if match := queryAuth.FindStringSubmatch(setting); match != nil {
		return pinned.QueryAuth(match[1]), match[1], nil
	}
	if match := basicAuth.FindStringSubmatch(setting); match != nil {
		return pinned.BasicAuth(match[1]), "", nil
	}
	if auth, err = pinned.HeaderAuth(setting); err != nil {
		return auth, "", errors.New(`auth must say where the secret goes: write "Authorization: Bearer {secret}" ` +
			`(or another header), "?api_key={secret}" or "basic USER:{secret}"`)
	}
	return auth, "", nil
}

func newHeader(here place, given map[string]string) http.Header {
	header := http.Header{
		"User-Agent": {"Bulkhead"},
		"Accept":     {"application/json, application/feed+json, application/atom+xml, application/rss+xml, */*;q=0.8"},
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := given[name]
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			here.at(name).fault("%q is not a valid header; use letters, digits and hyphens in the name, and one line as the value", name)
		case canonical == "Authorization" || canonical == "Cookie" || strings.Contains(value, "{secret}"):
			here.at(name).fault(`credentials do not go in headers; give the agent a secret and write auth = "%s: {secret}"`, canonical)
		case slices.Contains(ownHeaders, canonical):
			here.at(name).fault("the agent sets %s itself; remove it", canonical)
		default:
			header.Set(name, value)
		}
	}
	return header
}

var ownHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Host", "If-Modified-Since", "If-None-Match", "Transfer-Encoding", "Upgrade",
}
