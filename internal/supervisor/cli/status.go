package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	watchPeriod   = 2 * time.Second
	statusTimeout = 30 * time.Second
	// notesShown keeps one agent's troubles from filling the screen.
	notesShown  = 5
	clearScreen = "\x1b[H\x1b[2J"
)

type statusCommand struct {
	jsonFlag
	Watch bool `short:"w" help:"Show it again every two seconds, until interrupted."`
}

func (*statusCommand) Help() string {
	return `Under the table is all that needs attention, each with its remedy: faults, waiting approvals, parked events, and the ids of senders who were not heard. The states are starting, running, degraded, backoff, stopped and failed. No message text is shown. The exit status is 0 whatever the states are.

Examples:

	supervisor status
	supervisor status --watch
	supervisor status --json | jq -r '.agents[] | select(.state != "running") | .name'`
}

func (s *statusCommand) Run(ctx context.Context, c *console) error {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	return c.control(func(client *control.Client) error {
		for {
			err := s.show(ctx, c, client)
			if !s.Watch {
				return err
			}
			if err != nil && ctx.Err() == nil {
				fmt.Fprintln(c.Err, "supervisor:", err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(watchPeriod):
			}
		}
	})
}

func (s *statusCommand) show(ctx context.Context, c *console, client *control.Client) error {
	ctx, cancel := context.WithTimeoutCause(ctx, statusTimeout, errors.New("the supervisor is not answering; it may be suspended"))
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	if s.JSON {
		return c.printJSON(status)
	}
	var screen bytes.Buffer
	if s.Watch && term.IsTerminal(int(c.Out.Fd())) {
		screen.WriteString(clearScreen)
	}
	printStatus(&screen, status, howToStart(c.File), time.Now())
	_, err = screen.WriteTo(c.Out)
	return err
}

func printStatus(w io.Writer, status daemon.Status, start string, now time.Time) {
	confinement := "full"
	if len(status.Missing) > 0 {
		confinement = "INCOMPLETE"
	}
	if status.Running {
		fmt.Fprintf(w, "The fleet has been running for %s (pid %d). Confinement: %s.\n", span(now.Sub(status.Since)), status.PID, confinement)
	} else {
		fmt.Fprintf(w, "The fleet is not running; start it with `%s`. Confinement: %s.\n", start, confinement)
	}
	for _, gap := range status.Missing {
		fmt.Fprintf(w, "  missing %s: %s; %s\n", gap.ID, gap.Cause, gap.Remedy)
	}
	printHosts(w, status)
	table := newTable(w)
	fmt.Fprintln(table, "\nAGENT\tSTATE\tPID\tRESTARTS\tBACKLOG\tAPPROVALS\tTOKENS TODAY\tLAST ACTIVE")
	for _, a := range status.Agents {
		if status.Running {
			fmt.Fprintln(table, statusRow(a, now))
		} else {
			fmt.Fprintf(table, "%s\t%s\t-\t-\t-\t-\t-\t-\n", a.Name, a.State)
		}
	}
	table.Flush()
	for _, a := range status.Agents {
		if notes := statusNotes(a, now); status.Running && len(notes) > 0 {
			fmt.Fprintf(w, "\n%s:\n  %s\n", a.Name, strings.Join(notes, "\n  "))
		}
	}
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func statusRow(a daemon.AgentStatus, now time.Time) string {
	pid, tokens, active := "-", "-", "-"
	if a.PID != 0 {
		pid = fmt.Sprint(a.PID)
	}
	if a.TokensPerDay != 0 {
		tokens = fmt.Sprintf("%d/%d", a.TokensToday, a.TokensPerDay)
	}
	if !a.LastActivity.IsZero() {
		active = span(now.Sub(a.LastActivity)) + " ago"
	}
	return fmt.Sprintf("%s\t%s\t%s\t%d\t%d\t%d\t%s\t%s", a.Name, a.State, pid, a.Restarts, a.Backlog+a.Unread, a.Approvals, tokens, active)
}

// statusNotes lists all that may be keeping an agent quiet.
func statusNotes(a daemon.AgentStatus, now time.Time) (notes []string) {
	if a.Reason != "" && (len(a.Problems) == 0 || a.Reason != a.Problems[0].Cause) {
		notes = append(notes, a.Reason)
	}
	if !a.Retry.IsZero() {
		notes = append(notes, fmt.Sprintf("  next try in %s, or at once with `supervisor start %s`", span(a.Retry.Sub(now)), a.Name))
	}
	// Each stuck item has a note of its own.
	problems := slices.DeleteFunc(slices.Clone(a.Problems), func(p daemon.Problem) bool { return p.Code == wire.Parked || p.Code == wire.Uncertain })
	notes = append(notes, few(problems, func(p daemon.Problem) string { return p.Cause + "\n    fix: " + p.Remedy })...)
	notes = append(notes, few(a.Stuck, func(s wire.Stuck) string { return stuckNote(s, now) })...)
	if a.Approvals > 0 {
		notes = append(notes, fmt.Sprintf("%d waiting for approval; see `supervisor approvals`", a.Approvals))
	}
	if len(a.Strangers) > 0 {
		ids := strings.Join(few(a.Strangers, func(id string) string { return `"` + id + `"` }), ", ")
		notes = append(notes, fmt.Sprintf("not heard, because not listed: %s\n    fix: add the id to users (a room's to rooms) under [agents.%s.adapter], then `supervisor reload`", ids, a.Name))
	}
	return append(notes, few(latestOfEach(a), func(p daemon.Problem) string { return "earlier: " + p.Cause + "; " + p.Remedy })...)
}

// latestOfEach leaves out the warnings that repeat a later one or a problem.
func latestOfEach(a daemon.AgentStatus) (kept []daemon.Problem) {
	for _, warning := range slices.Backward(a.Warnings) {
		same := func(p daemon.Problem) bool { return p.Cause == warning.Cause }
		if !slices.ContainsFunc(kept, same) && !slices.ContainsFunc(a.Problems, same) {
			kept = append(kept, warning)
		}
	}
	return kept
}

func stuckNote(s wire.Stuck, now time.Time) string {
	note := strings.TrimSpace(s.Kind + " " + s.ID + " " + s.Operation)
	if !s.At.IsZero() {
		note += ", " + span(now.Sub(s.At)) + " ago"
	}
	if s.Reason != "" {
		note += ": " + s.Reason.Cause()
	}
	return fmt.Sprintf("%s\n    fix: `supervisor retry %s` or `supervisor drop %[2]s`", note, s.ID)
}

func few[T any](items []T, describe func(T) string) (lines []string) {
	for _, item := range items[:min(len(items), notesShown)] {
		lines = append(lines, describe(item))
	}
	if len(items) > notesShown {
		lines = append(lines, fmt.Sprintf("and %d more (see --json)", len(items)-notesShown))
	}
	return lines
}

// span gives a length of time in one unit.
func span(d time.Duration) string {
	switch day := 24 * time.Hour; {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}
