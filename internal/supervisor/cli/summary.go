package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// maxSummaryLines bounds each list in an agent's summary; the JSON has it whole.
const maxSummaryLines = 20

func printSummary(w io.Writer, s plan.Summary) {
	row := func(label string, lines ...string) {
		if more := len(lines) - maxSummaryLines; more > 0 {
			lines = append(lines[:maxSummaryLines], fmt.Sprintf("and %d more; --json lists them all", more))
		}
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(w, "  %-14s %s\n", label, terminal.Visible(line))
				label = ""
			}
		}
	}
	level := s.Level.String()
	if s.Handles > s.Level {
		level += fmt.Sprintf(", and takes on %s from what it reads", s.Handles)
	}
	fmt.Fprintln(w, s.Name)
	row("host", s.Host)
	row("pin", s.Pin+" ("+s.Run+")")
	row("level", level)
	row("model", cmp.Or(s.Model, "none; it only relays"))
	row("unattended", cmp.Or(powerNames(s.Can, false), "nothing"))
	row("with approval", powerNames(s.Can, true))
	row("writable", strings.Join(s.Writable, ", "))
	row("publishes", publications(s.Publishes)...)
	row("reached by", sourceLines(s.ReachedBy)...)
	for _, runs := range s.Schedules {
		lines := []string{runs.Cron + " in " + runs.Zone}
		for _, at := range runs.Next {
			lines = append(lines, "next "+at.Format("Mon 2006-01-02 15:04 MST"))
		}
		row("schedule", lines...)
	}
	fmt.Fprintln(w)
}

func powerNames(powers []flows.Power, approval bool) string {
	var names []string
	for _, power := range powers {
		switch {
		case power.Approval != approval:
		case power.Changes && !approval:
			names = append(names, power.Name+" (a change)")
		case power.SendsText && !power.Changes && power.Name != flows.Reply:
			names = append(names, power.Name+" (sends text out)")
		default:
			names = append(names, power.Name)
		}
	}
	return strings.Join(names, ", ")
}

func publications(edges []flows.Edge) []string {
	notes := map[flows.Gate]string{flows.OneOf: " (fixed values only)", flows.Approval: " (with approval)"}
	var lines []string
	for _, edge := range edges {
		lines = append(lines, cmp.Or(edge.Topic, "files")+" to "+edge.To+notes[edge.Gate])
	}
	slices.Sort(lines)
	return lines
}

func sourceLines(sources []flows.Source) []string {
	var lines []string
	for _, source := range sources {
		line := source.Origin
		if source.Outside {
			line += " (outside text)"
		}
		if len(source.Path) > 0 {
			line += ", by " + source.Path.String()
		}
		if source.Approved {
			line += ", with approval"
		}
		lines = append(lines, line)
	}
	return lines
}
