package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// waiting is an approval and whose it is.
type waiting struct {
	Agent string `json:"agent"`
	wire.Approval
}

type approvalsCommand struct {
	jsonFlag
	Raw bool `help:"Print outside text exactly as it is."`
}

func (*approvalsCommand) Help() string {
	return `Each action is shown whole, oldest first, with who caused it. Its id is the start of its hash, so approving the id approves exactly what is shown. Arguments and senders are outside text: on a terminal their control characters are made visible, and elsewhere they are wrapped. It works with the fleet stopped.

Examples:

	supervisor approvals
	supervisor approvals --json --raw | jq -r '.[].args.body'`
}

func (a *approvalsCommand) Run(ctx context.Context, c *console) error {
	return c.control(func(client *control.Client) error {
		all, complete, err := listWaiting(ctx, c, client)
		if err != nil {
			return err
		}
		if err := c.nameOtherHosts(ctx, client, "More may be waiting on"); err != nil {
			return err
		}
		outside := terminal.Outside(c.Out, a.Raw)
		if a.JSON {
			for i := range all {
				all[i] = all[i].prepared(outside)
			}
			return unlessPartial(complete, c.printJSON(all))
		}
		for _, one := range all {
			one.print(c.Out, outside, time.Now())
		}
		if len(all) > 0 {
			fmt.Fprintln(c.Out, "Decide with `supervisor approve ID` or `supervisor deny ID`.")
		} else if complete {
			fmt.Fprintln(c.Out, "Nothing is waiting for approval.")
		}
		return unlessPartial(complete, nil)
	})
}

func listWaiting(ctx context.Context, c *console, client *control.Client) (all []waiting, complete bool, err error) {
	replies, complete, err := askAll(ctx, c, client, wire.Approvals, wire.None{})
	all = []waiting{}
	for _, reply := range replies {
		for _, approval := range reply.Value {
			approval, valid := daemon.CleanApproval(approval)
			if !valid {
				fmt.Fprintf(c.Err, "warning: %s listed an action with no valid hash; check its binary\n", reply.Agent)
				complete = false
				break
			}
			all = append(all, waiting{reply.Agent, approval})
		}
	}
	slices.SortStableFunc(all, func(a, b waiting) int { return a.At.Compare(b.At) })
	return all, complete, err
}

// prepared passes all of w's outside text through outside.
func (w waiting) prepared(outside func(string) string) waiting {
	args := make(map[string]string, len(w.Args))
	for name, value := range w.Args {
		args[argumentName(name, outside)] = outside(value)
	}
	senders := make([]string, len(w.Senders))
	for i, sender := range w.Senders {
		senders[i] = outside(sender)
	}
	w.Args, w.Senders = args, senders
	if w.Diff != "" {
		w.Diff = outside(w.Diff)
	}
	return w
}

// argumentName leaves a plain name as it is, so that a script can select by it.
func argumentName(name string, outside func(string) string) string {
	if daemon.IsParameter(name) {
		return name
	}
	return outside(fmt.Sprintf("%q", name))
}

// print sets outside text behind a bar, so that none of its lines can pass for another action.
func (w waiting) print(out io.Writer, outside func(string) string, now time.Time) {
	block := func(label, text string) {
		fmt.Fprintf(out, "  %s:\n    | %s\n", label, strings.ReplaceAll(outside(text), "\n", "\n    | "))
	}
	fmt.Fprintf(out, "%s  %s  %s  (asked %s ago, expires in %s, trace %.12s)\n",
		w.ID, w.Agent, w.Operation, span(now.Sub(w.At)), span(w.Expires.Sub(now)), w.Trace)
	if len(w.Senders) > 0 {
		block("caused by", strings.Join(w.Senders, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(w.Args)) {
		block(argumentName(name, outside), w.Args[name])
	}
	if w.Diff != "" {
		block("the change", w.Diff)
	}
	fmt.Fprintln(out)
}
