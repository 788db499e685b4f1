package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
	"github.com/bulkhead/bulkhead/internal/supervisor/graph"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
)

type graphCommand struct {
	HTML bool `name:"html" xor:"format" help:"Print one self-contained page, with the audit's answers."`
	SVG  bool `name:"svg" xor:"format" help:"Print the page's picture alone."`
	JSON bool `name:"json" xor:"format" help:"Print JSON."`
}

func (graphCommand) Help() string {
	return `Prints Mermaid unless told otherwise. A fleet with a forbidden flow is still drawn, and the exit status is then 1.

Examples:

	supervisor graph > fleet.mmd
	supervisor graph --html > fleet.html`
}

func (cmd graphCommand) Run(ctx context.Context, c *console) error {
	p, err := plan.Survey(ctx, c.File)
	if err != nil {
		return err
	}
	defer p.Close()
	switch g := graph.New(p.Fleet, p.Flows); {
	case cmd.HTML:
		err = g.HTML(c.Out, graph.Review{
			Title: filepath.Base(p.Path), Audit: audit.Run(p, c.processes(ctx)), Refusals: p.Flows.Refusals, Warnings: p.Warnings,
		})
	case cmd.SVG:
		err = g.SVG(c.Out)
	case cmd.JSON:
		err = c.printJSON(g)
	default:
		_, err = io.WriteString(c.Out, g.Mermaid())
	}
	c.warn(p.Warnings)
	for _, refusal := range p.Flows.Refusals {
		fmt.Fprintln(c.Err, refusal)
	}
	if err == nil && len(p.Flows.Refusals) > 0 {
		return errReported
	}
	return err
}
