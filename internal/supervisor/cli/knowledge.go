package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/supervisor/control"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type knowledgeCommands struct {
	List     listCommand     `cmd:"" help:"List an agent's live lessons."`
	Search   searchCommand   `cmd:"" help:"Show the lessons that best match a query."`
	Import   importCommand   `cmd:"" help:"Add lessons from a JSON, Markdown or text file."`
	Distill  distillCommand  `cmd:"" help:"Learn from the exchanges since the last distillation."`
	Why      whyCommand      `cmd:"" help:"Show where a lesson came from."`
	Held     heldCommand     `cmd:"" help:"List the candidates that were refused."`
	Forget   forgetCommand   `cmd:"" help:"Retract one lesson, or all that came from a sender."`
	Versions versionsCommand `cmd:"" help:"List the texts that an agent's identity or rules have had."`
	Rollback rollbackCommand `cmd:"" help:"Go back to one of those texts."`
}

// ofAgent is the first argument of a command about one agent's knowledge.
type ofAgent struct {
	Agent string `arg:"" help:"The agent's name."`
}

// textFlags are those of a command that prints outside text.
type textFlags struct {
	jsonFlag
	Raw bool `help:"Print outside text exactly as it is."`
}

// ask makes one call to one agent, running or not.
func ask[In, Out any](ctx context.Context, c *console, agent string, method wire.Method[In, Out], in In) (out Out, err error) {
	err = c.control(func(client *control.Client) error {
		out, err = method.Call(ctx, client.Agent(agent), in)
		return c.agentError(agent, err)
	})
	return out, err
}

// preparer makes what an agent said fit to print.
type preparer func(text string) string

func (f textFlags) preparer(c *console) preparer { return terminal.Outside(c.Out, f.Raw) }

var plainWord = regexp.MustCompile(`^[\w.:/#@!+=-]{0,128}$`)

// word leaves an id or a sender as it is, so that a script can use it, unless it could
// hold a sentence.
func (p preparer) word(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return p(strings.ReplaceAll(word, "\n", " "))
}

func (p preparer) words(words []string) []string { return each(words, p.word) }

func (p preparer) source(from lessons.Source) lessons.Source {
	from.Traces, from.Senders, from.Import = p.words(from.Traces), p.words(from.Senders), p.word(from.Import)
	from.Merges, from.Corrects, from.Recalled = p.words(from.Merges), p.words(from.Corrects), p.words(from.Recalled)
	return from
}

func (p preparer) lesson(lesson wire.Lesson) wire.Lesson {
	return wire.Lesson{
		ID: p.word(lesson.ID), Text: p(lesson.Text), At: lesson.At, Audience: p.word(lesson.Audience), State: p.word(lesson.State),
		RetiredBy: p.word(lesson.RetiredBy), Senders: p.words(lesson.Senders), Sources: each(lesson.Sources, p.source),
	}
}

// each never returns nil, so that an empty list is printed as [].
func each[T any](items []T, prepare func(T) T) []T {
	prepared := make([]T, len(items))
	for at, item := range items {
		prepared[at] = prepare(item)
	}
	return prepared
}

// printQuoted prints facts on one line, and sets text behind a bar so that none of its
// lines can pass for another item.
func printQuoted(out io.Writer, text string, facts ...string) {
	fmt.Fprintf(out, "%s\n  | %s\n", joinFacts(facts...), strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  | "))
}

func joinFacts(facts ...string) string {
	var present []string
	for _, fact := range facts {
		if fact != "" {
			present = append(present, fact)
		}
	}
	return strings.Join(present, "  ")
}

func labelled(label string, words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return label + " " + strings.Join(words, ", ")
}

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateOnly)
}

func printLesson(out io.Writer, lesson wire.Lesson) {
	audience := "for everyone"
	if lesson.Audience != "" {
		audience = "for one audience"
	}
	printQuoted(out, lesson.Text, lesson.ID, day(lesson.At), audience, labelled("from", lesson.Senders...))
}

func sourceLine(from lessons.Source) string {
	episodes := strings.Fields(strings.Trim(fmt.Sprint(from.Episodes), "[]"))
	return joinFacts(day(from.At), labelled("from", from.Senders...), labelled("imported from", from.Import),
		labelled("episode", episodes...), labelled("trace", from.Traces...),
		labelled("corrects", from.Corrects...), labelled("merges", from.Merges...), labelled("had recalled", from.Recalled...))
}
