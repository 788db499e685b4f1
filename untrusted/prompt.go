package untrusted

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// Prompt is text that a model may be shown. The zero value is empty.
type Prompt struct {
	rendered string
	texts    []Text
}

// constant cannot be named outside this package, so only an untyped constant
// converts to it.
type constant string

// Const makes a Prompt from a string constant.
func Const(s constant) Prompt { return Prompt{rendered: string(s)} }

// Operator makes a Prompt from the operator's own words in the fleet file. It is
// the one way to trust a string that is not a constant.
func Operator(s string) Prompt { return Prompt{rendered: s} }

// Number makes a Prompt from a count.
func Number(n int) Prompt { return Prompt{rendered: strconv.Itoa(n)} }

// Time makes a Prompt from a weekday, date, time of day and UTC offset.
func Time(t time.Time) Prompt {
	return Prompt{rendered: t.Format("Monday 2006-01-02 15:04 -07:00")}
}

// Join concatenates prompts.
func Join(parts ...Prompt) Prompt {
	var rendered strings.Builder
	var texts []Text
	size := 0
	for _, part := range parts {
		size += len(part.rendered)
	}
	rendered.Grow(size)
	for _, part := range parts {
		rendered.WriteString(part.rendered)
		texts = append(texts, part.texts...)
	}
	return Prompt{rendered: rendered.String(), texts: texts}
}

// String returns what the model is sent.
func (p Prompt) String() string { return p.rendered }

// MarshalJSON encodes what the model is sent, as a string.
func (p Prompt) MarshalJSON() ([]byte, error) { return json.Marshal(p.rendered) }

// Texts returns what stands inside each wrapper of p, in order.
func (p Prompt) Texts() []Text { return p.texts }
