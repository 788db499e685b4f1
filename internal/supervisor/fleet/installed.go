package fleet

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

// These must agree with the units in deploy/systemd. A user's folders ignore the XDG
// variables, since a shell and the service manager may set them differently.
const (
	systemFleets = "/etc/bulkhead"
	userFleets   = "/.config/bulkhead"
	serviceUser  = "bulkhead"
	// credentialPrefix is what systemd puts before the name of each file in a unit's folder of credentials.
	credentialPrefix = "fleet_"
)

var installedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// Installation is a fleet that a systemd unit runs. Its places follow from the path
// of its file alone, so that the service and every command agree on them.
type Installation struct {
	Name        string
	File        string
	Credentials string // a folder with a file for each secret
	Data        string // the default of `data`
	Folders     string // where the service may write to pinned folders
	User        string // the system unit's user; empty for a user's own unit
}

// InstallationOf returns the zero Installation unless the fleet file lies where a unit looks.
func InstallationOf(file string) Installation {
	file, err := filepath.Abs(file)
	name, isTOML := strings.CutSuffix(filepath.Base(file), ".toml")
	if err != nil || !isTOML || !installedName.MatchString(name) {
		return Installation{}
	}
	dir := filepath.Dir(file)
	in := Installation{Name: name, File: file, Credentials: filepath.Join(dir, name+".credentials")}
	switch home, inHome := strings.CutSuffix(dir, userFleets); {
	case dir == systemFleets:
		in.Data, in.Folders, in.User = "/var/lib/bulkhead/"+name, "/srv/bulkhead/"+name, serviceUser
	case inHome:
		in.Data, in.Folders = home+"/.local/state/bulkhead/"+name, home+"/.local/share/bulkhead/"+name
	default:
		return Installation{}
	}
	return in
}

// Systemctl returns the command that does something, such as "start", to the fleet's unit.
func (in Installation) Systemctl(verb string) string {
	if in.User == "" {
		verb = "--user " + verb
	}
	return "systemctl " + verb + " bulkhead@" + in.Name
}

// Installed lists the caller's own installed fleets, then the system's.
func Installed() (all []Installation) {
	for _, dir := range slices.Compact([]string{ownFleets(), systemFleets}) {
		entries, _ := os.ReadDir(dir) // most hosts have neither folder
		for _, entry := range entries {
			if in := InstallationOf(filepath.Join(dir, entry.Name())); in.Name != "" {
				all = append(all, in)
			}
		}
	}
	return all
}

// ToInstall returns where the caller would install a fleet of that name, or the zero
// Installation if it is not a name.
func ToInstall(name string) Installation {
	if !installedName.MatchString(name) {
		return Installation{}
	}
	return InstallationOf(filepath.Join(ownFleets(), name+".toml"))
}

func ownFleets() string {
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		return filepath.Join(home, userFleets)
	}
	return systemFleets
}

// dataDir returns the data directory, given what the file says.
func (l *loader) dataDir(written string) string {
	return l.absolute(cmp.Or(written, InstallationOf(l.Path).Data, "data"))
}

// installed finds what would work in a shell and not under the fleet's unit.
func (l *loader) installed() {
	in := InstallationOf(l.Path)
	if in.User != "" && Within(l.Data, systemFleets) {
		l.fail(Key{"data"}, "the service cannot write under %s; remove this key, and the data goes to %s", systemFleets, in.Data)
	}
	for _, a := range l.Local().Agents {
		if in.Name != "" && a.PinKind == adapters.PinTerminal {
			l.warn(AgentKey(a.Name, "pin"), "a service has no terminal, so under systemd the fleet would stop at once; pin a chat service")
		}
		if in.Name != "" && a.PinKind == adapters.PinFolder && (Within(resolve(in.Credentials), a.Pin) || Within(a.Pin, resolve(in.Credentials))) {
			l.fail(AgentKey(a.Name, "pin"), "the folder holds the fleet's secrets, in %s; pin another", in.Credentials)
		}
	}
}
