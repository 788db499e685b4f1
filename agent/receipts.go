package agent

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// mark starts each line that code, and not a model, writes into a chat.
const mark = "[bulkhead] "

// maxDetail is the most bytes of a receipt's detail.
const maxDetail = 300

var likeMark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[\[［][\s\pC]*b\pC*u\pC*l\pC*k\pC*h\pC*e\pC*a\pC*d[\s\pC]*[\]］]`)
})

// unmarked keeps text from passing for a line that code wrote.
func unmarked(text string) string { return likeMark().ReplaceAllString(text, "(bulkhead)") }

func (t *turn) receipt(task journal.Task, state bus.State) bus.Receipt {
	return receiptFor(t.config.Name, task.Action, state)
}

func receiptFor(agent string, action journal.Action, state bus.State) bus.Receipt {
	return bus.Receipt{Agent: agent, Operation: action.Name, State: state}
}

// detail makes outside text fit into a receipt.
func (r *runtime) detail(text string) string {
	return journal.Shorten(strings.Join(strings.Fields(r.secrets.mask(text)), " "), maxDetail)
}

func receiptLines(receipts []bus.Receipt) string {
	lines := make([]string, len(receipts))
	for at, receipt := range receipts {
		lines[at] = mark + receiptLine(receipt)
	}
	return strings.Join(lines, "\n")
}

func receiptLine(receipt bus.Receipt) string {
	subject := receipt.Agent
	if receipt.Operation != "" {
		subject += ": " + receipt.Operation
	}
	var line string
	switch receipt.State {
	case bus.Done:
		line = subject + " done"
	case bus.Pending:
		line = fmt.Sprintf("%s is waiting for approval %s", subject, receipt.ID)
	case bus.Denied:
		line = fmt.Sprintf("%s was denied (approval %s)", subject, receipt.ID)
	case bus.Expired:
		line = fmt.Sprintf("%s was not approved in time (approval %s)", subject, receipt.ID)
	case bus.Uncertain:
		line = fmt.Sprintf("%s is uncertain: it may or may not have happened (%s in `supervisor status`)", subject, receipt.ID)
	default:
		line = subject + " failed"
		if receipt.Reason != "" {
			line += ": " + wire.Code(receipt.Reason).Cause()
		}
		if receipt.ID != "" {
			line += fmt.Sprintf(". The message is parked; `supervisor retry %s` runs it again", receipt.ID)
		}
	}
	if detail := strings.Join(strings.Fields(receipt.Detail), " "); detail != "" {
		line += " (" + unmarked(detail) + ")"
	}
	return line
}

func waitingText(agent string, problem wire.Problem) string {
	until := "it is back"
	if problem.Code == wire.OverBudget {
		until = "the budget is renewed at midnight UTC"
	}
	return fmt.Sprintf("%s%s: %s. Messages are kept, and will be answered when %s.", mark, agent, problem.Cause(), until)
}
