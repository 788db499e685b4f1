package http

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

// defaultLimit is how many items a result shows unless the operation says.
const defaultLimit = 100

type operationSettings struct {
	About       string         `toml:"about"`
	Call        string         `toml:"call"`
	Params      map[string]any `toml:"params"`
	Fixed       map[string]any `toml:"fixed"`
	Body        string         `toml:"body"`
	Idempotency string         `toml:"idempotency"`
	Items       string         `toml:"items"`
	Fields      []string       `toml:"fields"`
	Limit       *int           `toml:"limit"`
}

// operation turns a call into the one request that the operator allowed.
type operation struct {
	adapters.Operation
	target      target
	payload     payload
	json        bool   // the payload is a JSON body, not a form or a query
	contentType string // of a body
	idempotency string // the header that takes the call's key
	view        view
	limit       int
}

var operationName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func newOperation(here place, name string, given operationSettings, s *service) *operation {
	op := &operation{idempotency: given.Idempotency, view: newView(here, given.Items, given.Fields), limit: defaultLimit}
	op.Name, op.About, op.Repeatable = name, cmp.Or(given.About, given.Call), given.Idempotency != ""
	if !operationName.MatchString(name) || len(name) > maxName {
		here.fault("%q cannot name an operation; use at most %d lower-case letters, digits and underscores, a letter first", name, maxName)
	}
	if given.Limit != nil {
		if op.limit = *given.Limit; op.limit < 1 {
			here.at("limit").fault("limit must be at least 1; remove it to show %d items", defaultLimit)
		}
	}
	for _, param := range slices.Sorted(maps.Keys(given.Params)) {
		op.Params = append(op.Params, newParam(here.at("params", param), param, given.Params[param]))
	}
	var err error
	if op.target, err = parseTarget(given.Call); err != nil {
		here.at("call").fault("%v", err)
		return op
	}
	op.Changes = op.target.method != http.MethodGet
	op.payload.fixed = given.Fixed
	op.chooseBody(here, given.Body, s)
	op.placeParams(here)
	op.checkKeys(here, s.authKey)
	return op
}

func (op *operation) chooseBody(here place, body string, s *service) {
	switch {
	case body != "" && !op.Changes:
		here.at("body").fault("a GET has no body, and its parameters go in the query; remove body")
	case body == "form":
		op.contentType = "application/x-www-form-urlencoded"
	case body == "" || body == "json":
		op.json, op.contentType = op.Changes, cmp.Or(s.header.Get("Content-Type"), "application/json")
	default:
		here.at("body").fault(`body must be "json" or "form"`)
	}
	switch {
	case op.idempotency == "":
	case !op.Changes:
		here.at("idempotency").fault("a GET can always be repeated; remove idempotency")
	case !httpguts.ValidHeaderFieldName(op.idempotency) || slices.Contains(ownHeaders, http.CanonicalHeaderKey(op.idempotency)):
		here.at("idempotency").fault(`idempotency must name the header that takes the key, such as "Idempotency-Key"`)
	}
}

// placeParams gives each parameter a slot in the call or a place in the payload.
func (op *operation) placeParams(here place) {
	open, required := op.target.slots()
	for _, param := range op.Params {
		if at := slices.Index(open, param.Name); at >= 0 {
			open = slices.Delete(open, at, at+1)
		} else {
			op.payload.params = append(op.payload.params, param)
		}
		if param.Optional && slices.Contains(required, param.Name) {
			here.at("params", param.Name).fault("call cannot do without {%s}; remove optional, or write a second operation", param.Name)
		}
		for _, value := range param.OneOf {
			if slices.Contains(slots(op.target.path), param.Name) && !staysInSegment(value) {
				here.at("params", param.Name).fault("%q is not one part of a path; write an operation for each such path", value)
			}
		}
	}
	for _, name := range open {
		here.at("call").fault(`call uses {%s}, which is not in params; add params.%s = "text", or another type`, name, name)
	}
}

// checkKeys makes sure that no parameter can replace what the operator fixed.
func (op *operation) checkKeys(here place, authKey string) {
	const twice = "%s is set twice, among call, params, fixed and auth; remove or rename one"
	if op.target.query.Has(authKey) && authKey != "" {
		here.at("call").fault(twice, authKey)
	}
	// Many servers merge the query with the body, so the two may share no key.
	taken := func(key string) bool { return op.target.query.Has(key) || key == authKey }
	for _, key := range slices.Sorted(maps.Keys(op.payload.fixed)) {
		if taken(key) {
			here.at("fixed", key).fault(twice, key)
		}
	}
	for _, param := range op.payload.params {
		if taken(param.Name) || op.payload.overlaps(param.Name, op.json) {
			here.at("params", param.Name).fault(twice, param.Name)
		}
	}
	if _, err := op.payload.encode(nil, op.json); err != nil {
		here.at("fixed").fault("%v", err)
	}
}

func (op *operation) request(call adapters.Call) (pinned.Request, error) {
	for _, param := range op.Params {
		if _, given := call.Args[param.Name]; !given && !param.Optional {
			return pinned.Request{}, fmt.Errorf("%s needs the argument %s", op.Name, param.Name)
		}
	}
	path, query, err := op.target.fill(call.Args)
	if err != nil {
		return pinned.Request{}, err
	}
	request := pinned.Request{Method: op.target.method, Path: path, Query: query, Header: http.Header{}}
	if op.idempotency != "" {
		request.Header.Set(op.idempotency, call.Key)
	}
	switch {
	case len(op.payload.params)+len(op.payload.fixed) == 0:
	case op.Changes:
		request.Header.Set("Content-Type", op.contentType)
		request.Body, err = op.payload.encode(call.Args, op.json)
	default:
		err = op.payload.addTo(query, call.Args)
	}
	return request, err
}
