package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// probesAtOnce bounds the agents that `check --connect` tries side by side.
const probesAtOnce = 4

type checkCommand struct {
	jsonFlag
	Connect bool `help:"Also try each pin and model with its secret. Nothing is posted."`
}

func (checkCommand) Help() string {
	return `A secret that is not set is a warning here, and an error with --connect, as it is for run.

Examples:

	supervisor check
	supervisor check --connect
	supervisor check -f /etc/bulkhead/home.toml --json`
}

type checkReport struct {
	OK       bool            `json:"ok"`
	Agents   []plan.Summary  `json:"agents"`
	Errors   []fleet.Problem `json:"errors"`
	Warnings []fleet.Problem `json:"warnings"`
	Trials   []plan.Trial    `json:"trials,omitempty"`
}

func (cmd checkCommand) Run(ctx context.Context, c *console) error {
	report := checkReport{Agents: []plan.Summary{}, Errors: []fleet.Problem{}, Warnings: []fleet.Problem{}}
	err := cmd.check(ctx, c, &report)
	bad, isBad := errors.AsType[*fleet.Error](err)
	if isBad {
		report.Errors = bad.Problems
	}
	report.OK = err == nil
	switch {
	case cmd.JSON && (report.OK || isBad || errors.Is(err, errReported)):
		return errors.Join(err, c.printJSON(report))
	case report.OK:
		fmt.Fprintf(c.Out, "%s is valid, with %d agent(s) and %d warning(s).\n", c.File, len(report.Agents), len(report.Warnings))
	}
	return err
}

// check fills in the report, and unless that is to be JSON, prints it as it goes.
func (cmd checkCommand) check(ctx context.Context, c *console, report *checkReport) error {
	p, err := plan.Load(ctx, c.File)
	if err != nil {
		return err
	}
	defer p.Close()
	out := io.Writer(c.Out)
	if cmd.JSON {
		out = io.Discard
	}
	for _, agent := range p.Agents {
		summary := p.Summarise(agent, time.Now())
		report.Agents = append(report.Agents, summary)
		printSummary(out, summary)
	}
	report.Warnings = append(report.Warnings, p.Warnings...)
	if !cmd.Connect {
		report.Warnings = append(report.Warnings, p.MissingSecrets()...)
	}
	c.warn(report.Warnings)
	if others := p.OtherHosts(); len(others) > 0 {
		fmt.Fprintf(out, "Flows were checked for the whole fleet. For their folders, binaries and secrets, run this also on: %s\n", strings.Join(others, ", "))
	}
	if !cmd.Connect {
		return nil
	}
	if err := cmp.Or(p.CheckHost(), p.CheckSecrets()); err != nil {
		return err
	}
	fmt.Fprintln(out, "Trying each pin and model; a model that has to load may take a while.")
	report.Trials = probeAll(ctx, p, terminal.Outside(c.Out, false))
	for _, trial := range report.Trials {
		printTrial(out, trial)
	}
	if slices.ContainsFunc(report.Trials, func(trial plan.Trial) bool { return trial.Result == plan.Failed }) {
		return errReported
	}
	return nil
}

func probeAll(ctx context.Context, p *plan.Plan, outside func(string) string) []plan.Trial {
	agents := p.Local().Agents
	byAgent := make([][]plan.Trial, len(agents))
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i, agent := range agents {
		probes.Go(func() error {
			byAgent[i] = p.Probe(ctx, agent)
			return nil
		})
	}
	_ = probes.Wait() // a failure is a trial's result
	trials := append(slices.Concat(byAgent...), tryCluster(ctx, p.Fleet)...)
	for i, trial := range trials {
		if trial.Detail != "" {
			trials[i].Detail = outside(trial.Detail)
		}
	}
	return trials
}

func printTrial(w io.Writer, trial plan.Trial) {
	fmt.Fprintf(w, "  %-8s %s's %s", trial.Result, trial.Agent, trial.Target)
	if trial.Cause != "" {
		fmt.Fprint(w, ": ", trial.Cause)
	}
	fmt.Fprintln(w)
	if trial.Remedy != "" {
		fmt.Fprintln(w, "           to fix:", trial.Remedy)
	}
	if trial.Detail != "" {
		fmt.Fprintln(w, "           detail:", trial.Detail)
	}
}
