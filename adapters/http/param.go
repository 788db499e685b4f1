package http

import (
	"maps"
	"regexp"
	"slices"

	"github.com/bulkhead/bulkhead/adapters"
)

var (
	paramName  = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	paramTypes = []adapters.Type{adapters.Text, adapters.Integer, adapters.Number, adapters.Boolean}
)

// maxName is the longest name of a tool or a parameter that model APIs accept.
const maxName = 64

// newParam reads a parameter in any of its forms: a type, a list or a table.
func newParam(here place, name string, setting any) adapters.Param {
	param := adapters.Param{Name: name, Type: adapters.Text}
	if !paramName.MatchString(name) || len(name) > maxName {
		here.fault("%q cannot name a parameter; use at most %d letters, digits, underscores, hyphens and dots", name, maxName)
	}
	switch form := setting.(type) {
	case string:
		setParamKey(here, &param, "type", form)
	case []any:
		setParamKey(here, &param, "one_of", form)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(form)) {
			setParamKey(here.at(key), &param, key, form[key])
		}
	default:
		here.fault(`a parameter is a type such as "text", a list of allowed values or a table; a constant goes in fixed`)
	}
	if param.Type != adapters.Text && (param.OneOf != nil || param.MaxLength != 0 || param.Pattern != "") {
		here.fault(`one_of, max_length and pattern limit only text; remove them, or write type = "text"`)
	}
	return param
}

func setParamKey(here place, param *adapters.Param, key string, value any) {
	text, isText := value.(string)
	var valid bool
	var want string
	switch key {
	case "type":
		param.Type = adapters.Type(text)
		valid, want = slices.Contains(paramTypes, param.Type), `"integer", "number", "boolean" or "text"`
	case "about":
		param.About, valid, want = text, isText, "text in quotes"
	case "optional":
		param.Optional, valid = value.(bool)
		want = "true or false"
	case "one_of":
		param.OneOf = textList(value)
		valid, want = len(param.OneOf) > 0, `a list of one or more values in quotes, such as ["open", "closed"]`
	case "max_length":
		length, _ := value.(int64)
		param.MaxLength, valid, want = int(length), length > 0, "a whole number above zero"
	case "pattern":
		_, err := regexp.Compile(text)
		param.Pattern, valid, want = text, isText && err == nil, "a regular expression in RE2 syntax"
		if err != nil {
			want += " (" + err.Error() + ")"
		}
	default:
		here.fault("unknown key %q; a parameter has type, about, optional, one_of, max_length and pattern, "+
			"and a dotted name needs quotes", key)
		return
	}
	if !valid {
		here.fault("the %s of parameter %s must be %s", key, param.Name, want)
	}
}

// textList returns nil unless value is a list of strings.
func textList(value any) []string {
	list, _ := value.([]any)
	var texts []string
	for _, element := range list {
		text, ok := element.(string)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}
