package daemon

import (
	"regexp"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// MaxListed is the most problems, warnings, strangers or stuck items that are taken
// from one report. The rest are not shown.
const MaxListed = 256

// unknown stands for a word that did not have the shape it should.
const unknown = "unknown"

var (
	hashShape     = regexp.MustCompile(`^[0-9a-f]{64}$`)
	traceShape    = regexp.MustCompile(`^[0-9a-f]{32}$`)
	idShape       = regexp.MustCompile(`^[0-9a-f]{12}$`)
	nameShape     = regexp.MustCompile(`^[a-z0-9_-]{1,80}$`)
	paramShape    = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	ruleShape     = regexp.MustCompile(`^[a-z0-9-]{1,40}$`)
	faultShape    = regexp.MustCompile(`^(refused|unreachable|tls|lost|too_large|status)$`)
	kindShape     = regexp.MustCompile(`^(parked|uncertain)$`)
	sourceShape   = regexp.MustCompile(`^(chat|pin|bus|schedule|reminder|approval|notice)$`)
	outcomeShape  = regexp.MustCompile(`^(open|ok|empty|failed|parked|dropped)$`)
	strangerShape = regexp.MustCompile(`^[A-Za-z0-9@#!&:._+=/|^\[\]{}-]{1,128}$`)
	fileShape     = regexp.MustCompile(`^(knowledge\.jsonl|identity\.md|rules\.md|checkpoint\.json|episodes/?|` +
		`knowledge\.fragment-[0-9a-f]{1,64}|held\.json|(identity|rules)\.versions\.json|` +
		`(episodes/)?\d{4}-\d\d-\d\d\.jsonl(\.gz|\.zst)?)((\.\d{1,20})?\.fragment)?$`)
)

// shaped returns s if it is empty or has the shape, and otherwise instead.
func shaped(s string, shape *regexp.Regexp, instead string) string {
	if s == "" || shape.MatchString(s) {
		return s
	}
	return instead
}

func cleanCode(code wire.Code) wire.Code {
	if code == "" || code.Known() {
		return code
	}
	return unknown
}

// cleanTime drops a time that JSON could not carry on.
func cleanTime(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1970 || t.Year() > 9000 {
		return time.Time{}
	}
	return t
}

func cleanEach[T any](list []T, clean func(T) T) []T {
	cleaned := make([]T, min(len(list), MaxListed))
	for i := range cleaned {
		cleaned[i] = clean(list[i])
	}
	return cleaned
}

// cleanHealth leaves in h only strings of a fixed shape.
func cleanHealth(h wire.Health) wire.Health {
	h.Problems = cleanEach(h.Problems, cleanProblem)
	h.Warnings = cleanEach(h.Warnings, func(w wire.Warning) wire.Warning {
		return wire.Warning{Seq: w.Seq, Problem: cleanProblem(w.Problem)}
	})
	h.Strangers = slices.DeleteFunc(
		cleanEach(h.Strangers, func(id string) string { return shaped(id, strangerShape, "") }),
		func(id string) bool { return id == "" })
	h.Stuck = cleanEach(h.Stuck, CleanStuck)
	for _, count := range []*int{&h.Backlog, &h.Approvals, &h.Reminders, &h.Withheld, &h.TokensToday} {
		*count = max(*count, 0)
	}
	h.LastActivity = cleanTime(h.LastActivity)
	if !hashShape.MatchString(h.Head.Hash) {
		h.Head = wire.Head{}
	}
	return h
}

func cleanProblem(p wire.Problem) wire.Problem {
	if p.Status < 100 || p.Status > 599 {
		p.Status = 0
	}
	return wire.Problem{
		Code: cleanCode(p.Code), Fault: shaped(p.Fault, faultShape, ""), Status: p.Status,
		File: shaped(p.File, fileShape, ""), Line: max(p.Line, 0), Rule: shaped(p.Rule, ruleShape, unknown),
		Trace: shaped(p.Trace, traceShape, ""),
	}
}

// CleanStuck returns s with only strings of a fixed shape.
func CleanStuck(s wire.Stuck) wire.Stuck {
	return wire.Stuck{
		ID: shaped(s.ID, idShape, unknown), Kind: shaped(s.Kind, kindShape, unknown),
		Operation: shaped(s.Operation, nameShape, unknown), Reason: cleanCode(s.Reason),
		Trace: shaped(s.Trace, traceShape, ""), At: cleanTime(s.At),
	}
}

// CleanHop returns h with only strings of a fixed shape.
func CleanHop(h wire.Hop) wire.Hop {
	return wire.Hop{
		Trace: shaped(h.Trace, traceShape, unknown), Hops: max(h.Hops, 0), Source: shaped(h.Source, sourceShape, unknown),
		From: shaped(h.From, nameShape, unknown), Topic: shaped(h.Topic, nameShape, unknown),
		Began: cleanTime(h.Began), Ended: cleanTime(h.Ended),
		Outcome: shaped(h.Outcome, outcomeShape, unknown), Reason: cleanCode(h.Reason), Tokens: max(h.Tokens, 0),
	}
}

// IsParameter reports whether name has the shape of a parameter's name.
func IsParameter(name string) bool { return paramShape.MatchString(name) }

// CleanApproval gives a's id, hash, operation and trace a fixed shape; the rest stays
// outside text. It reports false if the id is not the start of a hash.
func CleanApproval(a wire.Approval) (wire.Approval, bool) {
	a.Operation, a.Trace = shaped(a.Operation, nameShape, unknown), shaped(a.Trace, traceShape, "")
	a.At, a.Expires = cleanTime(a.At), cleanTime(a.Expires)
	return a, hashShape.MatchString(a.Hash) && idShape.MatchString(a.ID) && a.Hash[:len(a.ID)] == a.ID
}
