package cli

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return `Examples:

	source <(supervisor completion bash)
	supervisor completion zsh > ~/.zfunc/_supervisor
	supervisor completion fish > ~/.config/fish/completions/supervisor.fish`
}

// Each script hands the line back to the supervisor, in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C supervisor supervisor",
	"zsh": `#compdef supervisor
compadd -- ${(f)"$(COMP_LINE="${words[1,CURRENT]}" supervisor)"}`,
	"fish": "complete -c supervisor -f -a '(env COMP_LINE=(commandline -cp) supervisor)'",
}

func (cmd completionCommand) Run(c *console) error {
	_, err := fmt.Fprintln(c.Out, completionScripts[cmd.Shell])
	return err
}
