package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/lexical"
)

// maxWords is the most words of a message that arguments are taken from.
const maxWords = 256

var (
	searchWords = lexical.SetOf("q query search find term keyword question text")
	pathWords   = lexical.SetOf("path file filename folder directory dir")
	fillerWords = lexical.SetOf("please show tell give get look know want need like many much happen")
	negations   = []string{"no", "not", "non", "without"}

	numberShape = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	pathShape   = regexp.MustCompile(`^[^:]*(/[^:]*|[^.:]{2}\.[A-Za-z][A-Za-z0-9]{0,7})$`)
	quotation   = regexp.MustCompile("\"([^\"]+)\"|“([^”]+)”|`([^`]+)`")
	// Japanese and Chinese put no space between a word and a number.
	unspacedRun = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}ー]+`)
)

// message is the message in hand, as the keyword engine sees it.
type message struct {
	text  string
	words []string // without the punctuation around them
	terms lexical.Set
}

func newMessage(text string) message {
	m := message{text: text, terms: lexical.Set{}}
	for _, term := range lexical.Distinct(lexical.Terms(text)) {
		if !fillerWords[term] {
			m.terms[term] = true
		}
	}
	for word := range strings.FieldsSeq(unspacedRun.ReplaceAllString(text, " $0 ")) {
		word = strings.TrimRightFunc(word, func(r rune) bool { return r != '/' && unicode.IsPunct(r) || r == '`' })
		word = strings.TrimLeftFunc(word, func(r rune) bool { return r != '-' && unicode.IsPunct(r) || r == '`' })
		if word != "" && len(m.words) < maxWords {
			m.words = append(m.words, word)
		}
	}
	return m
}

// arguments is what a message gives a tool.
type arguments struct {
	values  map[string]json.RawMessage
	exact   []string // the numbers, paths and listed values among them
	guessed []string // the values made of whatever words were left over
	search  bool     // the whole message is a value
	telling bool     // a value could hardly be meant for another tool
}

// fill takes a tool's arguments from m, and reports whether every required one is there.
func (m message) fill(tool adapters.Operation, described lexical.Set) (arguments, bool) {
	args := arguments{values: map[string]json.RawMessage{}}
	m.words = slices.Clone(m.words) // a word is struck out once it is used
	for _, param := range tool.Params {
		var value string
		switch param.Type {
		case adapters.Integer, adapters.Number:
			value = m.number(param, described)
		case adapters.Boolean:
			value = m.flag(param)
		default:
			value = m.phrase(tool, param, described, &args)
		}
		switch {
		case value == "" && !param.Optional:
			return args, false
		case value == "":
		case param.Type == adapters.Text:
			args.values[param.Name], _ = json.Marshal(value) // a string always marshals
		case param.Type == adapters.Boolean:
			args.values[param.Name] = json.RawMessage(value)
		default:
			args.values[param.Name] = json.RawMessage(value)
			args.exact = append(args.exact, value)
		}
	}
	return args, true
}

// number prefers one that follows the parameter's name, then one that follows a word
// of the description. An optional parameter takes only the first kind.
func (m message) number(param adapters.Param, described lexical.Set) string {
	name := lexical.SetOf(spaced(param.Name))
	best, bestRank, value := -1, 0, ""
	for i, word := range m.words {
		canonical, ok := parseNumber(word, param.Type)
		if !ok {
			continue
		}
		rank := 1
		if i > 0 {
			before := lexical.SetOf(m.words[i-1])
			rank += 2*min(before.Shared(name), 1) + min(before.Shared(described), 1)
		}
		if rank > bestRank && (rank > 2 || !param.Optional) {
			best, bestRank, value = i, rank, canonical
		}
	}
	if best >= 0 {
		m.words[best] = ""
	}
	return value
}

func parseNumber(word string, kind adapters.Type) (string, bool) {
	if kind == adapters.Integer {
		n, err := strconv.ParseInt(word, 10, 64)
		return strconv.FormatInt(n, 10), err == nil
	}
	n, err := strconv.ParseFloat(word, 64)
	return strconv.FormatFloat(n, 'f', -1, 64), err == nil && numberShape.MatchString(word)
}

// flag is true if the message has the parameter's name with no negation before it.
func (m message) flag(param adapters.Param) string {
	name := lexical.SetOf(spaced(param.Name))
	for i, word := range m.words {
		if lexical.SetOf(word).Shared(name) > 0 {
			return strconv.FormatBool(i == 0 || !slices.Contains(negations, strings.ToLower(m.words[i-1])))
		}
	}
	if param.Optional {
		return ""
	}
	return "false"
}

// phrase fills a text parameter, and notes in args what kind of value it gave.
func (m message) phrase(tool adapters.Operation, param adapters.Param, described lexical.Set, args *arguments) (value string) {
	name := lexical.SetOf(spaced(param.Name))
	switch {
	case len(param.OneOf) > 0:
		if value = m.choice(param.OneOf); value == "" && len(param.OneOf) == 1 {
			return param.OneOf[0]
		}
		args.telling = args.telling || value != "" && isTopic(tool.Name)
	case param.Pattern != "" && param.Optional:
	case param.Pattern != "":
		value = m.matching(param, described)
		args.guessed = append(args.guessed, value)
		return value
	case isTopic(tool.Name), name.Shared(searchWords) > 0, param.Name == "q":
		args.search = true
		return firstCharacters(m.text, param.MaxLength)
	case name.Shared(pathWords) > 0:
		if i := slices.IndexFunc(m.words, pathShape.MatchString); i >= 0 {
			value = m.words[i]
		}
	case !param.Optional:
		value = firstCharacters(m.remainder(described, name), param.MaxLength)
		args.guessed = append(args.guessed, value)
		return value
	}
	if value != "" {
		args.exact = append(args.exact, value)
	}
	return value
}

// choice returns the longest of the values that the message has.
func (m message) choice(values []string) (best string) {
	sentence := " " + strings.ToLower(strings.Join(m.words, " ")) + " "
	for _, value := range values {
		wanted := lexical.SetOf(spaced(value))
		has := strings.Contains(sentence, " "+strings.ToLower(value)+" ") || len(wanted) > 0 && wanted.Within(m.terms)
		if has && len(value) > len(best) {
			best = value
		}
	}
	return best
}

// matching returns the remainder if it fits the parameter's pattern, or else the last
// word of it that does.
func (m message) matching(param adapters.Param, described lexical.Set) string {
	pattern, err := regexp.Compile("^(?:" + param.Pattern + ")$")
	if err != nil {
		return ""
	}
	remainder := m.remainder(described, lexical.SetOf(spaced(param.Name)))
	for _, value := range slices.Backward(append(strings.Fields(remainder), remainder)) {
		if pattern.MatchString(value) && firstCharacters(value, param.MaxLength) == value {
			return value
		}
	}
	return ""
}

// remainder returns what the message quotes, or else the words that are its own: in
// "the weather in New York", those that the weather tool's description lacks.
func (m message) remainder(described, name lexical.Set) string {
	if quoted := quotation.FindStringSubmatch(m.text); quoted != nil {
		return strings.Join(quoted[1:], "")
	}
	own := slices.DeleteFunc(slices.Clone(m.words), func(word string) bool {
		return lexical.SetOf(word).Within(described, name, fillerWords)
	})
	return strings.Join(own, " ")
}

// firstCharacters cuts s to limit characters. Zero is no limit.
func firstCharacters(s string, limit int) string {
	if runes := []rune(s); limit > 0 && len(runes) > limit {
		return string(runes[:limit])
	}
	return s
}
