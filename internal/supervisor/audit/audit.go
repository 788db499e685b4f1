package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/pinned"
)

// Running is what the supervisor says of the fleet's processes.
type Running struct {
	PIDs map[string]int // by agent; empty when the fleet is stopped
	// FileSHA256 is the hash of the fleet file as the supervisor last loaded it. It is
	// empty when the fleet is stopped.
	FileSHA256 string
	Refused    map[string][]string // by agent, the stored files that it has refused
	Err        error               // why it could not be asked
}

// Run audits a fleet that [plan.Survey] accepted.
func Run(p *plan.Plan, running Running) Report {
	a := newAuditor(p.Fleet)
	for _, agent := range a.fleet.Agents {
		a.binary(agent, p.Binaries[agent.Name])
	}
	a.flows(p.Flows)
	a.standing(p)
	return a.finish(running)
}

// File audits the fleet file at path. Where the file is well formed but the fleet
// could not start, as when a binary is no agent, it still reports all that it can read.
func File(ctx context.Context, path string, running Running) (Report, error) {
	p, refusal := plan.Survey(ctx, path)
	if refusal == nil {
		defer p.Close()
		return Run(p, running), nil
	}
	problems, refused := errors.AsType[*fleet.Error](refusal)
	f, err := fleet.Load(path)
	if err != nil || !refused {
		return Report{}, refusal
	}
	a := newAuditor(f)
	for _, agent := range a.fleet.Agents {
		a.binaryOnDisk(agent)
	}
	for _, problem := range problems.Problems {
		a.find(refusedFleet, "", "%s", problem)
	}
	return a.finish(running), nil
}

type auditor struct {
	fleet  *fleet.Fleet // with only this host's agents
	report Report
	gaps   []confine.Gap
	values []pinned.Secret // the secrets that this process can read
	proc   string          // where the kernel shows processes

	linked map[string]Linked    // by the binary's path
	hashes map[string]string    // of each agent's binary
	images map[[2]uint64]string // the hashes of running binaries, by device and inode
}

func newAuditor(f *fleet.Fleet) *auditor {
	a := &auditor{
		fleet: f.Local(), gaps: confine.Missing(), proc: "/proc", values: secretValues(f),
		linked: map[string]Linked{}, hashes: map[string]string{}, images: map[[2]uint64]string{},
		report: Report{Standing: []Standing{}, NotDefended: notDefended},
	}
	for number, q := range questions[1:] {
		a.report.Answers = append(a.report.Answers, Answer{Number: number + 1, Question: q.text, Verdict: Yes, Findings: []Finding{}})
	}
	return a
}

func (a *auditor) finish(running Running) Report {
	a.configuration()
	a.hosts()
	a.inForce(running)
	a.kernel(running)
	for i := range a.report.Answers {
		answer := &a.report.Answers[i]
		answer.Evidence = append(answer.Evidence, Evidence{Basis: Tested, Text: questions[answer.Number].tested})
	}
	return a.report
}

// sprintf makes text fit to print. Some of it comes from a binary, or from a fleet file with a secret in it.
func (a *auditor) sprintf(format string, args ...any) string {
	return terminal.Visible(pinned.Mask(fmt.Sprintf(format, args...), a.values...))
}

// measured records evidence. Agents with the same evidence share one entry.
func (a *auditor) measured(q question, agent, format string, args ...any) {
	answer, text := &a.report.Answers[q-1], a.sprintf(format, args...)
	i := slices.IndexFunc(answer.Evidence, func(e Evidence) bool { return e.Text == text })
	if i < 0 {
		i, answer.Evidence = len(answer.Evidence), append(answer.Evidence, Evidence{Basis: Measured, Text: text})
	}
	if agent != "" {
		answer.Evidence[i].Agents = append(answer.Evidence[i].Agents, agent)
	}
}

// find records a finding under each question that it bears on.
func (a *auditor) find(c check, agent, format string, args ...any) {
	text := a.sprintf(format, args...)
	for _, q := range c.questions {
		answer := &a.report.Answers[q-1]
		i := slices.IndexFunc(answer.Findings, func(f Finding) bool { return f.ID == c.id && f.Text == text })
		if i < 0 {
			i, answer.Findings = len(answer.Findings), append(answer.Findings, Finding{ID: c.id, Severity: c.severity, Text: text, Fix: c.fix})
		}
		if agent != "" {
			answer.Findings[i].Agents = append(answer.Findings[i].Agents, agent)
		}
		if c.severity == Failure {
			answer.Verdict = No
		} else if c.severity == Doubt && answer.Verdict == Yes {
			answer.Verdict = Unknown
		}
	}
}
