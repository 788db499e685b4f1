package workspace

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
)

// watch collects what the kernel says has changed in a folder.
type watch struct {
	folder  folder
	path    string
	watcher *fsnotify.Watcher
	events  <-chan fsnotify.Event
	errors  <-chan error
	dirs    map[string]bool

	blind bool            // some folder has no watch, so changes must be looked for
	lost  bool            // the folders changed or events were dropped: scan everything
	dirty map[string]bool // files to read again
}

// restart drops every watch. One on a folder that has moved would go on reporting
// its old name.
func (w *watch) restart() {
	w.stop()
	*w = watch{folder: w.folder, path: w.path, dirs: map[string]bool{}, dirty: w.dirty, blind: true}
	if w.path == "" {
		return
	}
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		w.watcher, w.events, w.errors, w.blind = watcher, watcher.Events, watcher.Errors, false
	}
}

func (w *watch) stop() {
	if w.watcher != nil {
		_ = w.watcher.Close() // it holds nothing that could be lost
	}
}

func (w *watch) add(dir string) {
	if w.watcher == nil || w.dirs[dir] {
		return
	}
	// A folder that is gone or closed to the agent has nothing to index, and its
	// parent's watch tells when that changes.
	err := w.watcher.Add(filepath.Join(w.path, dir))
	w.dirs[dir] = err == nil
	w.blind = w.blind || err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}

// note records an event, and reports whether it matters.
func (w *watch) note(event fsnotify.Event) bool {
	name, err := filepath.Rel(w.path, event.Name)
	if err != nil || hidden(path.Base(name)) {
		return false
	}
	_, wasDir := w.dirs[name]
	if info, err := w.folder.Lstat(name); wasDir || err == nil && info.IsDir() {
		w.lost = true
	} else {
		w.dirty[name] = true
	}
	return true
}
