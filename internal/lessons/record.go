package lessons

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/untrusted"
)

const logFile = "knowledge.jsonl"

var builtIn untrusted.Forbidden

// MaxFile is the most bytes that knowledge.jsonl may hold.
const MaxFile = 256 << 20

// record is one line of knowledge.jsonl: a lesson if it has text, one more source for
// an earlier lesson if it repeats one, or a retraction.
type record struct {
	Version  int    `json:"v,omitempty"`
	ID       Name   `json:"id,omitempty"`
	Text     string `json:"text,omitempty"`
	At       Time   `json:"at,omitzero"`
	Audience string `json:"audience,omitempty"`
	// Retracted marks a lesson that was out of use before it came here.
	Retracted bool    `json:"retracted,omitempty"`
	Repeats   string  `json:"repeats,omitempty"`
	Source    *Source `json:"source,omitempty"`

	Retracts []string    `json:"retracts,omitempty"`
	Forget   *forgetting `json:"forget,omitempty"`

	line int // from which it was read
}

// Name is a lesson's id as a person or a program may write it: a string or a number.
// One that is not a short run of letters, digits and "._:/#-" reads as none.
type Name string

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Name) UnmarshalJSON(data []byte) error {
	if *n = Name(bytes.Trim(data, `"`)); !n.valid() || string(data) == "null" {
		*n = ""
	}
	return nil
}

func (n Name) valid() bool {
	return n != "" && len(n) <= 64 && !strings.ContainsFunc(string(n), func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && !strings.ContainsRune("._:/#-", r)
	})
}

// Time is a time as a person or a program may write it: ISO 8601, with or without the
// zone, the seconds or the time of day. Anything else, such as "unknown", reads as none.
type Time struct{ time.Time }

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700",
	"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Time) UnmarshalJSON(data []byte) error {
	text := strings.Replace(string(bytes.Trim(data, `"`)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			t.Time = parsed
			break
		}
	}
	return nil
}

// UnmarshalJSON also takes what a person may write: a [Time] in any of its forms, or just
// a string, which reads as the name of a file.
func (s *Source) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.Import)
	}
	type plain Source
	lenient := struct {
		*plain
		At Time `json:"at"`
	}{plain: (*plain)(s)}
	err := json.Unmarshal(data, &lenient)
	s.At = lenient.At.Time
	return err
}

// digest returns a short name that depends only on the parts.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// parseLog validates the whole of knowledge.jsonl.
func (s *Store) parseLog(data []byte) (*ledger, *Fault) {
	text := Decode(data)
	lines := bytes.Split(text, []byte("\n"))
	l := &ledger{unended: len(lines[len(lines)-1]) > 0}
	l.utf16 = len(data) > 0 && data[0] >= 0xfe
	if isFragment(lines[len(lines)-1]) {
		l.fragmentLine = len(lines)
		lines = lines[:len(lines)-1]
	}
	records, fault := s.parseLines(lines)
	if fault != nil {
		return nil, fault
	}
	l.byID = make(map[string]*entry, len(records))
	l.apply(records)
	return l, nil
}

// isFragment reports whether an unended last line is what a crash leaves: the start of
// a JSON object, or NUL bytes, or the one and then the other.
func isFragment(line []byte) bool {
	written := bytes.TrimRight(line, "\x00")
	if len(bytes.TrimSpace(written)) == 0 {
		return len(written) < len(line)
	}
	err := json.NewDecoder(bytes.NewReader(written)).Decode(new(json.RawMessage))
	return errors.Is(err, io.ErrUnexpectedEOF) || err == nil && len(written) < len(line)
}

// parseLines shares the lines among the processors and returns the first fault.
func (s *Store) parseLines(lines [][]byte) ([]record, *Fault) {
	records := make([]record, len(lines))
	share := max(1024, len(lines)/runtime.GOMAXPROCS(0)+1)
	faults := make([]*Fault, len(lines)/share+1)
	var workers sync.WaitGroup
	for part := range faults {
		workers.Go(func() {
			for i := part * share; i < min(len(lines), (part+1)*share); i++ {
				records[i].line = i + 1
				if rule := s.parseLine(lines[i], &records[i]); rule != "" {
					faults[part] = &Fault{Line: i + 1, Rule: rule}
					return
				}
			}
		})
	}
	workers.Wait()
	for _, fault := range faults {
		if fault != nil {
			return nil, fault
		}
	}
	return records, nil
}

// parseLine returns the rule that a line breaks, if any. A blank line leaves r empty.
func (s *Store) parseLine(line []byte, r *record) (rule string) {
	// Joining two files leaves a byte order mark in the middle.
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
		return ""
	}
	if !utf8.Valid(line) {
		return ruleEncoding
	}
	err := json.Unmarshal(line, r)
	switch {
	case r.Version > version:
		return ruleNewer
	case err != nil, strings.TrimSpace(r.Text) == "" && r.Repeats == "" && r.Retracts == nil && r.Forget == nil:
		return ruleDamaged
	}
	if rule = s.check(r); rule == "" && r.Version == 0 {
		rule, _ = s.forbidden.Check(string(line)) // a person's line may have keys of their own
	}
	return rule
}

// check returns the rule broken by any string of r that a reader of lessons is given.
func (s *Store) check(r *record) (rule string) {
	if rule, found := s.forbidden.Check(r.Text); found {
		return rule
	}
	labels := []string{string(r.ID), r.Audience}
	if from := r.Source; from != nil {
		labels = slices.Concat(append(labels, from.Import), from.Senders, from.Traces, from.Merges, from.Corrects, from.Recalled)
	}
	// An operator's phrase such as "telegram" is about text, so labels get the built-in list.
	rule, _ = builtIn.Check(strings.Join(labels, ";"))
	return rule
}
