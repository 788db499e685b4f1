package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
)

type reloadCommand struct{ jsonFlag }

func (*reloadCommand) Help() string {
	return `Agents are added, removed, and restarted if their settings, binary or secrets have changed. The others are not touched, and no message for an agent that stays is lost. A bad file changes nothing. Secrets come from the running supervisor's environment or credentials, not this command's.

Examples:

	supervisor check && supervisor reload`
}

func (r *reloadCommand) Run(ctx context.Context, c *console) error {
	return c.control(func(client *control.Client) error {
		result, err := client.Reload(ctx)
		if err != nil {
			return err
		}
		if r.JSON {
			err = c.printJSON(result)
		} else {
			c.printReloaded(result)
		}
		err = errors.Join(err, c.nameOtherHosts(ctx, client, "Give the same file to, and reload"))
		if len(result.Down) > 0 {
			return fmt.Errorf("the file was applied, but %s did not come up; see `supervisor status`", strings.Join(result.Down, ", "))
		}
		return err
	})
}

func (c *console) printReloaded(result daemon.Reloaded) {
	c.warn(result.Warnings)
	if len(result.Added)+len(result.Changed)+len(result.Removed) == 0 {
		fmt.Fprintln(c.Out, "Nothing has changed.")
	}
	list := func(what string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(c.Out, "%s: %s\n", what, strings.Join(names, ", "))
		}
	}
	list("added", result.Added)
	list("changed", result.Changed)
	list("removed", result.Removed)
}
