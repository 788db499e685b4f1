package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

const maxText = 65_536 // characters in one append or write

// plan is a change that is allowed, and the exact bytes that it makes.
type plan struct {
	name  string
	old   note
	added []byte // for an append
	raw   []byte // the whole file afterwards
	// observed says that the model knows all of raw.
	observed bool
}

// Check says why an append or a write would be refused as things stand.
func (w *workspace) Check(call adapters.Call) error {
	if call.Operation != "append" && call.Operation != "write" {
		return nil
	}
	if begun, err := w.journal.load(attemptID(call)); err != nil || begun != nil {
		return err
	}
	_, err := w.plan(call)
	return reject(err)
}

func (w *workspace) plan(call adapters.Call) (plan, error) {
	name, old, err := w.target(call.Args["path"])
	if err != nil {
		return plan{}, err
	}
	seen, wasRead := call.Observed[shown(name)]
	p := plan{name: name, old: old, observed: old.info == nil || seen == version(old.raw)}
	switch text := call.Args["text"]; {
	case strings.Contains(text, "\x00"):
		err = errors.New("the text has a NUL character, which would make the file a binary")
	case call.Operation == "append":
		err = p.appending(text)
	case old.info == nil && wasRead:
		err = errors.New("someone has removed it since you read it")
	case p.observed:
		err = p.replacing(text)
	case wasRead:
		err = errors.New("someone has changed it since you read it; read it again")
	case len(old.text) > maxPage:
		err = errors.New("it is too long to read whole, so it cannot be replaced; append to it")
	default:
		err = errors.New("it exists; read it before you replace it, or append to it")
	}
	if err == nil && len(p.raw) > maxFile {
		err = fmt.Errorf("it would be larger than %d MiB; use another file", maxFile>>20)
	}
	if err != nil {
		return plan{}, fileError(name, err)
	}
	return p, nil
}

// target returns the file that a change names, if it is one that may be changed.
func (w *workspace) target(given string) (string, note, error) {
	if len(w.writable) == 0 {
		return "", note{}, errors.New("the folder is read-only")
	}
	name, err := w.folder.resolve(given)
	if err != nil {
		return "", note{}, err
	}
	if !slices.ContainsFunc(w.writable, func(dir string) bool { return inside(name, dir) }) {
		return "", note{}, fmt.Errorf("%s may not be changed; give a file inside %s", shown(name), w.writableNames())
	}
	old, err := w.folder.load(name)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && (shown(name) != name || strings.HasSuffix(given, "/")):
		err = errors.New("give a new file a name of printable characters")
	case missing:
		return name, note{}, nil
	case err != nil:
	case old.info.Mode()&0o111 != 0:
		err = errors.New("it is executable, and those are left alone")
	case old.info.Mode()&0o222 == 0:
		err = errors.New("it is marked read-only")
	case old.garbled():
		err = errors.New("it is not UTF-8; a person must first save it as UTF-8")
	default:
		return name, old, nil
	}
	return "", note{}, fileError(name, err)
}

// appending adds text as whole lines, saved as the rest of the file is.
func (p *plan) appending(text string) (err error) {
	if isBlank(text) {
		return errors.New("there is no text to append")
	}
	if text = unixLines(text); !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if p.old.text != "" && !strings.HasSuffix(p.old.text, "\n") {
		text = "\n" + text
	}
	p.added, err = p.old.encode(text)
	p.raw = slices.Concat(p.old.raw, p.added)
	return err
}

func (p *plan) replacing(text string) error {
	mark, _ := p.old.saved()
	encoded, err := p.old.encode(text)
	p.raw = append([]byte(mark), encoded...)
	return err
}

// result is what the model is told once the change is on disk.
func (p plan) result() adapters.Result {
	r := adapters.Result{Receipt: shown(p.name)}
	switch {
	case p.old.info == nil:
		r.Text = fmt.Sprintf("Created %s.", r.Receipt)
	case p.added != nil:
		r.Text = fmt.Sprintf("Appended to %s.", r.Receipt)
	default:
		r.Text = fmt.Sprintf("Replaced %s. The old version is kept.", r.Receipt)
	}
	if p.observed {
		r.Observed = map[string]string{r.Receipt: version(p.raw)}
	}
	return r
}
