package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type traceCommand struct {
	jsonFlag
	ID   string `arg:"" optional:"" help:"A trace's id, or its first digits."`
	Last uint   `default:"20" help:"How many traces to list."`
}

// agentHop is one turn and whose it was.
type agentHop struct {
	Agent string `json:"agent"`
	wire.Hop
}

// traceSummary is all that one outside event caused.
type traceSummary struct {
	Trace   string    `json:"trace"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended,omitzero"`
	Source  string    `json:"source"`
	Agents  []string  `json:"agents"`
	Turns   int       `json:"turns"`
	Tokens  int       `json:"tokens"`
	Outcome string    `json:"outcome"` // the worst of its turns'
}

// outcomes runs from best to worst.
var outcomes = []string{"empty", "ok", "dropped", "failed", "parked", "open"}

func (*traceCommand) Help() string {
	return `A trace is all that one outside event caused. Each hop is shown with its time and outcome, and never with message text; for that, use "episodes show". It works with the fleet stopped.

Examples:

	supervisor trace
	supervisor trace 5c1e90aa`
}

func (t *traceCommand) Run(ctx context.Context, c *console) error {
	return c.control(func(client *control.Client) error {
		hops, complete, err := t.gather(ctx, c, client)
		if err != nil {
			return err
		}
		if err := c.nameOtherHosts(ctx, client, "Other hops may be on"); err != nil {
			return err
		}
		traces := summarise(hops)
		switch {
		case t.ID == "":
			err = t.list(c, traces[len(traces)-int(min(t.Last, uint(len(traces)))):])
		case len(traces) == 0:
			err = fmt.Errorf("no recent trace begins with %q; list them with `supervisor trace`", t.ID)
		case len(traces) > 1:
			err = fmt.Errorf("%d traces begin with %q; give more digits", len(traces), t.ID)
		case t.JSON:
			err = c.printJSON(hops)
		default:
			printHops(c.Out, hops)
		}
		return unlessPartial(complete, err)
	})
}

// gather returns the hops of the traces that begin with t.ID, oldest first.
func (t *traceCommand) gather(ctx context.Context, c *console, client *control.Client) (hops []agentHop, complete bool, err error) {
	const wholeID = 32
	prefix, exact := strings.ToLower(t.ID), ""
	if len(prefix) == wholeID {
		exact = prefix
	}
	replies, complete, err := askAll(ctx, c, client, wire.Hops, exact)
	for _, reply := range replies {
		for _, hop := range reply.Value {
			if hop = daemon.CleanHop(hop); strings.HasPrefix(hop.Trace, prefix) {
				hops = append(hops, agentHop{reply.Agent, hop})
			}
		}
	}
	slices.SortStableFunc(hops, func(a, b agentHop) int { return a.Began.Compare(b.Began) })
	return hops, complete, err
}

func summarise(hops []agentHop) []traceSummary {
	traces, index := []traceSummary{}, map[string]int{}
	for _, hop := range hops {
		if _, seen := index[hop.Trace]; !seen {
			index[hop.Trace] = len(traces)
			traces = append(traces, traceSummary{Trace: hop.Trace, Began: hop.Began, Source: hop.Source, Outcome: hop.Outcome})
		}
		trace := &traces[index[hop.Trace]]
		trace.Turns++
		trace.Tokens += hop.Tokens
		if !slices.Contains(trace.Agents, hop.Agent) {
			trace.Agents = append(trace.Agents, hop.Agent)
		}
		if slices.Index(outcomes, hop.Outcome) > slices.Index(outcomes, trace.Outcome) {
			trace.Outcome = hop.Outcome
		}
		if trace.Outcome == "open" {
			trace.Ended = time.Time{}
		} else if hop.Ended.After(trace.Ended) {
			trace.Ended = hop.Ended
		}
	}
	return traces
}

func (t *traceCommand) list(c *console, traces []traceSummary) error {
	if t.JSON {
		return c.printJSON(traces)
	}
	if len(traces) == 0 {
		fmt.Fprintln(c.Out, "There are no recent traces.")
		return nil
	}
	table := newTable(c.Out)
	fmt.Fprintln(table, "TRACE\tBEGAN\tTOOK\tSOURCE\tOUTCOME\tTOKENS\tAGENTS")
	for _, trace := range traces {
		fmt.Fprintf(table, "%.12s\t%s\t%s\t%s\t%s\t%d\t%s\n", trace.Trace, trace.Began.Local().Format(time.DateTime),
			took(trace.Began, trace.Ended), trace.Source, trace.Outcome, trace.Tokens, strings.Join(trace.Agents, ", "))
	}
	return table.Flush()
}

func printHops(w io.Writer, hops []agentHop) {
	fmt.Fprintf(w, "Trace %s began at %s.\n\n", hops[0].Trace, hops[0].Began.Local().Format(time.DateTime+" MST"))
	table := newTable(w)
	fmt.Fprintln(table, "AFTER\tHOP\tAGENT\tFROM\tTOOK\tTOKENS\tOUTCOME")
	for _, hop := range hops {
		from, outcome := hop.Source, hop.Outcome
		if hop.From != "" {
			from = hop.From + "." + hop.Topic
		}
		if hop.Reason != "" {
			outcome += ": " + hop.Reason.Cause()
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%d\t%s\n", took(hops[0].Began, hop.Began), hop.Hops, hop.Agent, from, took(hop.Began, hop.Ended), hop.Tokens, outcome)
	}
	table.Flush()
}

func took(began, ended time.Time) string {
	if ended.IsZero() {
		return "-"
	}
	return ended.Sub(began).Round(time.Millisecond).String()
}
