package http

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxDepth = 16  // levels of JSON that are shown
	maxKey   = 200 // bytes of a field's dotted name that are shown
)

func (v view) readJSON(root gjson.Result, source string) (document, error) {
	if strings.Count(root.Raw, ",") > maxParts {
		return document{}, errTooManyParts
	}
	if v.items == "" && strings.Contains(root.Get("version").Str, "://jsonfeed.org/version/") {
		doc, err := v.readFeed(root.Raw, source)
		doc.next = root.Get("next_url").Str
		return doc, err
	}
	doc := document{next: first(root, v.next)}
	if v.items != "" {
		found := lookUp(root, v.items)
		if len(found) != 1 {
			return document{}, fmt.Errorf("the response has no %q; set items to the path of its array", v.items)
		}
		root = found[0]
	}
	// Services written in Go give null for an empty list.
	doc.list = root.IsArray() || root.Type == gjson.Null
	values := root.Array()
	if len(values) > maxItems {
		return document{}, errTooManyItems
	}
	if err := v.checkFields(values); err != nil {
		return document{}, err
	}
	for _, value := range values {
		id := first(value, v.idField())
		rank, _ := strconv.ParseInt(id, 10, 64) // other ids say nothing of age
		doc.items = append(doc.items, item{id: id, rank: rank, text: line("source", source) + v.lines(value)})
	}
	return doc, nil
}

func (v view) idField() string { return cmp.Or(v.id, "id") }

// checkFields refuses a view that fits no item, which would otherwise show nothing
// and notice nothing for ever.
func (v view) checkFields(values []gjson.Result) error {
	anyHas := func(path string) bool {
		return slices.ContainsFunc(values, func(value gjson.Result) bool { return len(lookUp(value, path)) > 0 })
	}
	switch {
	case len(values) == 0:
		return nil
	case v.id != "" && !anyHas(v.id):
		return fmt.Errorf("no item has the id field %q; correct id, or set items to the path of the array", v.id)
	case len(v.fields) > 0 && !slices.ContainsFunc(v.fields, anyHas):
		return fmt.Errorf("no item has any of the fields %q; correct fields, or set items to the path of the array", v.fields)
	default:
		return nil
	}
}

// lookUp returns the values at a dotted path, which passes through arrays.
func lookUp(value gjson.Result, path string) []gjson.Result {
	found := []gjson.Result{value}
	for name := range strings.SplitSeq(path, ".") {
		var below []gjson.Result
		for _, parent := range found {
			for _, element := range parent.Array() {
				if child := element.Get(gjson.Escape(name)); child.Exists() {
					below = append(below, child)
				}
			}
		}
		found = below
	}
	return found
}

// first returns the first value at path as text, or nothing.
func first(value gjson.Result, path string) string {
	if found := lookUp(value, path); path != "" && len(found) > 0 {
		return scalar(found[0])
	}
	return ""
}

// scalar keeps a number as the service wrote it.
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.String()
}

// lines returns the chosen fields of one item.
func (v view) lines(value gjson.Result) string {
	var out strings.Builder
	if len(v.fields) == 0 {
		writeValue(&out, "", value, 0)
	}
	for _, field := range v.fields {
		writeValues(&out, field, lookUp(value, field), 0)
	}
	return out.String()
}

func writeValue(out *strings.Builder, key string, value gjson.Result, depth int) {
	switch {
	case out.Len() > maxResult:
	case value.Type != gjson.JSON:
		out.WriteString(line(cmp.Or(key, "value"), scalar(value)))
	case depth >= maxDepth:
		out.WriteString(line(cmp.Or(key, "value"), "(nested too deeply)"))
	case value.IsArray():
		writeValues(out, key, value.Array(), depth+1)
	default:
		value.ForEach(func(name, child gjson.Result) bool {
			writeValue(out, below(key, name.Str), child, depth+1)
			return true
		})
	}
}

// writeValues puts plain values on one line, and numbers any others from 1.
func writeValues(out *strings.Builder, key string, values []gjson.Result, depth int) {
	switch {
	case len(values) == 1:
		writeValue(out, key, values[0], depth)
	case slices.ContainsFunc(values, func(value gjson.Result) bool { return value.Type == gjson.JSON }):
		for at, value := range values {
			writeValue(out, below(key, strconv.Itoa(at+1)), value, depth)
		}
	default:
		var texts []string
		for _, value := range values {
			texts = append(texts, scalar(value))
		}
		out.WriteString(line(cmp.Or(key, "value"), strings.Join(texts, ", ")))
	}
}

func below(key, name string) string {
	if key == "" {
		return shorten(name, maxKey)
	}
	return shorten(key+"."+name, maxKey)
}
