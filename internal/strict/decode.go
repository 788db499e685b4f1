// Package strict decodes TOML into a struct and reports every key that does not fit.
//
// An unknown key comes with its likely spelling, and a value of the wrong type
// with the type that is wanted. No value is ever quoted, since it may be a secret.
// The keys that do fit are still decoded, so a caller can go on to its own checks.
package strict

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bulkhead/bulkhead/adapters"
)

// Fault is one key that does not fit.
type Fault struct {
	Key     []string // from the document's root; an array's index counts from "0"
	Problem string
	// Meant is the known key that an unknown one is probably a misspelling of.
	Meant string
}

// Faults is the error for a well-formed document that does not fit its struct.
type Faults []Fault

func (faults Faults) Error() string {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = strings.Join(fault.Key, ".") + ": " + fault.Problem
	}
	return strings.Join(lines, "\n")
}

// Decode fills into, a pointer to a struct with `toml` tags. The error is a
// *[toml.DecodeError] for bad syntax, and otherwise [Faults].
func Decode(tomlText []byte, into any) error {
	document := map[string]any{}
	if err := toml.Unmarshal(tomlText, &document); err != nil {
		return err
	}
	var faults Faults
	faults.fit(nil, document, reflect.TypeOf(into))
	fitting, err := toml.Marshal(document)
	if err != nil {
		return fmt.Errorf("encode the settings: %w", err)
	}
	if err := toml.Unmarshal(fitting, into); err != nil {
		// The position would be in the re-encoded text, so only the message is kept.
		faults = append(faults, Fault{Problem: err.Error()})
	}
	if len(faults) == 0 {
		return nil
	}
	return faults
}

// SettingErrors lists what an adapter's constructor returned, with keys from the
// agent's table. An error that names no key is laid at "adapter".
func SettingErrors(err error) []adapters.SettingError {
	if err == nil {
		return nil
	}
	var found []adapters.SettingError
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		switch inner := inner.(type) { //nolint:errorlint // the loop unwraps, so as to meet every branch of a join
		case *adapters.SettingError:
			return []adapters.SettingError{*inner}
		case Faults:
			for _, fault := range inner {
				found = append(found, adapters.SettingError{Key: append([]string{"adapter"}, fault.Key...), Problem: fault.Problem})
			}
			return found
		case interface{ Unwrap() []error }:
			for _, branch := range inner.Unwrap() {
				found = append(found, SettingErrors(branch)...)
			}
			return found
		}
	}
	return []adapters.SettingError{{Key: []string{"adapter"}, Problem: err.Error()}}
}

// fit reports whether value can be decoded into want, after removing from the
// tables inside it whatever cannot.
func (faults *Faults) fit(key []string, value any, want reflect.Type) bool {
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want.Kind() == reflect.Interface {
		return true
	}
	if target, parses := reflect.New(want).Interface().(encoding.TextUnmarshaler); parses {
		text, isText := value.(string)
		if !isText {
			return faults.add(key, "must be text in quotes")
		}
		if err := target.UnmarshalText([]byte(text)); err != nil {
			return faults.add(key, err.Error())
		}
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		if want.Kind() == reflect.Map || want.Kind() == reflect.Struct {
			faults.fitTable(key, value, want)
			return true
		}
	case []any:
		if want.Kind() == reflect.Slice {
			fits := true
			for i, item := range value {
				fits = faults.fit(child(key, strconv.Itoa(i)), item, want.Elem()) && fits
			}
			return fits
		}
	default:
		if scalarFits(value, reflect.Zero(want)) {
			return true
		}
	}
	return faults.add(key, "must be "+describe(want))
}

func (faults *Faults) fitTable(key []string, table map[string]any, want reflect.Type) {
	fields := fieldsOf(want)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		field, known := fields[name]
		if want.Kind() == reflect.Map {
			field, known = want.Elem(), true
		}
		if !known {
			names := slices.Sorted(maps.Keys(fields))
			*faults = append(*faults, Fault{Key: child(key, name), Problem: "unknown key; " + Suggest(name, names), Meant: Nearest(name, names)})
		}
		if !known || !faults.fit(child(key, name), table[name], field) {
			delete(table, name)
		}
	}
}

func (faults *Faults) add(key []string, problem string) (fits bool) {
	*faults = append(*faults, Fault{Key: key, Problem: problem})
	return false
}

func child(key []string, name string) []string { return append(slices.Clip(key), name) }

func fieldsOf(table reflect.Type) map[string]reflect.Type {
	if table.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range table.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name == "-", !field.IsExported():
		case name == "":
			fields[strings.ToLower(field.Name)] = field.Type
		default:
			fields[name] = field.Type
		}
	}
	return fields
}

func scalarFits(value any, want reflect.Value) bool {
	switch value := value.(type) {
	case string:
		return want.Kind() == reflect.String
	case bool:
		return want.Kind() == reflect.Bool
	case float64:
		return want.CanFloat()
	case int64:
		return want.CanFloat() || want.CanInt() && !want.OverflowInt(value) ||
			want.CanUint() && value >= 0 && !want.OverflowUint(uint64(value))
	default:
		return false
	}
}

func describe(want reflect.Type) string {
	switch zero := reflect.Zero(want); {
	case want.Kind() == reflect.String:
		return "text in quotes"
	case want.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case zero.CanInt():
		return "a whole number, without quotes"
	case zero.CanUint():
		return "a whole number from 0 up, without quotes"
	case zero.CanFloat():
		return "a number, without quotes"
	case want.Kind() == reflect.Slice && want.Elem().Kind() == reflect.Struct:
		return "a list of tables; write its heading in double brackets, [[like.this]]"
	case want.Kind() == reflect.Slice:
		return `a list in square brackets, such as ["a", "b"]`
	default:
		return "a table, with a heading in single brackets, [like.this]"
	}
}
