package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/bulkhead/bulkhead/adapters"
)

// step is a point in a change.
type step int

const (
	prepared step = iota // nothing is recorded yet
	recorded             // the attempt is stored and the file is untouched
	applied              // the file is changed and the attempt does not say so
)

var errRaced = errors.New("someone changed it just now")

// change makes an append or a write happen once. It runs on the keeper.
func (w *workspace) change(call adapters.Call) (adapters.Result, error) {
	id := attemptID(call)
	a, err := w.journal.load(id)
	if err == nil && a != nil && !a.Done {
		a, err = w.resume(id, a)
	}
	if err == nil && a == nil {
		a, err = w.begin(id, call)
	}
	if err != nil {
		return adapters.Result{}, err
	}
	if !a.Done {
		w.reached(applied)
		a.Done, a.Added = true, nil
		w.keeper.index.refresh(unshown(a.Name))
		if err := w.journal.record(id, a); err != nil {
			return adapters.Result{}, err
		}
	}
	return a.result(), nil
}

// begin makes a change that has had no effect so far.
func (w *workspace) begin(id string, call adapters.Call) (*attempt, error) {
	p, err := w.plan(call)
	if err != nil {
		return nil, reject(err)
	}
	if err := w.keeper.news.expect(w.keeper.index, p.name, version(p.raw)); err != nil {
		return nil, untouched(p.name, err)
	}
	r := p.result()
	a := &attempt{Name: r.Receipt, Text: r.Text, Observed: r.Observed}
	if p.old.info != nil {
		a.Before = version(p.old.raw)
	}
	if p.added == nil || p.old.info == nil {
		return a, w.replace(id, a, p)
	}
	file, err := w.openToAppend(p.name)
	if errors.Is(err, fs.ErrPermission) {
		// Someone else's file in a writable folder can be replaced, as an editor would.
		return a, w.replace(id, a, p)
	} else if err != nil {
		return nil, untouched(p.name, err)
	}
	defer file.Close()
	return a, w.extend(id, a, p, file)
}

// untouched gives its outcome to an error after which the file is as it was.
func untouched(name string, err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENAMETOOLONG) {
		return adapters.Reject(fileError(name, err))
	}
	return adapters.Retry(fileError(name, err), 0)
}

func (w *workspace) openToAppend(name string) (*os.File, error) {
	return w.folder.OpenFile(name, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
}

// extend appends in place, in one write, so the file keeps its owner and whatever a
// person saved meanwhile.
func (w *workspace) extend(id string, a *attempt, p plan, file *os.File) error {
	a.Added, a.Offset, a.Copies = p.added, len(p.old.raw), bytes.Count(p.old.raw, p.added)
	w.reached(prepared)
	if err := w.journal.record(id, a); err != nil {
		return untouched(p.name, err)
	}
	w.reached(recorded)
	if !w.folder.unchanged(p.name, p.old) {
		return w.withdraw(id, a, errRaced)
	}
	// After an error here the outcome is unknown, and a repeat looks.
	if n, err := file.Write(p.added); err != nil {
		if info, _ := file.Stat(); info != nil && info.Size() == int64(a.Offset+n) && file.Truncate(int64(a.Offset)) == nil {
			return w.withdraw(id, a, err)
		}
		return fileError(p.name, err)
	}
	if err := file.Sync(); err != nil {
		return fileError(p.name, err)
	}
	if now, err := w.folder.Lstat(p.name); err != nil || !os.SameFile(now, p.old.info) {
		return fileError(p.name, errRaced)
	}
	return nil
}

// replace fills a scratch file beside the real one and renames it.
func (w *workspace) replace(id string, a *attempt, p plan) error {
	dir, mode := path.Dir(p.name), fs.FileMode(0o666)
	scratch := path.Join(dir, fmt.Sprintf("bulkhead-%s.tmp", id))
	var err error
	if p.old.info != nil {
		mode, err = mode&p.old.info.Mode(), w.journal.keep(p.name, p.old)
	} else {
		err = makeFolders(w.folder.Root, dir, 0o777)
	}
	if err == nil {
		err = fill(w.folder.Root, scratch, p.raw, mode)
	}
	if err != nil {
		return untouched(p.name, err)
	}
	a.Scratch = shown(scratch)
	w.reached(prepared)
	if err = syncFolder(w.folder.Root, dir); err == nil {
		err = w.journal.record(id, a)
	}
	if err != nil {
		return w.withdraw(id, a, err)
	}
	w.reached(recorded)
	if !w.folder.unchanged(p.name, p.old) {
		return w.withdraw(id, a, errRaced)
	}
	if err := w.folder.Rename(scratch, p.name); err != nil {
		return w.withdraw(id, a, err)
	}
	return syncFolder(w.folder.Root, dir)
}

// unchanged reports whether a file is still old, or still absent.
func (f folder) unchanged(name string, old note) bool {
	now, err := f.load(name)
	if old.info == nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return err == nil && os.SameFile(now.info, old.info) && bytes.Equal(now.raw, old.raw)
}

// withdraw ends an attempt that failed with no effect.
func (w *workspace) withdraw(id string, a *attempt, failure error) error {
	if err := w.discard(id, a); err != nil {
		failure = errors.Join(failure, err)
	}
	return untouched(unshown(a.Name), failure)
}

// discard removes the record first, since a scratch file that is gone means success.
func (w *workspace) discard(id string, a *attempt) error {
	if err := w.journal.forget(id); err != nil || a.Scratch == "" {
		return err
	}
	return remove(w.folder.Root, unshown(a.Scratch))
}
