package launch

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func (e *ends) openDir(spec Spec) error {
	if spec.Dir == "" {
		return nil
	}
	if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
		return fmt.Errorf("create the agent's directory: %w", err)
	}
	dir, err := os.OpenFile(spec.Dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return fmt.Errorf("open the agent's directory: %w", err)
	}
	e.theirs = append(e.theirs, dir)
	e.grant.Write = append(e.grant.Write, dir)
	if spec.UID != 0 && statOf(dir).Uid != uint32(spec.UID) {
		if err := handOver(spec); err != nil {
			return fmt.Errorf("give %s to the agents' user: %w", spec.Dir, err)
		}
	}
	return dir.Chmod(0o700)
}

// handOver gives the agents' user a directory that is new, restored, or left by
// another user. It reads no file, stays inside, and passes over every kind of link.
// The directory itself comes last, so an interrupted handover is taken up again.
func handOver(spec Spec) error {
	root, err := os.OpenRoot(spec.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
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
	if err := root.MkdirAll(name, 0o755); err != nil {
		return err
	}
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	e.theirs = append(e.theirs, dir)
	e.grant.Write = append(e.grant.Write, dir)
	if spec.UID != 0 && statOf(dir).Uid == 0 {
		return dir.Chown(spec.UID, -1)
	}
	return nil
}
