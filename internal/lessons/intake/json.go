package intake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/untrusted"
)

// record has the keys of this program's lists and of knowledge.jsonl, and those of the
// files that contemplative-agent keeps. Other keys are passed over.
type record struct {
	Version   json.RawMessage `json:"v"`
	ID        lessons.Name    `json:"id"`
	Text      *string         `json:"text"`
	At        lessons.Time    `json:"at"`
	Audience  string          `json:"audience"`
	Senders   []string        `json:"senders"`
	State     lessons.State   `json:"state"`
	Retracted bool            `json:"retracted"`

	Pattern    *string         `json:"pattern"`
	Distilled  lessons.Time    `json:"distilled"`
	ValidFrom  lessons.Time    `json:"valid_from"`
	ValidUntil json.RawMessage `json:"valid_until"`
}

// parseJSON reads any series of records and arrays of records, which covers JSON Lines.
func parseJSON(name string, text []byte) ([]lessons.Note, error) {
	if isStore(text) {
		return parseStore(name, text)
	}
	r := reader{decoder: json.NewDecoder(bytes.NewReader(text)), lines: lineCounter{text: text}}
	for r.next() != 0 {
		if err := r.value(); err != nil {
			return nil, fmt.Errorf("%s line %d: %w", name, r.line, explain(err))
		}
	}
	return r.notes, nil
}

// isStore reports whether text is an agent's own knowledge.jsonl, whose later lines can
// change what the earlier ones mean.
func isStore(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`{"v":1,`)) || bytes.Contains(text, []byte("\n"+`{"v":1,`))
}

func parseStore(name string, text []byte) ([]lessons.Note, error) {
	notes, err := lessons.NotesOf(text)
	if fault, ok := errors.AsType[lessons.Fault](err); ok {
		fault.File = name
		return nil, fault
	}
	return notes, err
}

type reader struct {
	decoder *json.Decoder
	lines   lineCounter
	line    int // on which the value in hand starts
	notes   []lessons.Note
}

// next returns the first byte of the next value, or 0 at the end.
func (r *reader) next() byte {
	rest := bytes.TrimLeft(r.lines.text[r.decoder.InputOffset():], " \t\n,")
	if len(rest) == 0 {
		return 0
	}
	r.line = r.lines.at(len(r.lines.text) - len(rest))
	return rest[0]
}

func (r *reader) value() error {
	if r.next() != '[' {
		return r.record()
	}
	if _, err := r.decoder.Token(); err != nil {
		return err
	}
	for r.decoder.More() {
		if err := r.record(); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

func (r *reader) record() error {
	var in record
	var into any = &in
	if r.next() == '"' {
		into = &in.Text
	}
	if err := r.decoder.Decode(into); err != nil {
		return err
	}
	var version int
	if json.Unmarshal(in.Version, &version) == nil && version > 1 {
		return errors.New("a newer release wrote this record; import it with that release")
	}
	note := lessons.Note{Line: r.line, ID: in.ID, Audience: in.Audience, Senders: in.Senders,
		At: cmp.Or(in.At, in.Distilled, in.ValidFrom).Time}
	note.Retired = in.Retracted || in.State == lessons.Retired || in.State == lessons.Retracted ||
		!slices.Contains([]string{"", "null", `""`}, string(in.ValidUntil))
	text := cmp.Or(in.Text, in.Pattern)
	if text == nil {
		return errors.New(`the record has no text; write it as {"text": "..."}`)
	}
	note.Text, note.Wrapped = unwrap(*text)
	r.notes = append(r.notes, note)
	return nil
}

// unwrap takes off the wrapper that list and search put on.
func unwrap(text string) (inner string, wrapped bool) {
	before, after, _ := strings.Cut(untrusted.New("\x00").String(), "\x00")
	text = strings.TrimSpace(text)
	inner, opened := strings.CutPrefix(text, before)
	inner, closed := strings.CutSuffix(inner, strings.TrimRight(after, "\n"))
	if opened && closed {
		return strings.TrimSpace(inner), true
	}
	return text, false
}

func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New(`a record must be a string or an object, such as {"text": "..."}`)
		}
		return fmt.Errorf("%q cannot be a JSON %s; correct or remove it", wrong.Field, wrong.Value)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends in the middle of its JSON; complete it")
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the record is not valid JSON (%w); correct it", err)
	}
	return err
}
