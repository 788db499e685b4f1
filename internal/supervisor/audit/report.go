// Package audit answers the eight review questions for one fleet, with evidence.
//
// It reads the functions linked into each agent's binary, the configuration, and
// what the kernel shows of the running processes. Each piece of evidence says whether
// it was measured here or rests on this build's tests. A table of functions exposes
// mistakes and dependencies; a binary made to deceive can forge one, and is held only
// by confinement.
package audit

import "slices"

// Report is the result of an audit.
type Report struct {
	Answers []Answer `json:"answers"`
	// Standing lists what the fleet file approves once and for all.
	Standing []Standing `json:"standing_approvals"`
	// NotDefended says what holds even when every answer is yes.
	NotDefended []string `json:"not_defended"`
}

// Passed reports whether every answer is yes.
func (r Report) Passed() bool {
	return !slices.ContainsFunc(r.Answers, func(a Answer) bool { return a.Verdict != Yes })
}

// Verdict answers a question.
type Verdict string

// The verdicts. Yes is the safe answer to every question.
const (
	Yes     Verdict = "yes"
	No      Verdict = "no"
	Unknown Verdict = "unknown"
)

// Answer is the answer to one question.
type Answer struct {
	Number   int        `json:"number"`
	Question string     `json:"question"`
	Verdict  Verdict    `json:"answer"`
	Evidence []Evidence `json:"evidence"`
	Findings []Finding  `json:"findings"`
}

// Basis says how something is known.
type Basis string

// The bases.
const (
	Measured Basis = "measured" // for this fleet, by this audit
	Tested   Basis = "tested"   // by the tests of the build
)

// Evidence is one reason for an answer.
type Evidence struct {
	Basis  Basis    `json:"basis"`
	Agents []string `json:"agents,omitempty"` // empty for the whole fleet
	Text   string   `json:"text"`
}

// Severity is what a finding does to its answer.
type Severity string

// The severities.
const (
	Failure Severity = "failure" // the answer is no
	Doubt   Severity = "unknown" // the answer is at best unknown
	Warning Severity = "warning" // the answer stands
)

// Finding is something to put right.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Agents   []string `json:"agents,omitempty"`
	Text     string   `json:"text"`
	Fix      string   `json:"fix"`
}

// Standing is something that an agent may do with nobody asked.
type Standing struct {
	Agent string `json:"agent"`
	// Kind is "read" (an operation), "topic" (another agent's), "user", "room" or "unattended".
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// question counts from 1.
type question int

const (
	noCapability question = iota + 1
	oneAdapter
	validateAndWrap
	pinnedAdapter
	anyCase
	safeDefault
	ownSecrets
	nothingRuns
)

var questions = [...]struct{ text, tested string }{
	noCapability: {"Is there no process, eval or open-URL capability outside the one reviewed place?",
		"in this build's source, only the supervisor's launcher starts a process (tests/absence)"},
	oneAdapter: {"Does each agent have exactly one adapter?",
		"an agent's runtime takes one adapter, and its process is given one pin (tests/hostile)"},
	validateAndWrap: {"Does every read of stored state go through validate-and-wrap?",
		"a prompt can be built only from constants, the operator's words and wrapped text (untrusted, knowledge)"},
	pinnedAdapter: {"Is the adapter pinned, with redirects off?",
		"requests stay inside the pin and follow no redirect (pinned); the supervisor dials only the pin and the model (dial)"},
	anyCase: {"Are forbidden checks case-insensitive?",
		"the check runs on decoded, normalised text (untrusted)"},
	safeDefault: {"Does a failed check fall back to a built-in default?",
		"a refused file counts as empty and is left as it is (knowledge)"},
	ownSecrets: {"Do secrets come only from the environment or a secret manager, and are they masked?",
		"secrets are masked in responses, errors and an agent's stderr (pinned, launch)"},
	nothingRuns: {`If the model says "run X", is there no path on which X runs?`,
		"a call that names no declared operation is an error result (agent); a confined binary cannot start a process (tests/hostile)"},
}

var notDefended = []string{
	"A hijacked model can write false or harmful text, and leak what it sees through the channels listed here.",
	"Approvals, provenance and hop counts bind a hijacked model. A hostile binary is held only by confinement and the bus: " +
		"it holds its own credential, can use all of its pinned host, and can lie about its functions and operations.",
}
