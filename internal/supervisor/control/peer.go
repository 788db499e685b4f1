package control

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// maxAncestors bounds the walk up the process tree, which can change during it.
const maxAncestors = 1024

// peer is who the kernel says is calling.
type peer struct{ uid, pid int }

var errDescendant = errors.New("an agent may not use the control socket")

func peerOf(conn *net.UnixConn) (caller peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return caller, err
	}
	failed := raw.Control(func(fd uintptr) { caller, err = credentials(int(fd)) })
	return caller, errors.Join(failed, err)
}

func (p peer) allowed(owner int) error {
	if p.uid != 0 && p.uid != owner {
		return fmt.Errorf("only root and the supervisor's own user (uid %d) may control this fleet", owner)
	}
	// Every agent descends from the supervisor, and none is root.
	for pid, steps := p.pid, 0; pid > 1 && p.uid != 0 && steps < maxAncestors; steps++ {
		parent, err := parentOf(pid)
		if err != nil && steps == 0 {
			return fmt.Errorf("identify the caller: %w", err)
		}
		if parent == os.Getpid() {
			return errDescendant
		}
		pid = parent // zero for an ancestor that is hidden, which no agent is
	}
	return nil
}
