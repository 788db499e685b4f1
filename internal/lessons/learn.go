package lessons

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/bulkhead/bulkhead/untrusted"
)

// DailyCap is the most lessons that one sender's exchanges of one day can add, unless
// a candidate says otherwise.
const DailyCap = 50

// The reasons for holding a candidate, besides the rules of the forbidden list.
const (
	ruleDailyCap = "daily-cap"
	ruleTooLong  = "too-long"
	ruleEmpty    = "empty"
)

// Candidate is something that may be worth keeping.
type Candidate struct {
	Text     untrusted.Text // at most untrusted.ItemLimit characters
	Audience string         // of the exchange that it came from
	// Source is filled in by code. Only the ids in Merges and Corrects may be a model's
	// choice: those that the audience could not have recalled are dropped.
	Source Source
	// Doubt, if set, is the rule under which the candidate is held instead of added.
	Doubt string
	// DailyCap replaces [DailyCap] unless it is zero.
	DailyCap int
}

// Outcome is what became of a candidate.
type Outcome string

// The outcomes of [Store.Learn].
const (
	Added Outcome = "added"
	// Repeated means that the text is known already. A new sender is noted as one more
	// source, so the lesson outlives the forgetting of either.
	Repeated Outcome = "repeated"
	// Refused means that it is among those that [Store.Held] lists.
	Refused Outcome = "refused"
	// Forgotten means that its source has been forgotten, and it was dropped.
	Forgotten Outcome = "forgotten"
)

// Learned is the result of [Store.Learn].
type Learned struct {
	Outcome Outcome
	ID      string // of the lesson, if Added or Repeated
	Rule    string // why, if Refused
}

// Learn checks one candidate alone and stores it durably. Giving it the same candidate
// again changes nothing, even if the lesson has since been corrected or retracted. An
// error is a [Fault] or a failure to write, so the caller should keep its cursor.
func (s *Store) Learn(c Candidate) (Learned, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.log.get(s.dir)
	if err != nil {
		return Learned{}, err
	}
	from := c.Source
	if from.At.IsZero() {
		from.At = time.Now()
	}
	from.At, from.Import = from.At.UTC().Truncate(time.Second), ""
	if l.hasForgotten(from) {
		return Learned{Outcome: Forgotten}, nil
	}
	from.Merges, from.Corrects = l.visible(from.Merges, c.Audience), l.visible(from.Corrects, c.Audience)
	r := record{Text: tidy(c.Text.Raw()), At: Time{from.At}, Audience: c.Audience, Source: &from}

	known, adds := l.repeatOf(r)
	if known != nil && !adds {
		return Learned{Outcome: Repeated, ID: known.id}, nil
	}
	r.ID = l.freshID(r.Audience, r.Text)
	rule := cmp.Or(s.refusal(&r, untrusted.ItemLimit), c.Doubt)
	if rule == "" && l.tallied().atCap(from, cmp.Or(c.DailyCap, DailyCap)) {
		rule = ruleDailyCap
	}
	switch {
	case rule != "":
		return Learned{Outcome: Refused, Rule: rule}, s.hold(heldOf(r, rule))
	case known != nil:
		return Learned{Outcome: Repeated, ID: known.id}, s.commit(l, record{Repeats: known.id, At: r.At, Source: &from})
	}
	return Learned{Outcome: Added, ID: string(r.ID)}, s.commit(l, r)
}

// tidy makes text what it will be when it is read back, since that is what is checked.
func tidy(text string) string { return strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD")) }

// refusal returns the rule that keeps a new lesson out, if any.
func (s *Store) refusal(r *record, limit int) string {
	switch {
	case r.Text == "":
		return ruleEmpty
	case utf8.RuneCountInString(r.Text) > limit:
		return ruleTooLong
	}
	return s.check(r)
}

func (l *ledger) visible(ids []string, audience string) []string {
	return slices.DeleteFunc(union(ids, nil), func(id string) bool {
		e := l.byID[id]
		return e == nil || e.audience != "" && e.audience != audience
	})
}

// repeatOf returns the lesson that r repeats, if any, and whether r's source is worth
// adding to it.
func (l *ledger) repeatOf(r record) (known *entry, adds bool) {
	from := r.Source
	for _, e := range l.tallied().withText(r.Audience, r.Text) {
		if slices.ContainsFunc(e.evidence, func(v *evidence) bool { return overlap(v.Episodes, from.Episodes) }) {
			return e, false
		}
		// Saying back what was recalled is no evidence for it.
		if e.state() == Retracted && slices.Contains(from.Recalled, e.id) {
			return e, false
		}
		if e.state() == Live {
			known = e
		}
	}
	retires := slices.ContainsFunc(from.builtOn(), func(id string) bool {
		old := l.byID[id]
		return old != known && old.audience == r.Audience && old.state() == Live
	})
	if known != nil {
		echo := slices.Contains(from.Recalled, known.id) || slices.Contains(from.builtOn(), known.id)
		heard := slices.ContainsFunc(known.evidence, func(v *evidence) bool {
			return !v.forgotten && slices.Equal(union(v.Senders, nil), union(from.Senders, nil))
		})
		if echo && retires {
			from.Merges = union(from.Merges, []string{known.id}) // so that it falls with the lesson
		}
		return known, retires || !echo && !heard
	}
	for _, e := range l.tallied().withText("", r.Text) {
		if e.state() == Live && !retires {
			return e, false
		}
	}
	return nil, true
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(x T) bool { return slices.Contains(b, x) })
}

// tally finds repeats and counts each sender's lessons. Only a writer needs it.
type tally struct {
	entries, evidence int // how many of the ledger's have been counted
	byText            map[textKey][]*entry
	perDay            map[senderDay]int
}

type senderDay struct{ sender, day string }

type textKey struct {
	audience string
	hash     uint64
}

var seed = maphash.MakeSeed()

// keyOf is the same for texts that differ only in case, width, spacing or a last full stop.
func keyOf(audience, text string) textKey {
	plain := strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(text))), " ")
	return textKey{audience, maphash.String(seed, strings.TrimRight(plain, ".!。 "))}
}

func (l *ledger) tallied() *tally {
	t := &l.tally
	if t.byText == nil {
		t.byText, t.perDay = make(map[textKey][]*entry, len(l.entries)), map[senderDay]int{}
	}
	for _, e := range l.entries[t.entries:] {
		key := keyOf(e.audience, e.text)
		t.byText[key] = append(t.byText[key], e)
	}
	for _, v := range l.evidence[t.evidence:] {
		for _, sender := range charged(v.Senders) {
			if v.Import == "" {
				t.perDay[senderDay{sender, v.At.Format(time.DateOnly)}]++
			}
		}
	}
	t.entries, t.evidence = len(l.entries), len(l.evidence)
	return t
}

func (t *tally) withText(audience, text string) []*entry { return t.byText[keyOf(audience, text)] }

// charged returns the senders whose daily caps a lesson counts against: the people, or
// with none the pins. Many people consult one pin, and must not use up each other's.
func charged(senders []string) []string {
	people := slices.DeleteFunc(slices.Clone(senders), func(sender string) bool { return strings.HasPrefix(sender, "pin:") })
	if len(people) == 0 {
		return senders
	}
	return people
}

func (t *tally) atCap(from Source, limit int) bool {
	return slices.ContainsFunc(charged(from.Senders), func(sender string) bool {
		return t.perDay[senderDay{sender, from.At.Format(time.DateOnly)}] >= limit
	})
}
