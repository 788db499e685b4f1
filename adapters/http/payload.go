package http

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

// payload is the values of a request that have no slot in its call.
type payload struct {
	params []adapters.Param
	fixed  map[string]any // as decoded from TOML
}

// encode returns a JSON or form body.
func (p payload) encode(args map[string]string, asJSON bool) ([]byte, error) {
	if !asJSON {
		form := url.Values{}
		err := p.addTo(form, args)
		return []byte(form.Encode()), err
	}
	object := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(p.fixed)) {
		object = with(object, strings.Split(key, "."), p.fixed[key])
	}
	for _, param := range p.params {
		arg, given := args[param.Name]
		if !given {
			continue
		}
		var value any = arg
		switch param.Type {
		case adapters.Integer, adapters.Number:
			value = json.Number(arg)
		case adapters.Boolean:
			value = arg == "true"
		}
		object = with(object, strings.Split(param.Name, "."), value)
	}
	body, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("a value has no form in JSON; use a finite number (%w)", err)
	}
	return body, nil
}

// with returns a copy of object that has value at path.
func with(object map[string]any, path []string, value any) map[string]any {
	copied := map[string]any{}
	maps.Copy(copied, object)
	if len(path) > 1 {
		inner, _ := copied[path[0]].(map[string]any)
		value = with(inner, path[1:], value)
	}
	copied[path[0]] = value
	return copied
}

// addTo adds the payload to a query or a form. A fixed list repeats its key.
func (p payload) addTo(values url.Values, args map[string]string) error {
	for key, value := range p.fixed {
		list, isList := value.([]any)
		if !isList {
			list = []any{value}
		}
		for _, element := range list {
			switch element.(type) {
			case map[string]any, []any:
				return fmt.Errorf("%s is nested, which a query or a form cannot be; quote the whole key, as in \"filter[state]\"", key)
			}
			values.Add(key, fmt.Sprint(element))
		}
	}
	for _, param := range p.params {
		if arg, given := args[param.Name]; given {
			values.Set(param.Name, arg)
		}
	}
	return nil
}

// overlaps reports whether the named parameter would replace, or lie inside,
// another value. Case is ignored, as some JSON decoders ignore it.
func (p payload) overlaps(name string, nested bool) bool {
	others := leaves("", p.fixed)
	for _, param := range p.params {
		if param.Name != name {
			others = append(others, param.Name)
		}
	}
	mine := strings.ToLower(name) + "."
	return slices.ContainsFunc(others, func(other string) bool {
		theirs := strings.ToLower(other) + "."
		return mine == theirs || nested && (strings.HasPrefix(mine, theirs) || strings.HasPrefix(theirs, mine))
	})
}

// leaves returns the dotted path of each value in a table.
func leaves(prefix string, table map[string]any) []string {
	var paths []string
	for key, value := range table {
		if inner, ok := value.(map[string]any); ok {
			paths = append(paths, leaves(prefix+key+".", inner)...)
		} else {
			paths = append(paths, prefix+key)
		}
	}
	return paths
}
