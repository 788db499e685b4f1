package workspace

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
)

// resume looks at what an interrupted attempt did. It returns the attempt if its
// effect is now whole and on disk, and nil if it had none.
func (w *workspace) resume(id string, a *attempt) (*attempt, error) {
	look := w.finishAppend
	if a.Scratch != "" {
		look = w.finishReplace
	}
	happened, err := look(a)
	if err != nil {
		return nil, fileError(unshown(a.Name), err)
	}
	if !happened {
		return nil, w.discard(id, a)
	}
	return a, nil
}

func (w *workspace) finishReplace(a *attempt) (happened bool, _ error) {
	scratch := unshown(a.Scratch)
	if _, err := w.folder.Lstat(scratch); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// If a person removed the scratch file, the real one is still as it was.
	if now, err := w.folder.load(unshown(a.Name)); errors.Is(err, fs.ErrNotExist) && a.Before == "" ||
		err == nil && version(now.raw) == a.Before {
		return false, nil
	}
	return true, syncFolder(w.folder.Root, path.Dir(scratch))
}

// finishAppend looks for one more copy of the text than there was, wherever a
// person's edits have moved it. It completes a text that was cut short.
func (w *workspace) finishAppend(a *attempt) (happened bool, _ error) {
	name := unshown(a.Name)
	now, err := w.folder.load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var missing []byte
	switch end := now.raw[min(a.Offset, len(now.raw)):]; {
	case bytes.Count(now.raw, a.Added) > a.Copies:
	case len(end) > 0 && bytes.HasPrefix(a.Added, end) && version(now.raw[:a.Offset]) == a.Before:
		missing = a.Added[len(end):]
	default:
		return false, nil
	}
	file, err := w.openToAppend(name)
	if err != nil {
		return false, err
	}
	_, err = file.Write(missing)
	return true, errors.Join(err, file.Sync(), file.Close())
}
