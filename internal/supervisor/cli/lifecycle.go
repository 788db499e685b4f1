package cli

import (
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
)

// oneAgent is the argument of the commands that do something to one agent.
type oneAgent struct {
	Agent string `arg:"" help:"The agent's name."`
}

func (o oneAgent) act(ctx context.Context, c *console, action daemon.Action, outcome string) error {
	return c.control(func(client *control.Client) error {
		if err := client.Act(ctx, o.Agent, action); err != nil {
			return err
		}
		fmt.Fprintf(c.Out, "%s: %s\n", o.Agent, outcome)
		return nil
	})
}

type startCommand struct{ oneAgent }

func (*startCommand) Help() string {
	return `The fleet must be running. An agent that is waiting out a delay after a crash is tried at once.

Examples:

	supervisor start library`
}

func (s *startCommand) Run(ctx context.Context, c *console) error {
	return s.act(ctx, c, daemon.Start, "started")
}

type stopCommand struct{ oneAgent }

func (*stopCommand) Help() string {
	return `It stays stopped, through reloads too, until it is started or the supervisor runs anew. To stop the whole fleet, send the supervisor SIGTERM.

Examples:

	supervisor stop library`
}

func (s *stopCommand) Run(ctx context.Context, c *console) error {
	return s.act(ctx, c, daemon.Stop, "stopped")
}

type restartCommand struct{ oneAgent }

func (*restartCommand) Help() string {
	return `It keeps the settings and the binary that it had; reload applies new ones.

Examples:

	supervisor restart library`
}

func (r *restartCommand) Run(ctx context.Context, c *console) error {
	return r.act(ctx, c, daemon.Restart, "restarted")
}

type acceptLogCommand struct{ oneAgent }

func (*acceptLogCommand) Help() string {
	return `The supervisor keeps the latest hash of each episode log, and reports a log that no longer holds it. Use this when you know why, such as after restoring one agent's directory. A running agent is restarted.

Examples:

	episodes verify data/agents/library/episodes && supervisor accept-log library`
}

func (a *acceptLogCommand) Run(ctx context.Context, c *console) error {
	return a.act(ctx, c, daemon.AcceptLog, "its log is accepted as it now is")
}
