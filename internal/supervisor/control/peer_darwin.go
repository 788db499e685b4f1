package control

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (peer, error) {
	found, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return peer{uid: int(found.Uid), pid: pid}, err
}

func parentOf(pid int) (int, error) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, err
	}
	return int(process.Eproc.Ppid), nil
}

// shortcut returns a short path to dir that holds until release.
func shortcut(dir string) (path string, release func(), err error) {
	private, err := os.MkdirTemp("/tmp", "bulkhead")
	if err != nil {
		return "", nil, err
	}
	path, release = filepath.Join(private, "data"), func() { os.RemoveAll(private) }
	if err := os.Symlink(dir, path); err != nil {
		release()
		return "", nil, err
	}
	return path, release, nil
}
