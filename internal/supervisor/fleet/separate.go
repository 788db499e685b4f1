package fleet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

// maxLinks bounds a chain of symbolic links, as the kernel does.
const maxLinks = 40

// guardedFile is something that no agent may be able to change or replace.
type guardedFile struct{ what, path string }

// guard notes a path that the fleet file names, and returns it made absolute.
func (l *loader) guard(what, path string) string {
	guarded := guardedFile{what, l.absolute(path)}
	if !slices.Contains(l.guarded, guarded) {
		l.guarded = append(l.guarded, guarded)
	}
	return guarded.path
}

// separate refuses pins that would give an agent a hold on the fleet itself.
func (l *loader) separate() {
	l.guard("the fleet file", l.Path)
	l.guard("the way to the data directory", l.Data)
	if self, err := os.Executable(); err == nil {
		l.guard("the supervisor's binary", self)
	}
	data, terminal := resolve(l.Data), map[string]string{} // by host
	credentials := os.Getenv("CREDENTIALS_DIRECTORY")
	for _, a := range l.Agents {
		key := AgentKey(a.Name, "pin")
		switch {
		case a.PinKind == adapters.PinTerminal && terminal[a.Host] != "":
			l.fail(key, "%s has the terminal already, and only one agent can; pin this one to a chat service", terminal[a.Host])
		case a.PinKind == adapters.PinTerminal:
			terminal[a.Host] = a.Name
		case a.PinKind != adapters.PinFolder, a.Remote:
		case Within(data, a.Pin):
			l.fail(key, "the folder contains the data directory %q, so the agent could read every agent's records; pin a subfolder, or move `data`", l.Data)
		case Within(a.Pin, data):
			l.fail(key, "the folder lies inside the data directory %q, which is private to the fleet; move the folder, or `data`", l.Data)
		case credentials != "" && (Within(resolve(credentials), a.Pin) || Within(a.Pin, resolve(credentials))):
			l.fail(key, "the folder holds the fleet's systemd credentials; pin another")
		default:
			l.guard("the way to "+a.Name+"'s folder", l.file.Agents[a.Name].Pin)
		}
	}
	l.keepOutOfReach()
}

func (l *loader) keepOutOfReach() {
	holds := map[string]guardedFile{} // by each folder on the way to one
	for _, guarded := range slices.Backward(l.guarded) {
		_, passed := follow(guarded.path)
		for _, dir := range passed {
			holds[dir] = guarded
		}
	}
	for _, a := range l.Local().Agents {
		for _, dir := range a.WritableDirs() {
			if guarded, found := holds[dir]; found && !l.faulted[AgentKey(a.Name, "pin").String()] {
				l.fail(AgentKey(a.Name, "writable"), "%q holds %s (%q), which the agent could then replace; move that, or make less writable", dir, guarded.what, guarded.path)
			}
		}
	}
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func resolve(path string) string {
	end, _ := follow(path)
	return end
}

// follow resolves the links in an absolute path, which need not exist, and lists
// each folder in which it looked up a name. Whoever can change one of those can
// change where the path leads.
func follow(path string) (end string, passed []string) {
	end = "/"
	names := strings.Split(path, "/")
	for links := 0; len(names) > 0; {
		name := names[0]
		names = names[1:]
		if name != "" && name != "." && name != ".." {
			passed = append(passed, end)
		}
		next := filepath.Join(end, name)
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			end = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			end = "/"
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return end, passed
}
