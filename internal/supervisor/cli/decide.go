package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// itemID is the argument of the commands that settle one waiting thing.
type itemID struct {
	ID    string `arg:"" help:"The id, as it was listed."`
	Agent string `help:"Whose it is; needed only if two agents list the same id."`
}

// only returns the one item that has the id. whose gives an item's agent and id.
func only[T any](i itemID, items []T, whose func(T) (agent, id string), listing string) (item T, err error) {
	items = slices.DeleteFunc(items, func(item T) bool {
		agent, id := whose(item)
		return id != strings.ToLower(i.ID) || i.Agent != "" && agent != i.Agent
	})
	switch len(items) {
	case 0:
		return item, fmt.Errorf("nothing with the id %q is waiting; it may have been settled or have expired: see `supervisor %s`", i.ID, listing)
	case 1:
		return items[0], nil
	}
	return item, fmt.Errorf("more than one item has the id %s; see `supervisor %s`, and name the agent with --agent", i.ID, listing)
}

func (i itemID) decide(ctx context.Context, c *console, approve bool, outcome string) error {
	return c.control(func(client *control.Client) error {
		all, _, err := listWaiting(ctx, c, client)
		if err != nil {
			return err
		}
		action, err := only(i, all, func(w waiting) (string, string) { return w.Agent, w.ID }, "approvals")
		if err != nil {
			return err
		}
		if _, err := wire.Decide.Call(ctx, client.Agent(action.Agent), wire.Decision{Hash: action.Hash, Approve: approve}); err != nil {
			return c.agentError(action.Agent, err)
		}
		fmt.Fprintf(c.Out, "%s %s: %s by %s%s\n", outcome, action.ID, action.Operation, action.Agent, whenItRuns(ctx, client, action.Agent))
		return nil
	})
}

func (i itemID) resolve(ctx context.Context, c *console, retry bool, outcome string) error {
	type stuck struct{ agent, id string }
	return c.control(func(client *control.Client) error {
		replies, _, err := askAll(ctx, c, client, wire.Status, wire.None{})
		if err != nil {
			return err
		}
		var all []stuck
		for _, reply := range replies {
			for _, item := range reply.Value.Stuck {
				all = append(all, stuck{reply.Agent, daemon.CleanStuck(item).ID})
			}
		}
		item, err := only(i, all, func(s stuck) (string, string) { return s.agent, s.id }, "status")
		if err != nil {
			return err
		}
		if _, err := wire.Resolve.Call(ctx, client.Agent(item.agent), wire.Resolution{ID: item.id, Retry: retry}); err != nil {
			return c.agentError(item.agent, err)
		}
		fmt.Fprintf(c.Out, "%s %s in %s%s\n", outcome, item.id, item.agent, whenItRuns(ctx, client, item.agent))
		return nil
	})
}

// whenItRuns is a remark for a decision that was recorded by an agent which is not running.
func whenItRuns(ctx context.Context, client *control.Client, agent string) string {
	status, err := client.Status(ctx)
	if err == nil && slices.ContainsFunc(status.Agents, func(a daemon.AgentStatus) bool { return a.Name == agent && a.PID == 0 }) {
		return "; this takes effect when the agent next runs"
	}
	return ""
}

type approveCommand struct{ itemID }

func (*approveCommand) Help() string {
	return `The decision is bound to the action's whole hash, is used once, and is logged with your user id. Whoever asked is told the result.

Examples:

	supervisor approvals
	supervisor approve 3f9a1c07b2e4`
}

func (a *approveCommand) Run(ctx context.Context, c *console) error {
	return a.decide(ctx, c, true, "approved")
}

type denyCommand struct{ itemID }

func (*denyCommand) Help() string {
	return `The decision is logged with your user id, and whoever asked is told.

Examples:

	supervisor deny 3f9a1c07b2e4`
}

func (d *denyCommand) Run(ctx context.Context, c *console) error {
	return d.decide(ctx, c, false, "denied")
}

type retryCommand struct{ itemID }

func (*retryCommand) Help() string {
	return `Status lists the ids. An uncertain action may already have happened, so look at the service first: retrying may do it twice.

Examples:

	supervisor status
	supervisor retry 8d02e6b1a7c3`
}

func (r *retryCommand) Run(ctx context.Context, c *console) error {
	return r.resolve(ctx, c, true, "retrying")
}

type dropCommand struct{ itemID }

func (*dropCommand) Help() string {
	return `Status lists the ids. The event stays in the episode log.

Examples:

	supervisor drop 8d02e6b1a7c3`
}

func (d *dropCommand) Run(ctx context.Context, c *console) error {
	return d.resolve(ctx, c, false, "dropped")
}
