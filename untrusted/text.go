// Package untrusted keeps outside text apart from instructions.
//
// A [Text] is anything a person, a service, a file or a model wrote. A [Prompt]
// is what a model may be shown, and can be built only from constants, wrapped
// Text and the operator's own words. [Forbidden] finds text that must not be
// loaded from storage at all.
//
// Wrapping tells a model which text is data. It does not make the model obey.
package untrusted

import "encoding/json"

// ItemLimit is the most characters of one recalled item that are shown.
const ItemLimit = 1000

// Text is a string from outside. Printing or marshalling it gives the wrapped
// form, cut at [ItemLimit]; only [Text.Raw] gives the characters themselves.
type Text struct{ raw string }

// New marks s as untrusted.
func New(s string) Text { return Text{raw: s} }

// Raw returns the text as it came, for storing, searching or sending it as data.
func (t Text) Raw() string { return t.raw }

// String returns the wrapped form.
func (t Text) String() string { return Wrap(t, ItemLimit).String() }

// GoString returns the wrapped form, so that %#v is no way around it.
func (t Text) GoString() string { return t.String() }

// MarshalJSON encodes the wrapped form.
func (t Text) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }
