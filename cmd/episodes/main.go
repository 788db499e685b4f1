// Command episodes lets a person check and read an agent's episode log. It only
// reads, so it is safe beside a running agent.
package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// errFinding means that the command has already printed what is wrong.
var errFinding = errors.New("the log is not whole")

type commands struct {
	Verify  verifyCommand    `cmd:"" help:"Check that no record was changed, moved or removed."`
	Show    showCommand      `cmd:"" help:"Print the records, oldest first."`
	Version kong.VersionFlag `help:"Print the version."`
}

const description = `Check and read an agent's episode log. Nothing is changed, so the agent may be running.

Exit status: 0; 1 for a failure or a finding; 2 for usage.`

func main() {
	var cli commands
	parser := kong.Must(&cli, kong.Name("episodes"), kong.Description(description),
		kong.Vars{"version": "episodes " + version()}, kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "episodes: %v\nRun \"episodes --help\" for the commands and flags.\n", err)
		os.Exit(exitUsage)
	}
	if err := command.Run(); err != nil {
		if !errors.Is(err, errFinding) {
			fmt.Fprintln(os.Stderr, "episodes:", terminal.Visible(err.Error()))
		}
		os.Exit(exitFailure)
	}
}

// release is set by the Makefile, with -ldflags "-X".
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// openLog opens a log's directory, given it or the agent's directory that holds it.
func openLog(path string) (*os.Root, error) {
	dir, err := os.OpenRoot(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; run this as the agent's user or as root", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w; give a directory such as data/agents/NAME/episodes", err)
	}
	inner, err := dir.OpenRoot("episodes")
	if err == nil {
		return inner, dir.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return dir, nil
	}
	return nil, errors.Join(err, dir.Close())
}

// inspect refuses a directory that holds other things and no log, so that a wrong
// path does not pass for an empty log.
func inspect(dir *os.Root) (episodes.View, error) {
	view, err := episodes.Inspect(dir)
	if err != nil || view.Head().Seq > 0 {
		return view, err
	}
	all, err := fs.Glob(dir.FS(), "*")
	if err != nil {
		return view, err
	}
	days, err := fs.Glob(dir.FS(), "????-??-??.jsonl*")
	if err == nil && len(all) > 0 && len(days) == 0 {
		err = fmt.Errorf("%s holds no episode log; give a directory such as data/agents/NAME/episodes", dir.Name())
	}
	return view, err
}
