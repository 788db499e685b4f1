package control

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (peer, error) {
	found, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	return peer{uid: int(found.Uid), pid: int(found.Pid)}, nil
}

func parentOf(pid int) (parent int, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The process's name comes first, in brackets, and may hold any character.
	var state string
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent, err
}

// shortcut returns a short path to dir that holds until release.
func shortcut(dir string) (path string, release func(), err error) {
	opened, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d", opened.Fd()), func() { opened.Close() }, nil
}
