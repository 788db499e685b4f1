// Package workspace is the adapter for one folder of notes: search, read and list,
// and inside its writable subfolders, append and write.
//
// It touches nothing outside the folder, and leaves alone hidden files, binaries,
// special files and links that lead out. A change happens once however often it is
// attempted, and a file is replaced only by a model that has read it as it now is.
//
// Editors take no locks, so an edit saved in the instant between the last check and
// the rename of a write is lost. The adapter cannot tell which of the folder's files
// another program will run.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

// settings is the adapter's table in the fleet file.
type settings struct {
	News bool `toml:"news"` // raise an event when someone else changes a file
}

type workspace struct {
	settings
	writable []string

	folder  folder
	journal journal
	keeper  *keeper
	// reached is told of each step of a change after which a crash matters.
	reached func(step)
}

// New makes the adapter. It is an [adapters.New].
func New(s adapters.Settings) (adapters.Adapter, error) {
	if s.PinKind != adapters.PinFolder {
		return nil, &adapters.SettingError{Key: []string{"pin"}, Problem: `a workspace is pinned to a folder, such as "./notes"`}
	}
	w := &workspace{reached: func(step) {}}
	if err := s.Decode(&w.settings); err != nil {
		return nil, err
	}
	for _, sub := range s.Writable {
		name := path.Clean(sub)
		if sub == "" || !filepath.IsLocal(name) || hiddenPath(name) {
			problem := fmt.Sprintf(`%q cannot be writable: name a subfolder that is not hidden, such as "inbox"`, sub)
			return nil, &adapters.SettingError{Key: []string{"writable"}, Problem: problem}
		}
		w.writable = append(w.writable, name)
	}
	return w, nil
}

// Describe offers append and write only if there is a writable subfolder.
func (w *workspace) Describe() adapters.Description {
	file := adapters.Param{Name: "path", Type: adapters.Text, About: "Relative to the folder", MaxLength: maxPath}
	within, text := file, adapters.Param{Name: "text", Type: adapters.Text, MaxLength: maxText}
	within.Optional = true
	operations := []adapters.Operation{{
		Name:   "search",
		About:  "Search the folder's notes and documents for the passages that best answer a question, each with its file and line",
		Params: []adapters.Param{{Name: "query", Type: adapters.Text, MaxLength: maxQuery}},
	}, {
		Name:   "read",
		About:  "Read one file",
		Params: []adapters.Param{file, {Name: "line", Type: adapters.Integer, About: "The line to start at", Optional: true}},
	}, {
		Name:   "list",
		About:  "List the files in the folder or in a subfolder",
		Params: []adapters.Param{within},
	}}
	if len(w.writable) > 0 {
		file.About = "A file inside " + w.writableNames()
		operations = append(operations, adapters.Operation{
			Name: "append", About: "Add text to the end of a file, which is created if need be",
			Params: []adapters.Param{file, text}, Changes: true, Repeatable: true,
		}, adapters.Operation{
			Name: "write", About: "Create a file, or replace the whole of one that you have just read",
			Params: []adapters.Param{file, text}, Changes: true, Repeatable: true,
		})
	}
	return adapters.Description{Operations: operations, Events: w.News}
}

func (w *workspace) writableNames() string { return strings.Join(w.writable, "/ or ") + "/" }

// Open returns at once. Searches and changes wait until the folder is indexed.
func (w *workspace) Open(ctx context.Context, surface adapters.Surface) error {
	if surface.Folder == nil || surface.Private == nil {
		return errors.New("a workspace needs its folder and a private one")
	}
	w.folder, w.journal = folder{surface.Folder}, journal{surface.Private}
	w.keeper = newKeeper(surface)
	if w.News {
		var err error
		if w.keeper.news, err = loadNews(surface.Private); err != nil {
			return err
		}
	}
	go w.keeper.run(ctx)
	return nil
}

// Perform runs one operation.
func (w *workspace) Perform(ctx context.Context, call adapters.Call) (result adapters.Result, err error) {
	if err := ctx.Err(); err != nil {
		return result, adapters.Retry(err, 0)
	}
	switch call.Operation {
	case "read":
		result, err = w.folder.read(call.Args["path"], call.Args["line"])
		return result, reject(err)
	case "list":
		result.Text, err = w.folder.list(call.Args["path"])
		return result, reject(err)
	case "search":
		err = w.keeper.do(ctx, func() error {
			result.Text = w.keeper.index.search(call.Args["query"])
			return nil
		})
	case "append", "write":
		err = w.keeper.do(ctx, func() (err error) {
			result, err = w.change(call)
			return err
		})
	default:
		err = reject(errors.New("the workspace has no such operation"))
	}
	return result, err
}

func reject(err error) error {
	if err == nil {
		return nil
	}
	return adapters.Reject(err)
}

// Probe checks that the folder can be listed and that each writable subfolder is one.
func (w *workspace) Probe(context.Context) error {
	if _, err := w.folder.entries("."); err != nil {
		return fmt.Errorf("the folder cannot be listed: %w; let the agent's user read it", cause(err))
	}
	for _, sub := range w.writable {
		if info, err := w.folder.Lstat(sub); err != nil || !info.IsDir() {
			return fmt.Errorf("the writable subfolder %s is missing or is not a real folder; create it", shown(sub))
		}
	}
	return nil
}

// cause strips the operation and the paths from a file system's error.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}
