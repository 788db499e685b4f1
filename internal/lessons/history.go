package lessons

import (
	"fmt"
	"slices"
	"time"
)

// history is the versions of one document.
type history struct {
	document Document
	versions []storedVersion
	text     string // of the file now
	current  int    // the version that has that text, or 0 if it is empty
}

type storedVersion struct {
	Text   string    `json:"text"`
	At     time.Time `json:"at,omitzero"`
	Base   int       `json:"base"`
	Origin string    `json:"origin"`
	Source Source    `json:"source,omitzero"`
}

func (d Document) versionsFile() string { return string(d) + ".versions.json" }

// history reads a document and its versions. A text that no version has is a person's
// edit of the last one, and counts as a version that the next change will store. The
// versions come with the error if only the document is refused.
func (s *Store) history(d Document) (*history, error) {
	versions, err := readList[storedVersion](s.dir, d.versionsFile())
	if err != nil {
		return nil, err
	}
	h := &history{document: d, versions: versions}
	for i, v := range versions {
		if v.Base < 0 || v.Base > i {
			return nil, Fault{File: d.versionsFile(), Rule: ruleDamaged}
		}
	}
	if h.text, err = s.documents[d].get(s.dir); h.text == "" {
		return h, err
	}
	for i, v := range versions {
		if v.Text == h.text {
			h.current = i + 1
		}
	}
	if h.current == 0 {
		edited := s.documents[d].stamp.ModTime().UTC().Truncate(time.Second)
		h.versions = append(h.versions, storedVersion{Text: h.text, At: edited, Base: len(versions), Origin: "edit"})
		h.current = len(h.versions)
	}
	return h, nil
}

func (h *history) rollback(number int) storedVersion {
	next := storedVersion{Base: number, Origin: "rollback"}
	if number > 0 {
		next.Text = h.versions[number-1].Text
	}
	return next
}

// adopt stores a version and then makes it the document, so that no text is ever in use
// without its sources.
func (s *Store) adopt(h *history, next storedVersion) error {
	next.At = now().Time
	// A crash may have come between the two steps.
	if n := len(h.versions); n == 0 || h.versions[n-1].Text != next.Text || h.versions[n-1].Base != next.Base ||
		!slices.Equal(h.versions[n-1].Source.Episodes, next.Source.Episodes) {
		if err := writeList(s.dir, h.document.versionsFile(), append(h.versions, next)); err != nil {
			return err
		}
	}
	s.documents[h.document].current = false
	if err := replace(s.dir, h.document.file(), []byte(next.Text+"\n")); err != nil {
		return fmt.Errorf("write %s: %w", h.document.file(), err)
	}
	return nil
}

func (l *ledger) retractedVersion(d Document, number int) bool {
	return slices.ContainsFunc(l.forgets, func(f *forgetting) bool { return slices.Contains(f.Versions[d], number) })
}

// reversion is a change that forgetting must make to a document.
type reversion struct {
	Reverted
	history *history
	next    storedVersion
}

// planReversions adds to f the versions that derive from it, and returns what must be
// put back. It fails for a refused document that has such a version, since the file may
// not be written over and would bring the text back once it is put right.
func (s *Store) planReversions(l *ledger, f *forgetting) ([]reversion, error) {
	var reversions []reversion
	for _, d := range documents {
		h, err := s.history(d)
		if h == nil {
			return nil, err
		}
		for i, v := range h.versions {
			if f.reaches(v.Source) || slices.Contains(f.Versions[d], v.Base) {
				f.Versions[d] = append(f.Versions[d], i+1)
			}
		}
		if err != nil && f.Versions[d] != nil {
			return nil, err
		}
		to := h.current
		for slices.Contains(f.Versions[d], to) || to > 0 && to != h.current && !s.usable(l, h, to) {
			to = h.versions[to-1].Base
		}
		if to != h.current {
			reversions = append(reversions, reversion{Reverted{d, h.current, to}, h, h.rollback(to)})
		}
	}
	return reversions, nil
}

func (s *Store) usable(l *ledger, h *history, number int) bool {
	_, err := s.admit(h.versions[number-1].Text)
	return err == nil && !l.retractedVersion(h.document, number)
}
