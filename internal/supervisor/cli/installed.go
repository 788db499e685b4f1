package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// chooseFile returns the fleet file that a command means, and for an installed fleet
// gives the command the secrets that the service has.
func chooseFile(chosen *kong.Context, file string) (string, error) {
	command, _, _ := strings.Cut(chosen.Command(), " ")
	named := os.Getenv("BULKHEAD_FLEET") != "" ||
		slices.ContainsFunc(chosen.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == "file" })
	switch info, err := os.Stat(file); {
	case err == nil && !info.IsDir():
	case named:
		file = fileOfName(file)
	case !slices.Contains([]string{"init", "run", "completion"}, command) && chosen.Command() != "cluster key":
		if file, err = onlyInstalled(file); err != nil {
			return "", err
		}
	}
	in := fleet.InstallationOf(file)
	if in.Name == "" {
		return file, nil
	}
	if command == "run" && os.Geteuid() == 0 && belongsToUser(in.Data) {
		return "", fmt.Errorf("root would leave files in %s that the service cannot use; start it with `%s`", in.Data, in.Systemctl("start"))
	}
	return file, adoptCredentials(in)
}

func fileOfName(name string) string {
	for _, in := range append(fleet.Installed(), fleet.ToInstall(name)) {
		if in.Name == name && name != "" {
			return in.File
		}
	}
	return name
}

func onlyInstalled(otherwise string) (string, error) {
	switch all := fleet.Installed(); len(all) {
	case 0:
		return otherwise, nil
	case 1:
		return all[0].File, nil
	default:
		var flags []string
		for _, in := range all {
			flags = append(flags, "-f "+in.Name)
		}
		return "", usageError{fmt.Errorf("several fleets are installed; choose one with %s", strings.Join(flags, " or "))}
	}
}

func belongsToUser(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Uid != 0
}

// adoptCredentials also takes the list of model hosts from the credentials, since a
// command could not see a variable that only the unit sets.
func adoptCredentials(in fleet.Installation) error {
	if os.Getenv("CREDENTIALS_DIRECTORY") == "" {
		if err := os.Setenv("CREDENTIALS_DIRECTORY", in.Credentials); err != nil {
			return err
		}
	}
	if hosts, unset := fleet.ReadSecret("TRUSTED_LLM_HOSTS"); unset == nil {
		return os.Setenv("TRUSTED_LLM_HOSTS", hosts)
	}
	return nil
}

// howToStart returns the command that starts the fleet.
func howToStart(file string) string {
	if in := fleet.InstallationOf(file); in.Name != "" {
		return in.Systemctl("start")
	}
	return "supervisor run" + fileFlag(file)
}

// installSteps are what follows `init` for a fleet that a unit will run.
func installSteps(in fleet.Installation, secrets []string, trustedHost string) (steps []string) {
	if trustedHost != "" {
		steps = append(steps, fmt.Sprintf("Let the agents' text go to the model's host: write %s in %s/TRUSTED_LLM_HOSTS", trustedHost, in.Credentials))
	}
	for _, name := range secrets {
		steps = append(steps, fmt.Sprintf("Put a secret in the file %s/%s", in.Credentials, name))
	}
	return append(steps,
		"See what each agent can do, and try its connections: supervisor check --connect -f "+in.Name,
		"Start the fleet, now and at each boot: "+in.Systemctl("enable --now"))
}
