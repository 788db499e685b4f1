package wire

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/pinned"
)

// Code names a kind of fault. Faults cross from an agent to the supervisor, and
// between agents, only as codes, so that no outside text travels with them.
type Code string

// The codes.
const (
	FileRefused     Code = "file_refused"
	FragmentKept    Code = "fragment_kept"
	LogUnwritable   Code = "log_unwritable"
	LogRewritten    Code = "log_rewritten"
	LogDamaged      Code = "log_damaged"
	TidyFailed      Code = "tidy_failed"
	DiskLimit       Code = "disk_limit"
	ModelFailing    Code = "model_failing"
	ModelUnusable   Code = "model_unusable"
	ModelRefused    Code = "model_refused"
	ModelOverflow   Code = "model_overflow"
	OverBudget      Code = "over_budget"
	StepLimit       Code = "step_limit"
	HopLimit        Code = "hop_limit"
	TraceLimit      Code = "trace_limit"
	NoAnswer        Code = "no_answer"
	NoModel         Code = "no_model"
	PinFailing      Code = "pin_failing"
	BusFailing      Code = "bus_failing"
	BadMessage      Code = "bad_message"
	Crashing        Code = "crashing"
	Parked          Code = "parked"
	Uncertain       Code = "uncertain"
	StuckOverflow   Code = "stuck_overflow"
	ApprovalsFull   Code = "approvals_full"
	Forgotten       Code = "forgotten"
	DistillFailed   Code = "distill_failed"
	LessonsHeld     Code = "lessons_held"
	HistoryWithheld Code = "history_withheld"
)

type explanation struct{ cause, remedy string }

var explanations = map[Code]explanation{
	FileRefused:     {"a stored file was refused and counts as empty", "correct or remove that line; the file is loaded again when it changes"},
	FragmentKept:    {"a half-written last line was set aside", "nothing that was acknowledged is lost; the fragment lies beside the file"},
	LogUnwritable:   {"the episode log cannot be written, so no work is done", "free some disk space; the agent then carries on"},
	LogRewritten:    {"the episode log no longer holds the last record that the agent reported", "it was cut, rewritten or restored alone; check it with `episodes verify`"},
	LogDamaged:      {"the episode log is damaged", "find the line with `episodes verify`, and restore that file from a backup"},
	TidyFailed:      {"old days of the episode log could not be compressed or removed", "check the free disk space, and the log with `episodes verify`"},
	DiskLimit:       {"the agent's directory has reached its size limit, so it takes no new events", "raise limits.disk_mb or set limits.keep_days"},
	ModelFailing:    {"the model is not answering", "try it with `supervisor check --connect`"},
	ModelUnusable:   {"the model's reply was cut short or unreadable", "raise limits.context_tokens, or use another model"},
	ModelRefused:    {"the model declined to answer", "word the request differently"},
	ModelOverflow:   {"the request is too long for the model", "set limits.context_tokens to the model's real context size"},
	OverBudget:      {"today's token budget is used up", "it is renewed at midnight UTC; or raise limits.tokens_per_day"},
	StepLimit:       {"the model used all its steps without answering", "raise limits.steps"},
	HopLimit:        {"a message passed the hop limit and was stopped", "look for a loop with `supervisor trace`, or raise limits.hops"},
	TraceLimit:      {"one message caused too many turns and was stopped", "look for a loop with `supervisor trace`"},
	NoAnswer:        {"no answer came in time", "see that agent in `supervisor status`, or raise limits.wait"},
	NoModel:         {"the agent has no model to answer with", "give it a model in the fleet file"},
	PinFailing:      {"the pinned service or folder failed", "try it with `supervisor check --connect`"},
	BusFailing:      {"the bus is not taking messages", "check the free disk space and limits.bus_mb"},
	BadMessage:      {"a malformed message from another agent was dropped", "check that agent's binary and topic"},
	Crashing:        {"the agent crashed while working on this event", "read the event with `episodes show`"},
	Parked:          {"an event kept failing and was parked", "use `supervisor retry ID` or `supervisor drop ID`"},
	Uncertain:       {"an action may or may not have happened", "look at the service, then use `supervisor retry ID` or `supervisor drop ID`"},
	StuckOverflow:   {"so much is parked or uncertain that the oldest items are no longer listed", "retry or drop those that are; `episodes show` has the others"},
	ApprovalsFull:   {"too many actions are waiting for approval", "decide them with `supervisor approvals`"},
	Forgotten:       {"the message was dropped because its sender was forgotten", "nothing need be done"},
	DistillFailed:   {"distillation stopped early, and goes on at its next run", "see why with `supervisor knowledge distill AGENT`"},
	LessonsHeld:     {"distillation refused some lessons", "read them with `supervisor knowledge held AGENT`"},
	HistoryWithheld: {"an earlier message matched the forbidden list and is kept from the model", "nothing need be done"},
}

// Known reports whether c is one of the codes above.
func (c Code) Known() bool {
	_, known := explanations[c]
	return known
}

// Cause says in a few words what happened.
func (c Code) Cause() string {
	if !c.Known() {
		return "it failed"
	}
	return explanations[c].cause
}

// Cause says what happened and where. Check the shape of p's fields first if they
// came from an agent.
func (p Problem) Cause() string {
	var details []string
	if p.File != "" {
		details = append(details, p.File)
	}
	if p.Line != 0 {
		details = append(details, fmt.Sprintf("line %d", p.Line))
	}
	if p.Rule != "" {
		details = append(details, "rule "+p.Rule)
	}
	if p.Status != 0 {
		details = append(details, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", p.Status, http.StatusText(p.Status))))
	} else if fault, known := faults[pinned.Fault(p.Fault)]; known {
		details = append(details, fault.cause)
	}
	if len(details) == 0 {
		return p.Code.Cause()
	}
	return fmt.Sprintf("%s (%s)", p.Code.Cause(), strings.Join(details, ", "))
}

// Remedy says what the operator can do.
func (p Problem) Remedy() string {
	switch {
	case p.Status == http.StatusUnauthorized, p.Status == http.StatusForbidden:
		return "check the secret and what it is allowed to do"
	case p.Status == http.StatusNotFound:
		return "check the URL, the names in the fleet file and the secret"
	case p.Status == http.StatusConflict:
		return "another program may be using the same account, or it has a webhook; stop that"
	case p.Status >= http.StatusMultipleChoices && p.Status < http.StatusBadRequest:
		return "redirects are never followed; put the final URL in the fleet file"
	}
	if fault, known := faults[pinned.Fault(p.Fault)]; known {
		return fault.remedy
	}
	return explanations[p.Code].remedy
}

var faults = map[pinned.Fault]explanation{
	pinned.Refused:     {"the request broke the pin or a size limit", "check the URL in the fleet file"},
	pinned.Unreachable: {"no connection", "check that the server is running and that the URL is right"},
	pinned.BadTLS:      {"its certificate was not accepted", "for a private certificate authority, set `ca` in the fleet file"},
	pinned.Lost:        {"no whole response came", "check the server's load and log"},
	pinned.TooLarge:    {"the response was too large", "ask the server for less"},
}
