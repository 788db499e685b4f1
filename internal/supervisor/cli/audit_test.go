package cli

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
)

func TestAuditPrintsEachFindingOnceWithItsFix(t *testing.T) {
	finding := []audit.Finding{{ID: "starts-process", Severity: audit.Failure, Agents: []string{"mail"}, Text: "it forks", Fix: "rebuild"}}
	var out strings.Builder
	printAudit(&out, audit.Report{
		Answers: []audit.Answer{
			{Number: 1, Question: "First?", Verdict: audit.No, Findings: finding},
			{Number: 2, Question: "Second?", Verdict: audit.No, Findings: finding},
			{Number: 3, Question: "Third?", Verdict: audit.Yes, Evidence: []audit.Evidence{
				{Basis: audit.Measured, Agents: strings.Split("abcdefgh", ""), Text: "all is well"},
			}},
		},
		Standing: []audit.Standing{{Agent: "desk", Kind: "room", Name: "42"}, {Agent: "desk", Kind: "room", Name: "43"}},
	})
	for _, want := range []string{
		"1. First?  NO\n   failure   [starts-process] mail: it forks\n             fix: rebuild\n",
		"[starts-process] as under question 1\n",
		"measured  a, b, c, d, e, f and 2 more: all is well\n",
		"desk speaks in 42, 43\n",
		"1 yes, 2 no, 0 unknown.",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
