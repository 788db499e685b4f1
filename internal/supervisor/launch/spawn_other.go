//go:build !linux

package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// sealedCopy is as near as this system comes: a read-only file that only this user could replace.
func sealedCopy(name string, source io.Reader) (*os.File, error) {
	parent := ""
	if os.Geteuid() == 0 {
		parent = "/tmp" // root's own temporary folder is closed to the agents' user
	}
	dir, err := os.MkdirTemp(parent, "bulkhead")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err == nil {
		_, err = io.Copy(file, source)
		err = errors.Join(err, file.Chmod(0o555), file.Close(), os.Chmod(dir, 0o711))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return os.Open(path)
}

func discard(file *os.File) error {
	return errors.Join(file.Close(), os.RemoveAll(filepath.Dir(file.Name())))
}

func (*Binary) inspect() error { return nil }

// spawn starts the binary itself. There is no parent-death signal here: an agent
// exits when its connection to the supervisor ends.
func spawn(_ context.Context, spec Spec, e *ends) (*os.Process, error) {
	folder, err := filepath.Abs(spec.Folder)
	if err != nil {
		return nil, err
	}
	sys := &syscall.SysProcAttr{Setsid: true}
	if spec.UID != 0 {
		sys.Credential = &syscall.Credential{Uid: uint32(spec.UID), Gid: uint32(spec.GID)}
	}
	attr := &os.ProcAttr{Dir: spec.workingDir(), Env: spec.environment(), Files: e.files[:], Sys: sys}
	child, err := os.StartProcess(spec.Binary.file.Name(), spec.arguments(folder), attr)
	if errors.Is(err, os.ErrPermission) && spec.UID != 0 {
		return nil, fmt.Errorf("execute %s: %w; on this system, run the supervisor as an ordinary user", spec.Binary.Path, err)
	} else if err != nil {
		return nil, fmt.Errorf("execute %s: %w", spec.Binary.Path, err)
	}
	return child, nil
}

// watchMemory has nothing to read here; confine.Missing says so.
func watchMemory(*Process) (stop func()) { return func() {} }
