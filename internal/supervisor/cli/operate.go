package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type operateCommands struct {
	Fleet     runCommand       `cmd:"" name:"run" help:"Run the fleet in the foreground."`
	Status    statusCommand    `cmd:"" help:"Show how each agent is, and why one is quiet."`
	Reload    reloadCommand    `cmd:"" help:"Apply the fleet file to the running fleet."`
	Start     startCommand     `cmd:"" help:"Start an agent that is stopped or down."`
	Stop      stopCommand      `cmd:"" help:"Stop one agent; its messages wait."`
	Restart   restartCommand   `cmd:"" help:"Stop one agent and start it again."`
	Approvals approvalsCommand `cmd:"" help:"Show the actions that wait for a person."`
	Approve   approveCommand   `cmd:"" help:"Let one waiting action happen, once."`
	Deny      denyCommand      `cmd:"" help:"Refuse one waiting action."`
	Retry     retryCommand     `cmd:"" help:"Try a parked event or an uncertain action again."`
	Drop      dropCommand      `cmd:"" help:"Give up a parked event or an uncertain action."`
	Trace     traceCommand     `cmd:"" help:"List recent traces, or follow one through the fleet."`
	AcceptLog acceptLogCommand `cmd:"" help:"Accept an episode log that was cut, rewritten or restored."`
}

// control runs use with a client for the fleet, running or not.
func (c *console) control(use func(*control.Client) error) error {
	client, err := control.Open(c.File)
	if err != nil {
		return err
	}
	defer client.Close()
	if err = use(client); errors.Is(err, daemon.ErrNotRunning) {
		return fmt.Errorf("the fleet is not running; start it with `%s`", howToStart(c.File))
	}
	return err
}

// agentError names the agent whose call failed, and shows its own words as outside text.
func (c *console) agentError(agent string, err error) error {
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		return fmt.Errorf("%s refused: %s", agent, terminal.Outside(c.Err, false)(refusal.Text))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", agent, err)
	}
	return nil
}

// askAll returns the replies of the agents that gave one, and reports the others.
func askAll[In, Out any](ctx context.Context, c *console, client *control.Client, method wire.Method[In, Out], in In) (replies []control.Reply[Out], complete bool, err error) {
	all, err := control.Each(ctx, client, method, in)
	for _, reply := range all {
		if reply.Err != nil {
			fmt.Fprintln(c.Err, "warning:", c.agentError(reply.Agent, reply.Err))
			continue
		}
		replies = append(replies, reply)
	}
	return replies, len(replies) == len(all), err
}

// unlessPartial makes a listing that lacks some agent's part exit with status 1.
func unlessPartial(complete bool, err error) error {
	if err == nil && !complete {
		return errReported
	}
	return err
}
