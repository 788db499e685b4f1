package fleet

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

func (l *loader) pin(a *Agent, t agentTable) {
	key := AgentKey(a.Name)
	a.Pin = t.Pin
	switch {
	case t.Pin == "":
		l.fail(key.With("pin"), `is required: one URL, one folder, or "terminal"`)
		return
	case t.Pin == "terminal":
		a.PinKind = adapters.PinTerminal
	case strings.Contains(t.Pin, "://"):
		a.PinKind = adapters.PinURL
		if _, _, err := pinned.Address(t.Pin); err != nil {
			l.fail(key.With("pin"), "%v", err)
		} else if !a.Remote {
			a.Roots = l.transport(key, t.Pin, t.CA, a.HasSecret)
		}
	default:
		l.folder(a, t)
	}
	if a.PinKind != adapters.PinFolder && len(t.Writable) > 0 && !l.faulted[key.With("pin").String()] {
		l.fail(key.With("writable"), "only a folder has writable parts; remove this key")
	}
	if a.PinKind == adapters.PinFolder || a.PinKind == adapters.PinTerminal {
		for _, unused := range []string{"secret", "ca"} {
			if l.lines.has(key.With(unused)) {
				l.fail(key.With(unused), "only an agent pinned to a URL has a use for this key; remove it")
			}
		}
	}
}

func (l *loader) folder(a *Agent, t agentTable) {
	key, path := AgentKey(a.Name, "pin"), l.absolute(t.Pin)
	switch info, err := os.Stat(path); {
	case a.Remote:
	case errors.Is(err, fs.ErrNotExist):
		l.fail(key, `there is no folder %q; create it, or write a whole URL (https://...) or "terminal"`, path)
		return
	case err != nil:
		l.fail(key, "the folder %q cannot be opened: %v", path, withoutPath(err))
		return
	case !info.IsDir():
		l.fail(key, "%q is a file; pin the folder that holds it", path)
		return
	}
	if a.Pin, a.PinKind = path, adapters.PinFolder; !a.Remote {
		a.Pin = resolve(path)
	}
	for i, written := range t.Writable {
		key, part := AgentKey(a.Name, "writable", strconv.Itoa(i)), filepath.Clean(written)
		full := filepath.Join(a.Pin, part)
		info, err := os.Lstat(full)
		switch {
		case !filepath.IsLocal(written):
			l.fail(key, `%q is not inside the pinned folder; name a subfolder, such as "inbox"`, written)
		case !a.Remote && (resolve(full) != full || err == nil && !info.IsDir()):
			l.fail(key, "%q is a link or a file, or lies beyond a link; name a real subfolder", written)
		case !slices.Contains(a.Writable, part):
			a.Writable = append(a.Writable, part)
		}
	}
}

// WritableDirs returns the absolute paths of the folders that the agent may change.
func (a *Agent) WritableDirs() []string {
	dirs := make([]string, len(a.Writable))
	for i, part := range a.Writable {
		dirs[i] = filepath.Join(a.Pin, part)
	}
	return dirs
}
