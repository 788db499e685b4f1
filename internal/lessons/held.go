package lessons

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	heldFile = "held.json"
	// MaxHeld is how many refused candidates are kept. The oldest make way.
	MaxHeld     = 500
	maxHeldText = 8 << 10
)

// Held is a candidate that was refused. It is for a person to read, and is never
// recalled. Its text may be on the forbidden list.
type Held struct {
	Text     untrusted.Text `json:"text"`
	Rule     string         `json:"rule"`
	Audience string         `json:"audience,omitempty"`
	Source   Source         `json:"source"`
}

// storedHeld is a Held with its text as it came.
type storedHeld struct {
	Text     string `json:"text"`
	Rule     string `json:"rule"`
	Audience string `json:"audience,omitempty"`
	Source   Source `json:"source"`
}

func heldOf(r record, rule string) storedHeld {
	return storedHeld{strings.ToValidUTF8(r.Text[:min(len(r.Text), maxHeldText)], ""), rule, r.Audience, *r.Source}
}

// Held returns the refused candidates, oldest first.
func (s *Store) Held() ([]Held, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := readList[storedHeld](s.dir, heldFile)
	held := make([]Held, len(stored))
	for i, h := range stored {
		held[i] = Held{untrusted.New(h.Text), h.Rule, h.Audience, h.Source}
	}
	return held, err
}

// hold adds to the held candidates those that are not there already.
func (s *Store) hold(refused ...storedHeld) error {
	if len(refused) == 0 {
		return nil
	}
	held, err := readList[storedHeld](s.dir, heldFile)
	if err != nil {
		return err
	}
	before := len(held)
	for _, h := range refused[max(0, len(refused)-MaxHeld):] {
		if h.Text != "" && !slices.ContainsFunc(held, func(old storedHeld) bool {
			return old.Text == h.Text && old.Audience == h.Audience && slices.Equal(old.Source.Senders, h.Source.Senders)
		}) {
			held = append(held, h)
		}
	}
	if len(held) == before {
		return nil
	}
	return writeList(s.dir, heldFile, held[max(0, len(held)-MaxHeld):])
}
