package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/lessons/intake"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type importCommand struct {
	ofAgent
	Path string `arg:"" name:"path" help:"The file, or - for standard input."`
	jsonFlag
}

func (*importCommand) Help() string {
	return `Each record is checked alone. One that matches the forbidden list is held, the others go in, and the exit status is 1. Importing a file twice adds nothing.

Examples:

	supervisor knowledge import desk notes.md
	echo '{"text": "The office closes at six."}' | supervisor knowledge import desk -`
}

func (i *importCommand) Run(ctx context.Context, c *console) error {
	notes, err := i.read(c)
	if err != nil {
		return err
	}
	total := lessons.Imported{Refused: []lessons.Refusal{}}
	err = c.control(func(client *control.Client) error {
		for more := true; more; more = len(notes) > 0 {
			part := notes[:partLength(notes)]
			notes = notes[len(part):]
			imported, err := wire.Import.Call(ctx, client.Agent(i.Agent), wire.Notes{File: filepath.Base(i.Path), Notes: part})
			if err != nil {
				return c.agentError(i.Agent, err)
			}
			total.Added, total.Known, total.Retired = total.Added+imported.Added, total.Known+imported.Known, total.Retired+imported.Retired
			for _, refusal := range imported.Refused {
				refusal.Rule = preparer(terminal.Outside(c.Err, false)).word(refusal.Rule)
				total.Refused = append(total.Refused, refusal)
				fmt.Fprintf(c.Err, "%s:%d: held by the rule %s; reword it and import again\n", i.Path, refusal.Line, refusal.Rule)
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case i.JSON:
		err = c.printJSON(total)
	default:
		fmt.Fprintf(c.Out, "%d added, %d known already, %d retired, %d held\n", total.Added, total.Known, total.Retired, len(total.Refused))
	}
	return unlessPartial(len(total.Refused) == 0, err)
}

func (i *importCommand) read(c *console) ([]lessons.Note, error) {
	file := c.In
	if i.Path != "-" {
		var err error
		if file, err = os.Open(i.Path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, intake.MaxFile+1))
	if err != nil {
		return nil, err
	}
	return intake.Parse(i.Path, data)
}

// partLength returns how many of the notes go into one call.
func partLength(notes []lessons.Note) int {
	const partBytes, perNote = 8 << 20, 100
	size := 0
	for at, note := range notes {
		if size += len(note.Text) + perNote; size > partBytes && at > 0 {
			return at
		}
	}
	return len(notes)
}

type distillCommand struct {
	ofAgent
	jsonFlag
}

func (*distillCommand) Help() string {
	return `It makes one model call for each exchange, within the day's token budget, and gives way to replies. Progress goes to standard error. If it is interrupted, the next run goes on from there. With the fleet stopped it needs the model's secret.

Examples:

	supervisor knowledge distill desk`
}

func (d *distillCommand) Run(ctx context.Context, c *console) error {
	var total wire.Distilled
	err := c.control(func(client *control.Client) error {
		for {
			spell, err := wire.Distill.Call(ctx, client.Agent(d.Agent), wire.None{})
			if err != nil {
				return c.agentError(d.Agent, err)
			}
			total.Add(spell)
			if spell.Left == 0 || spell.Stopped != nil || spell.Exchanges == 0 {
				return nil
			}
			fmt.Fprintf(c.Err, "%d of %d exchanges, %d lessons added\n", total.Exchanges, total.Exchanges+total.Left, total.Added)
		}
	})
	if err != nil {
		return err
	}
	if total.Stopped != nil {
		// Only a known code and a number are the agent's to choose.
		total.Stopped = &wire.Problem{Code: total.Stopped.Code, Status: total.Stopped.Status}
		if !total.Stopped.Code.Known() {
			total.Stopped.Code = wire.ModelFailing
		}
		fmt.Fprintf(c.Err, "stopped with %d exchanges left: %s; %s\n", total.Left, total.Stopped.Cause(), total.Stopped.Remedy())
	}
	if d.JSON {
		return unlessPartial(total.Stopped == nil, c.printJSON(total))
	}
	fmt.Fprintf(c.Out, "%d exchanges, %d tokens: %d lessons added, %d known already, %d held\n",
		total.Exchanges, total.Tokens, total.Added, total.Repeated, total.Held)
	if total.Skipped > 0 {
		fmt.Fprintf(c.Out, "The model gave no usable reply to %d of them, which were passed over.\n", total.Skipped)
	}
	if total.Revisions > 0 {
		fmt.Fprintln(c.Out, "A revision of its identity or rules is waiting; see `supervisor approvals`.")
	}
	return unlessPartial(total.Stopped == nil, nil)
}

type rollbackCommand struct {
	ofDocument
	Number int `arg:"" help:"The version's number; 0 is no text."`
}

func (*rollbackCommand) Help() string {
	return `The text that it replaces is kept as a version too.

Examples:

	supervisor knowledge versions desk identity
	supervisor knowledge rollback desk identity 2`
}

func (r *rollbackCommand) Run(ctx context.Context, c *console) error {
	if _, err := ask(ctx, c, r.Agent, wire.Rollback, wire.Rewind{Document: r.Document, Number: r.Number}); err != nil {
		return err
	}
	fmt.Fprintf(c.Out, "%s.md of %s has the text of version %d again\n", r.Document, r.Agent, r.Number)
	return nil
}
