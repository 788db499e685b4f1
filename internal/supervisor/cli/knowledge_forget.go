package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxRounds bounds the search for traces. Each round follows a poisoning one step further.
const maxRounds = 100

type forgetCommand struct {
	Agent  string `arg:"" optional:"" help:"With --id: the agent that holds the lesson."`
	ID     string `help:"The lesson to retract."`
	Sender string `placeholder:"SERVICE:USER" help:"Retract, in every agent, all that derives from this sender."`
	Deep   bool   `help:"With --sender: also follow the turns in which a retracted lesson was only recalled."`
	DryRun bool   `help:"Show what would be done, and change nothing."`
	textFlags
}

func (*forgetCommand) Help() string {
	return `Forgetting a sender retracts their lessons and those built on them, restores what those had retired, puts identity and rules back, removes their turns from the history, and cancels their reminders and pending approvals. Episodes stay as they are, and teach nothing again. If it is interrupted, run it again. To keep hearing nothing more from them, also take them out of the fleet file.

Examples:

	supervisor knowledge forget desk --id 5c1e09a7d3b2
	supervisor knowledge forget --sender telegram:42 --dry-run
	supervisor knowledge forget --sender pin:tracker --deep`
}

// forgotten is one agent's part of the result.
type forgotten struct {
	Agent string `json:"agent"`
	wire.Forgot
}

func (f *forgetCommand) Run(ctx context.Context, c *console) error {
	service, user, _ := strings.Cut(f.Sender, ":")
	switch {
	case f.ID != "" && f.Agent != "" && f.Sender == "" && !f.Deep:
		result, err := ask(ctx, c, f.Agent, wire.Retract, wire.Retraction{ID: f.ID, DryRun: f.DryRun})
		if err != nil {
			return err
		}
		return f.print(c, []control.Reply[wire.Forgot]{{Agent: f.Agent, Value: result}}, true)
	case f.ID != "" || f.Agent != "" || f.Sender == "":
		return usageError{errors.New("give either AGENT --id ID, or --sender SERVICE:USER with no agent")}
	case service == "" || user == "":
		return usageError{fmt.Errorf("%q is no sender; write it as `knowledge why` shows it, such as telegram:42 or pin:tracker", f.Sender)}
	}
	return c.control(func(client *control.Client) error {
		replies, complete, err := f.forgetSender(ctx, c, client)
		if err != nil {
			return err
		}
		if !complete {
			fmt.Fprintln(c.Err, "Not every agent was reached. Put that right, and run this again.")
		}
		printed := f.print(c, replies, complete)
		return cmp.Or(c.nameOtherHosts(ctx, client, "Run the same command on"), printed)
	})
}

// forgetSender has the agents pass round the traces that derive from the sender, changing
// nothing, until none finds a new one. Only then do they forget.
func (f *forgetCommand) forgetSender(ctx context.Context, c *console, client *control.Client) ([]control.Reply[wire.Forgot], bool, error) {
	request := wire.Forgetting{Sender: f.Sender, Deep: f.Deep, DryRun: true}
	for range maxRounds {
		replies, err := control.Each(ctx, client, wire.Forget, request)
		if err != nil {
			return nil, false, err
		}
		known := len(request.Traces)
		for _, reply := range replies {
			request.Traces = append(request.Traces, reply.Value.Traces...)
		}
		slices.Sort(request.Traces)
		if request.Traces = slices.Compact(request.Traces); len(request.Traces) == known || !f.Deep {
			request.DryRun = f.DryRun
			return askAll(ctx, c, client, wire.Forget, request)
		}
	}
	return nil, false, errors.New("the agents keep finding new traces; stop the fleet, and run this again")
}

// print exits with status 1 unless every agent was reached and has finished.
func (f *forgetCommand) print(c *console, replies []control.Reply[wire.Forgot], complete bool) error {
	p, all, anything := f.preparer(c), []forgotten{}, false
	for _, reply := range replies {
		one := reply.Value
		one.Retracted, one.Restored, one.Traces = each(one.Retracted, p.lesson), each(one.Restored, p.lesson), nil
		one.Reverted = each(one.Reverted, func(reverted lessons.Reverted) lessons.Reverted {
			reverted.Document = lessons.Document(p.word(string(reverted.Document)))
			return reverted
		})
		one.Effects = each(one.Effects, func(effect wire.Effect) wire.Effect {
			effect.Operation, effect.Trace = p.word(effect.Operation), p.word(effect.Trace)
			return effect
		})
		if one.Unfinished != "" {
			one.Unfinished, complete = p(one.Unfinished), false
			fmt.Fprintf(c.Err, "warning: %s's history, reminders and approvals are dealt with, but its knowledge files cannot be changed yet; they follow by themselves once this is mended: %s\n", reply.Agent, one.Unfinished)
		}
		all = append(all, forgotten{reply.Agent, one})
	}
	if f.JSON {
		return unlessPartial(complete, c.printJSON(all))
	}
	for _, one := range all {
		anything = one.print(c.Out) || anything
	}
	switch {
	case !anything && complete:
		fmt.Fprintln(c.Out, "Nothing was found to take back.")
	case f.DryRun:
		fmt.Fprintln(c.Out, "This was a dry run: nothing has changed.")
	}
	return unlessPartial(complete, nil)
}

// print reports whether there was anything to print.
func (f forgotten) print(out io.Writer) bool {
	var report strings.Builder
	for _, lesson := range f.Retracted {
		printQuoted(&report, lesson.Text, "retracted", lesson.ID)
	}
	for _, lesson := range f.Restored {
		printQuoted(&report, lesson.Text, "restored", lesson.ID)
	}
	for _, reverted := range f.Reverted {
		fmt.Fprintf(&report, "%s.md goes from version %d back to %d\n", reverted.Document, reverted.From, reverted.To)
	}
	for _, count := range []struct {
		n    int
		what string
	}{
		{f.History, "exchanges removed from the history"}, {f.Reminders, "reminders cancelled"},
		{f.Approvals, "approvals cancelled"}, {f.Turns, "unfinished turns dropped"}, {f.Replies, "cannot be undone: chat messages sent"},
	} {
		if count.n > 0 {
			fmt.Fprintf(&report, "%s: %d\n", count.what, count.n)
		}
	}
	for _, effect := range f.Effects {
		doubt := ""
		if effect.Uncertain {
			doubt = "(uncertain)"
		}
		fmt.Fprintln(&report, joinFacts("cannot be undone: "+effect.Operation, doubt, effect.At.Local().Format(time.DateTime), "trace "+effect.Trace))
	}
	if report.Len() == 0 {
		return false
	}
	fmt.Fprintf(out, "%s\n  %s\n", f.Agent, strings.ReplaceAll(strings.TrimRight(report.String(), "\n"), "\n", "\n  "))
	return true
}
