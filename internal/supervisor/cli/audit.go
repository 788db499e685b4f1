package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type reviewCommands struct {
	Audit auditCommand `cmd:"" help:"Answer the eight review questions for this fleet, with evidence."`
}

type auditCommand struct{ jsonFlag }

func (auditCommand) Help() string {
	return `Reads the agents' binaries, the fleet file and, if the fleet is running, the kernel's view of each process. Exits 1 unless every answer is yes.

Examples:

	supervisor audit
	supervisor audit --json | jq '.answers[].findings[]'`
}

func (cmd auditCommand) Run(ctx context.Context, c *console) error {
	report, err := audit.File(ctx, c.File, c.processes(ctx))
	if err != nil {
		return err
	}
	if cmd.JSON {
		err = c.printJSON(report)
	} else {
		printAudit(c.Out, report)
	}
	if err == nil && !report.Passed() {
		return errReported
	}
	return err
}

// processes asks the supervisor, if one runs, which processes an audit should examine.
func (c *console) processes(ctx context.Context) audit.Running {
	running := audit.Running{PIDs: map[string]int{}, Refused: map[string][]string{}}
	running.Err = c.control(func(client *control.Client) error {
		status, err := client.Status(ctx)
		if status.Running {
			running.FileSHA256 = cmp.Or(status.FileSHA256, "unknown")
		}
		for _, agent := range status.Agents {
			running.PIDs[agent.Name] = agent.PID
			for _, problem := range agent.Problems {
				if problem.Code == wire.FileRefused {
					running.Refused[agent.Name] = append(running.Refused[agent.Name], cmp.Or(problem.File, "a stored file"))
				}
			}
		}
		return err
	})
	return running
}

func printAudit(w io.Writer, report audit.Report) {
	count := map[audit.Verdict]int{}
	shown := map[string]int{} // the question under which each finding was first printed
	for _, answer := range report.Answers {
		count[answer.Verdict]++
		fmt.Fprintf(w, "%d. %s  %s\n", answer.Number, answer.Question, strings.ToUpper(string(answer.Verdict)))
		for _, finding := range answer.Findings {
			text := aboutAgents(finding.Agents) + finding.Text
			if first, repeated := shown[text]; repeated {
				fmt.Fprintf(w, "   %-9s [%s] as under question %d\n", finding.Severity, finding.ID, first)
				continue
			}
			shown[text] = answer.Number
			fmt.Fprintf(w, "   %-9s [%s] %s\n   %-9s fix: %s\n", finding.Severity, finding.ID, text, "", finding.Fix)
		}
		for _, evidence := range answer.Evidence {
			fmt.Fprintf(w, "   %-9s %s%s\n", evidence.Basis, aboutAgents(evidence.Agents), evidence.Text)
		}
		fmt.Fprintln(w)
	}
	printStanding(w, report.Standing)
	fmt.Fprintf(w, "Not defended:\n   %s\n\n", strings.Join(report.NotDefended, "\n   "))
	fmt.Fprintf(w, "%d yes, %d no, %d unknown. \"measured\" was found here and now; \"tested\" rests on this build's own tests.\n",
		count[audit.Yes], count[audit.No], count[audit.Unknown])
}

var standingVerbs = map[string]string{
	"read": "may call", "unattended": "may, unattended, make changes with", "topic": "reads", "user": "hears", "room": "speaks in",
}

func printStanding(w io.Writer, approvals []audit.Standing) {
	if len(approvals) == 0 {
		return
	}
	fmt.Fprint(w, "Standing approvals:")
	for i, approval := range approvals {
		if i > 0 && approvals[i-1].Agent == approval.Agent && approvals[i-1].Kind == approval.Kind {
			fmt.Fprint(w, ", ", approval.Name)
		} else {
			fmt.Fprintf(w, "\n   %s %s %s", approval.Agent, standingVerbs[approval.Kind], approval.Name)
		}
	}
	fmt.Fprint(w, "\n\n")
}

// aboutAgents names the first few agents; the JSON names them all.
func aboutAgents(agents []string) string {
	const most = 6
	switch {
	case len(agents) == 0:
		return ""
	case len(agents) > most:
		return fmt.Sprintf("%s and %d more: ", strings.Join(agents[:most], ", "), len(agents)-most)
	}
	return strings.Join(agents, ", ") + ": "
}
