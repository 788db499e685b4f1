package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/plan"
	"github.com/bulkhead/bulkhead/internal/supervisor/recipes"
)

type initCommand struct {
	Recipe    string   `arg:"" optional:"" help:"starter (the default), brief, notes or triage."`
	Chat      string   `placeholder:"SERVICE" help:"terminal (the default), telegram, slack, matrix, mastodon, discord or irc."`
	ChatURL   string   `placeholder:"URL" help:"The chat's server, for Matrix, Mastodon and IRC."`
	User      string   `placeholder:"ID" help:"Your id on the chat service."`
	Room      string   `placeholder:"ID" help:"The room in which the bot listens and posts."`
	Model     string   `placeholder:"KIND" help:"keyword (the default), ollama, llama, openai or anthropic."`
	ModelURL  string   `placeholder:"URL" help:"The model's server, if not the usual one."`
	ModelName string   `placeholder:"NAME" help:"The model's name on that server."`
	Feed      []string `placeholder:"URL" sep:"none" help:"For brief: a feed. Repeat it for more."`
	Tracker   string   `placeholder:"URL" help:"For triage: a repository on Gitea, Forgejo or GitHub."`
	Yes       bool     `short:"y" help:"Ask nothing, and take the defaults."`
}

func (initCommand) Help() string {
	return `On a terminal, it asks for what the flags leave open. No file is ever replaced.

Examples:

	supervisor init
	supervisor init notes --chat telegram --user 42 --model ollama
	supervisor init brief --feed https://example.org/feed.xml -f home/fleet.toml
	supervisor init triage --tracker https://git.example.org/acme/shop --model llama`
}

func (cmd initCommand) Run(ctx context.Context, c *console) error {
	if err := recipes.Vacant(c.File); err != nil {
		return err
	}
	answers := recipes.Answers{
		Recipe: cmd.Recipe, Chat: cmd.Chat, ChatURL: cmd.ChatURL, User: cmd.User, Room: cmd.Room,
		Model: cmd.Model, ModelURL: cmd.ModelURL, ModelName: cmd.ModelName, Feeds: cmd.Feed, Tracker: cmd.Tracker,
	}
	if !cmd.Yes && term.IsTerminal(int(c.In.Fd())) && term.IsTerminal(int(c.Err.Fd())) {
		if err := recipes.Ask(c.In, c.Err, &answers); err != nil {
			return err
		}
	}
	draft, err := recipes.New(answers)
	if err != nil {
		return usageError{err}
	}
	created, err := draft.Write(c.File)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.Out, "Wrote %s (the %s recipe).\n", strings.Join(created, " and "), draft.Recipe)
	steps, err := nextSteps(draft, c.File)
	if err != nil {
		return err
	}
	if lacks := draft.Lacks(); lacks != "" {
		fmt.Fprintf(c.Out, "The keyword model cannot %s: for that, put a language model under [models.main].\n", lacks)
	}
	fmt.Fprintln(c.Out, "\nNext:")
	for i, step := range steps {
		fmt.Fprintf(c.Out, "  %d. %s\n", i+1, step)
	}
	return checkDraft(ctx, draft, c.File)
}

// checkDraft shows at once an answer that only an adapter can fault, such as a user's id.
func checkDraft(ctx context.Context, draft *recipes.Draft, path string) error {
	if draft.TrustedHost != "" {
		// As the operator has just been told to; nothing is dialled.
		if err := os.Setenv("TRUSTED_LLM_HOSTS", draft.TrustedHost); err != nil {
			return err
		}
	}
	p, err := plan.Load(ctx, path)
	if err == nil {
		p.Close()
	}
	return err
}

func nextSteps(draft *recipes.Draft, path string) ([]string, error) {
	text, err := draft.Text()
	if err != nil {
		return nil, err
	}
	var steps []string
	if bytes.Contains(text, []byte("CHANGE ME")) {
		steps = append(steps, "Fill in the lines of "+path+" that are marked CHANGE ME.")
	}
	if in := fleet.InstallationOf(path); in.Name != "" {
		return append(steps, installSteps(in, draft.Secrets(), draft.TrustedHost)...), nil
	}
	if host := draft.TrustedHost; host != "" {
		steps = append(steps, "Let the agents' text go to the model's host: export TRUSTED_LLM_HOSTS="+shellWord(host))
	}
	for _, name := range draft.Secrets() {
		if _, err := fleet.ReadSecret(name); err != nil {
			steps = append(steps, "Set a secret: export "+name+"=...")
		}
	}
	return append(steps,
		"See what each agent can do, and try its connections: supervisor check --connect"+fileFlag(path),
		"Start the fleet: "+howToStart(path),
		"Then "+draft.Try()), nil
}

// fileFlag is what a suggested command needs in order to find the fleet file.
func fileFlag(path string) string {
	if path == defaultFile() {
		return ""
	}
	return " -f " + shellWord(path)
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:@-]+$`)

func shellWord(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
