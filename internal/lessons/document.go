package lessons

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/untrusted"
)

// Document is a piece of learned prose that every turn is shown, whatever its audience.
type Document string

// The documents.
const (
	Identity Document = "identity"
	Rules    Document = "rules"
)

var documents = []Document{Identity, Rules}

// MaxDocument is the most bytes that identity.md or rules.md may hold.
const MaxDocument = 64 << 10

func (d Document) file() string { return string(d) + ".md" }

// ErrRevision means that a revision or a rollback can never be adopted as it stands. The
// runtime reports it, and does not try again.
var ErrRevision = errors.New("the revision cannot be adopted")

// Revision is a proposed new text for a document.
type Revision struct {
	Document Document
	// Base is the [Hash] of the text that the person saw it compared with.
	Base string
	Text untrusted.Text
	// Source gives, in Merges, the lessons that the text was written from.
	Source Source
}

// Hash names a text of a document, for [Revision.Base].
func Hash(text untrusted.Text) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text.Raw()))) }

// Version is one text that a document has had.
type Version struct {
	Number int            `json:"number"` // from 1
	Text   untrusted.Text `json:"text"`
	At     time.Time      `json:"at,omitzero"`
	// Base is the version that it was made from, or 0.
	Base int `json:"base"`
	// Origin is "revision", "edit" for a person's own change to the file, or "rollback".
	Origin    string `json:"origin"`
	Source    Source `json:"source,omitzero"`
	Current   bool   `json:"current"`
	Retracted bool   `json:"retracted"`
}

// Text returns a document, or nothing if it is absent or refused.
func (s *Store) Text(d Document) untrusted.Text {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.documents[d] == nil {
		return untrusted.Text{}
	}
	text, _ := s.documents[d].get(s.dir) // Faults reports the error
	return untrusted.New(text)
}

func (s *Store) parseDocument(data []byte) (string, *Fault) {
	decoded := Decode(data)
	if line := FirstBadLine(decoded); line > 0 {
		return "", &Fault{Line: line, Rule: ruleEncoding}
	}
	text := string(decoded)
	rule, found := s.forbidden.Check(text)
	if !found {
		return strings.TrimSpace(text), nil
	}
	// A phrase may run over several lines, so find the line on which one is complete.
	lines := strings.SplitAfter(text, "\n")
	line := sort.Search(len(lines), func(i int) bool {
		broken, found := s.forbidden.Check(strings.Join(lines[:i+1], ""))
		if found {
			rule = broken
		}
		return found
	})
	return "", &Fault{Line: line + 1, Rule: rule}
}

// CheckRevision returns the error that [Store.Revise] would, and changes nothing. Call
// it before a person is asked to approve.
func (s *Store) CheckRevision(r Revision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _, err := s.prepare(r)
	return err
}

// Revise adopts a revision that a person has approved, and keeps the text that it
// replaces. Line ends become LF and space around the text is dropped; nothing else
// changes. If the document already has that text, it does nothing.
func (s *Store) Revise(r Revision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, text, err := s.prepare(r)
	if err != nil || text == h.text {
		return err
	}
	return s.adopt(h, storedVersion{Text: text, Base: h.current, Origin: "revision", Source: r.Source})
}

func (s *Store) prepare(r Revision) (*history, string, error) {
	l, h, err := s.ledgerAndHistory(r.Document)
	if err != nil {
		return nil, "", err
	}
	text, err := s.admit(r.Text.Raw())
	switch {
	case err != nil || text == h.text:
		return h, text, err
	case r.Base != Hash(untrusted.New(h.text)):
		return nil, "", fmt.Errorf("%w: %s has changed since it was proposed", ErrRevision, r.Document.file())
	case l.hasForgotten(r.Source):
		return nil, "", fmt.Errorf("%w: its source has been forgotten", ErrRevision)
	}
	return h, text, nil
}

// admit returns text as a load would give it, if a load would take it.
func (s *Store) admit(text string) (string, error) {
	if len(text) >= MaxDocument {
		return "", fmt.Errorf("%w: it is over %d KiB", ErrRevision, MaxDocument>>10)
	}
	text, fault := s.parseDocument([]byte(text))
	if fault != nil {
		return "", fmt.Errorf("%w: line %d breaks the rule %s", ErrRevision, fault.Line, fault.Rule)
	}
	return text, nil
}

// Versions returns every text that a document has had, oldest first. They are for a
// person to read: only the current one has been checked against today's list.
func (s *Store) Versions(d Document) ([]Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, h, err := s.ledgerAndHistory(d)
	if err != nil {
		return nil, err
	}
	versions := make([]Version, len(h.versions))
	for i, v := range h.versions {
		versions[i] = Version{Number: i + 1, Text: untrusted.New(v.Text), At: v.At, Base: v.Base, Origin: v.Origin,
			Source: v.Source, Current: i+1 == h.current, Retracted: l.retractedVersion(d, i+1)}
	}
	return versions, nil
}

// Rollback gives a document the text of an earlier version, or no text for version 0.
// The text that it replaces is kept.
func (s *Store) Rollback(d Document, number int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, h, err := s.ledgerAndHistory(d)
	switch {
	case err != nil:
		return err
	case number < 0 || number > len(h.versions):
		return fmt.Errorf("version %d of %s: %w; it has %d", number, d.file(), ErrUnknown, len(h.versions))
	case l.retractedVersion(d, number):
		return fmt.Errorf("%w: version %d derives from a forgotten sender", ErrRevision, number)
	}
	next := h.rollback(number)
	if _, err := s.admit(next.Text); err != nil || next.Text == h.text {
		return err
	}
	return s.adopt(h, next)
}

func (s *Store) ledgerAndHistory(d Document) (*ledger, *history, error) {
	if !slices.Contains(documents, d) {
		return nil, nil, fmt.Errorf("document %q: %w; use identity or rules", d, ErrUnknown)
	}
	l, err := s.log.get(s.dir)
	if err != nil {
		return nil, nil, err
	}
	h, err := s.history(d)
	return l, h, err
}
