package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/untrusted"
)

// maxText is the most characters in a text argument whose parameter sets no limit.
const maxText = 65536

// validate checks a call's arguments against the tool's parameters. Its errors go
// back to the model, and repeat nothing that the model wrote.
func (t tool) validate(written string, mask func(string) string) (map[string]string, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(written), "{}")), &given); err != nil {
		return nil, errors.New("the arguments must be one JSON object")
	}
	args := map[string]string{}
	names := make([]string, len(t.Params))
	for at, param := range t.Params {
		names[at] = param.Name
		raw, present := given[param.Name]
		delete(given, param.Name)
		if !present || string(raw) == "null" {
			if param.Optional {
				continue
			}
			return nil, fmt.Errorf("the argument %s is missing", param.Name)
		}
		value, err := t.valueOf(param, raw, mask)
		if err != nil {
			return nil, fmt.Errorf("the argument %s must be %w", param.Name, err)
		}
		args[param.Name] = value
	}
	if len(given) > 0 {
		return nil, fmt.Errorf("an argument is unknown; %s takes: %s", t.Name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return args, nil
}

func (t tool) valueOf(param adapters.Param, raw json.RawMessage, mask func(string) string) (string, error) {
	switch param.Type {
	case adapters.Integer:
		var value int64
		if json.Unmarshal(raw, &value) != nil {
			return "", errors.New("a whole number, without quotes")
		}
		return strconv.FormatInt(value, 10), nil
	case adapters.Number:
		var value float64
		if json.Unmarshal(raw, &value) != nil {
			return "", errors.New("a number, without quotes")
		}
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case adapters.Boolean:
		var value bool
		if json.Unmarshal(raw, &value) != nil {
			return "", errors.New("true or false, without quotes")
		}
		return strconv.FormatBool(value), nil
	default:
		var value string
		if json.Unmarshal(raw, &value) != nil {
			return "", errors.New("a string")
		}
		// Escapes may have hidden a secret from the masking of the whole call.
		value = mask(value)
		return value, t.checkText(param, value)
	}
}

func (t tool) checkText(param adapters.Param, value string) error {
	limit, pattern := cmp.Or(param.MaxLength, maxText), t.patterns[param.Name]
	switch {
	case len(param.OneOf) > 0 && !slices.Contains(param.OneOf, value):
		return fmt.Errorf("one of: %s", strings.Join(param.OneOf, ", "))
	case utf8.RuneCountInString(value) > limit:
		return fmt.Errorf("at most %d characters", limit)
	case pattern != nil && !pattern.MatchString(value):
		return fmt.Errorf("a match for %s", param.Pattern)
	}
	return nil
}

// echo writes validated arguments as the JSON that goes back to the model with their
// result. A protocol has no place for a wrapper there, so text is cut and defused.
func (t tool) echo(args map[string]string) []byte {
	const limit = 400
	values := map[string]json.RawMessage{}
	for _, param := range t.Params {
		value, given := args[param.Name]
		switch {
		case !given:
		case param.Type != adapters.Text && json.Valid([]byte(value)):
			values[param.Name] = json.RawMessage(value)
		default:
			values[param.Name], _ = json.Marshal(untrusted.Defuse(journal.Shorten(value, limit))) // a string always encodes
		}
	}
	encoded, _ := json.Marshal(values) // as does valid JSON
	return encoded
}
