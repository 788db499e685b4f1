package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// printLessons prints a listing, or says on standard error that there is nothing in it.
func (f textFlags) printLessons(c *console, found []wire.Lesson, none string) error {
	found = each(found, f.preparer(c).lesson)
	if f.JSON {
		return c.printJSON(found)
	}
	for _, lesson := range found {
		printLesson(c.Out, lesson)
	}
	if len(found) == 0 {
		fmt.Fprintln(c.Err, none)
	}
	return nil
}

type listCommand struct {
	ofAgent
	textFlags
}

func (*listCommand) Help() string {
	return `The text has passed the forbidden list. On a terminal its control characters are made visible, and elsewhere it is wrapped. The JSON can be imported again. Like every knowledge command, it works with the fleet stopped.

Examples:

	supervisor knowledge list desk
	supervisor knowledge list desk --json > lessons.json`
}

func (l *listCommand) Run(ctx context.Context, c *console) error {
	// No store holds this many, so an agent that goes on is lying.
	const most = 10_000_000
	return c.control(func(client *control.Client) error {
		var all []wire.Lesson
		for len(all) < most {
			page, err := wire.Lessons.Call(ctx, client.Agent(l.Agent), len(all))
			if err != nil {
				return c.agentError(l.Agent, err)
			}
			if all = append(all, page.Lessons...); !page.More || len(page.Lessons) == 0 {
				break
			}
		}
		return l.printLessons(c, all, l.Agent+" has no lessons.")
	})
}

type searchCommand struct {
	ofAgent
	Query []string `arg:"" help:"A question, or some words."`
	Limit int      `default:"10" help:"How many to show."`
	textFlags
}

func (*searchCommand) Help() string {
	return `It ranks as a turn's recall does, but over the lessons of every audience.

Examples:

	supervisor knowledge search desk "When do we deploy?"
	supervisor knowledge search desk deploy --json`
}

func (s *searchCommand) Run(ctx context.Context, c *console) error {
	if s.Limit < 1 {
		return usageError{fmt.Errorf("--limit must be at least 1, not %d", s.Limit)}
	}
	found, err := ask(ctx, c, s.Agent, wire.Search, wire.Query{Text: strings.Join(s.Query, " "), Limit: s.Limit})
	if err != nil {
		return err
	}
	return s.printLessons(c, found, "No lesson matches.")
}

type whyCommand struct {
	ofAgent
	ID string `arg:"" help:"The lesson's id, as list and search show it."`
	textFlags
}

func (*whyCommand) Help() string {
	return `It shows the lesson, whatever its state, and then each lesson that it corrects or merges, with the senders, episodes and traces that each came from.

Examples:

	supervisor knowledge why desk 5c1e09a7d3b2
	episodes show data/agents/desk/episodes --trace TRACE`
}

func (w *whyCommand) Run(ctx context.Context, c *console) error {
	chain, err := ask(ctx, c, w.Agent, wire.Why, w.ID)
	if err != nil {
		return err
	}
	if chain = each(chain, w.preparer(c).lesson); w.JSON {
		return c.printJSON(chain)
	}
	for _, lesson := range chain {
		printQuoted(c.Out, lesson.Text, lesson.ID, lesson.State, labelled("by", lesson.RetiredBy))
		for _, from := range lesson.Sources {
			fmt.Fprintln(c.Out, "  source:", sourceLine(from))
		}
		if len(lesson.Sources) == 0 {
			fmt.Fprintln(c.Out, "  source: written into the file by a person")
		}
	}
	return nil
}

type heldCommand struct {
	ofAgent
	textFlags
}

func (*heldCommand) Help() string {
	return `A held candidate is never recalled. Its text has NOT passed the forbidden list. To keep one, reword it and import it.

Examples:

	supervisor knowledge held desk`
}

func (h *heldCommand) Run(ctx context.Context, c *console) error {
	held, err := ask(ctx, c, h.Agent, wire.HeldLessons, wire.None{})
	if err != nil {
		return err
	}
	p := h.preparer(c)
	held = each(held, func(one wire.Held) wire.Held {
		return wire.Held{Text: p(one.Text), Rule: p.word(one.Rule), Source: p.source(one.Source)}
	})
	if h.JSON {
		return c.printJSON(held)
	}
	for _, one := range held {
		printQuoted(c.Out, one.Text, "rule "+one.Rule, sourceLine(one.Source))
	}
	if len(held) == 0 {
		fmt.Fprintln(c.Err, h.Agent, "holds no refused candidates.")
	}
	return nil
}

// ofDocument is the arguments that name an agent's identity or rules.
type ofDocument struct {
	ofAgent
	Document lessons.Document `arg:"" enum:"identity,rules" help:"identity or rules."`
}

type versionsCommand struct {
	ofDocument
	textFlags
}

func (*versionsCommand) Help() string {
	return `Examples:

	supervisor knowledge versions desk identity`
}

func (v *versionsCommand) Run(ctx context.Context, c *console) error {
	versions, err := ask(ctx, c, v.Agent, wire.Versions, v.Document)
	if err != nil {
		return err
	}
	p := v.preparer(c)
	versions = each(versions, func(one wire.DocumentVersion) wire.DocumentVersion {
		one.Text, one.Origin, one.Senders = p(one.Text), p.word(one.Origin), p.words(one.Senders)
		return one
	})
	if v.JSON {
		return c.printJSON(versions)
	}
	for _, one := range versions {
		state := ""
		if one.Current {
			state = "current"
		} else if one.Retracted {
			state = "forgotten"
		}
		printQuoted(c.Out, one.Text, "version "+strconv.Itoa(one.Number), day(one.At), one.Origin, labelled("from", one.Senders...), state)
	}
	if len(versions) == 0 {
		fmt.Fprintf(c.Err, "%s has never had a text for its %s.\n", v.Agent, v.Document)
	}
	return nil
}
