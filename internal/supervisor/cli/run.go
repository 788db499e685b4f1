package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

type runCommand struct {
	RequireConfinement bool `help:"Refuse to start if this machine lacks any part of the confinement."`
}

func (*runCommand) Help() string {
	return `The log goes to standard error: readable on a terminal, JSON otherwise. SIGHUP reloads the fleet file. SIGINT or SIGTERM stops the fleet in good order, and a second one at once. With a terminal agent, the end of input finishes the open turns and exits with status 0.

Examples:

	supervisor run
	echo "How do I get a refund?" | supervisor run
	supervisor run -f /etc/bulkhead/team.toml --require-confinement`
}

func (r *runCommand) Run(ctx context.Context, c *console) error {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	context.AfterFunc(ctx, restore)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// A reader of the output that goes away then fails a write, and the fleet stops in order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	d, err := daemon.Open(ctx, c.File, daemon.Options{In: c.In, Out: c.Out, Err: c.Err, RequireConfinement: r.RequireConfinement})
	switch {
	case errors.Is(err, daemon.ErrUnconfined):
		return &fleet.Error{Problems: []fleet.Problem{{File: c.File, Text: err.Error()}}}
	case err != nil && ctx.Err() != nil:
		return nil // it was told to stop, and has
	case err != nil:
		return err
	}
	defer d.Close()
	stopListening, err := control.Listen(d)
	if err != nil {
		return err
	}
	defer stopListening()
	go func() {
		for range hangups {
			_, _ = d.Reload(ctx) // it logs the outcome
		}
	}()
	return d.Run(ctx)
}
