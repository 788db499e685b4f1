package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func (e *ends) openDir(spec Spec) error {
	if spec.Dir == "" {
		return nil
	}
	root, err := reachDir(spec)
	if err != nil {
		return fmt.Errorf("open the agent's directory %s: %w", spec.Dir, err)
	}
	defer root.Close()
	dir, err := e.grantWrite(root)
	if err != nil {
		return fmt.Errorf("open the agent's directory %s: %w", spec.Dir, err)
	}
	if spec.UID != 0 && statOf(dir).Uid != uint32(spec.UID) {
		if err := handOver(root, spec); err != nil {
			return fmt.Errorf("give %s to the agents' user: %w", spec.Dir, err)
		}
	}
	return dir.Chmod(0o700)
}

// reachDir creates and opens <data>/agents/<name>. The data directory may belong to
// a service's user, so root follows no link in it: that user would be handed the target.
func reachDir(spec Spec) (*os.Root, error) {
	base, rest := spec.Dir, "."
	if spec.UID != 0 {
		parent := filepath.Dir(spec.Dir)
		base, rest = filepath.Dir(parent), filepath.Join(filepath.Base(parent), filepath.Base(spec.Dir))
	}
	if err := os.MkdirAll(base, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return descend(root, rest, 0o700)
}

// descend creates and opens a folder below base, and follows no link on the way.
func descend(base *os.Root, path string, mode fs.FileMode) (*os.Root, error) {
	name, rest, deeper := strings.Cut(path, "/")
	if err := base.Mkdir(name, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	notFolder := fmt.Errorf("%s is a link or a file; put a real folder or a bind mount there", name)
	named, err := base.Lstat(name)
	if err != nil {
		return nil, err
	} else if !named.IsDir() {
		return nil, notFolder
	}
	below, err := base.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := below.Stat("."); err != nil || !os.SameFile(named, opened) {
		below.Close()
		return nil, cmp.Or(err, notFolder)
	}
	if !deeper {
		return below, nil
	}
	defer below.Close()
	return descend(below, rest, mode)
}

func (e *ends) grantWrite(root *os.Root) (*os.File, error) {
	dir, err := root.Open(".")
	if err == nil {
		e.theirs = append(e.theirs, dir)
		e.grant.Write = append(e.grant.Write, dir)
	}
	return dir, err
}

// handOver gives the agents' user a directory that is new, restored, or left by
// another user. It reads no file, stays inside, and passes over every kind of link.
// The directory itself comes last, so an interrupted handover is taken up again.
func handOver(root *os.Root, spec Spec) error {
	err := fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." || !entry.IsDir() && !entry.Type().IsRegular() {
			return err
		}
		file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		if stat := statOf(file); stat.Mode&syscall.S_IFMT != syscall.S_IFDIR && stat.Nlink != 1 {
			return nil
		}
		return file.Chown(spec.UID, spec.GID)
	})
	if err != nil {
		return err
	}
	return root.Chown(".", spec.UID, spec.GID)
}

// statOf is zero if the file cannot be examined.
func statOf(file *os.File) (stat syscall.Stat_t) {
	_ = syscall.Fstat(int(file.Fd()), &stat)
	return stat
}

func (e *ends) openFolder(spec Spec) error {
	if spec.Folder == "" {
		return nil
	}
	root, err := os.OpenRoot(spec.Folder)
	if err != nil {
		return fmt.Errorf("open the pinned folder: %w", err)
	}
	defer root.Close()
	folder, err := root.Open(".")
	if err != nil {
		return fmt.Errorf("open the pinned folder: %w", err)
	}
	e.theirs = append(e.theirs, folder)
	e.files[wire.FolderFD] = folder
	e.grant.Read = append(e.grant.Read, folder)
	for _, name := range spec.Writable {
		if err := e.openWritable(root, name, spec); err != nil {
			return fmt.Errorf("open the writable subfolder of %s: %w", spec.Folder, err)
		}
	}
	return nil
}

// openWritable gives a subfolder that belongs to root, but nothing in it, to the
// agents' user. Another user's subfolder keeps its owner.
func (e *ends) openWritable(root *os.Root, name string, spec Spec) error {
	writable, err := descend(root, name, 0o755)
	if err != nil {
		return err
	}
	defer writable.Close()
	dir, err := e.grantWrite(writable)
	if err != nil {
		return err
	}
	if spec.UID != 0 && statOf(dir).Uid == 0 {
		return dir.Chown(spec.UID, -1)
	}
	return nil
}
