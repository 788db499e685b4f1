// Package cli is the supervisor's command line.
//
// A command is a struct with a Run method, which may take a [context.Context] and
// a *console, and a Help method that gives examples. Results go to standard output
// and everything else to standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The exit statuses, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
	exitConfig  = 78
)

// errReported makes a command exit with status 1 after it has printed its findings.
var errReported = errors.New("the findings have been printed")

// usageError is a mistake in a command's arguments, which exits with status 2.
type usageError struct{ error }

type root struct {
	File    string           `short:"f" default:"${fleet}" placeholder:"FILE" predictor:"fleet" help:"The fleet file, or an installed fleet's name (default: BULKHEAD_FLEET, fleet.toml, or the only one installed)."`
	Host    string           `placeholder:"NAME" help:"Which of the fleet's hosts this machine is (default: BULKHEAD_HOST, the one that last ran here, or the machine's name)."`
	Version kong.VersionFlag `help:"Print the version."`

	Setup   setupCommands   `embed:"" group:"Set up a fleet"`
	Operate operateCommands `embed:"" group:"Operate it"`
	Review  reviewCommands  `embed:"" group:"Review it"`

	Knowledge knowledgeCommands `cmd:"" group:"Its memory" help:"Inspect, add to and take back what agents have learned."`
}

type setupCommands struct {
	Init       initCommand       `cmd:"" help:"Write a working, commented fleet."`
	Check      checkCommand      `cmd:"" help:"Validate the fleet, and show what each agent can do and who can reach it."`
	Graph      graphCommand      `cmd:"" help:"Draw the agents, pins, topics, levels and approval gates."`
	Cluster    clusterCommands   `cmd:"" help:"Set up the NATS cluster of a fleet that has several hosts."`
	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`
}

const description = `Runs a fleet of LLM agents, each confined to the one thing that it is pinned to.

To begin: supervisor init && supervisor run

Exit status: 0; 1 for a failure or a finding; 2 for usage; 78 for a bad configuration.`

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	var commands root
	parser := kong.Must(&commands, kong.Name("supervisor"), kong.Description(description),
		kong.Vars{"version": "supervisor " + wire.Version(), "fleet": defaultFile()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.BindFor(context.Background()))
	kongplete.Complete(parser, kongplete.WithPredictor("fleet", complete.PredictFiles("*.toml")))

	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
		parser.Stdout, parser.Exit = os.Stderr, func(int) { os.Exit(exitUsage) }
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	chosen, err := parser.Parse(args)
	if err != nil {
		return report(usageError{err})
	}
	file, err := chooseFile(chosen, commands.File)
	if err == nil && commands.Host != "" {
		err = os.Setenv(fleet.HostVariable, commands.Host)
	}
	if err != nil {
		return report(err)
	}
	return report(chosen.Run(&console{File: file, In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func report(err error) int {
	if err == nil {
		return 0
	}
	if bad, is := errors.AsType[*fleet.Error](err); is {
		fmt.Fprintln(os.Stderr, bad)
		return exitConfig
	}
	if _, is := errors.AsType[usageError](err); is {
		fmt.Fprintf(os.Stderr, "supervisor: %v\nSee `supervisor --help`.\n", err)
		return exitUsage
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "supervisor:", err)
	}
	return exitFailure
}

func defaultFile() string { return cmp.Or(os.Getenv("BULKHEAD_FLEET"), "fleet.toml") }
