package plan

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// The permissions that a folder must grant, as they are written for "others".
const (
	mayList   fs.FileMode = 0o5
	mayChange fs.FileMode = 0o7
)

// checkAccess warns of folders that the agents' user cannot use. It only warns,
// since an access control list may grant what the mode does not.
func (p *Plan) checkAccess(agent *fleet.Agent) {
	who, owner := "the agent", `"$USER"`
	if os.Geteuid() == 0 {
		who, owner = "the agent, which runs as "+p.User+",", p.User
	}
	if !p.permits(agent.Pin, mayList) {
		p.warn(fleet.AgentKey(agent.Name, "pin"), "%s cannot read the folder; run `chown -R %s %q`, or let others read it", who, owner, agent.Pin)
	}
	for _, dir := range agent.WritableDirs() {
		if !p.permits(dir, mayChange) {
			p.warn(fleet.AgentKey(agent.Name, "writable"), "%s cannot write there; run `chown -R %s %q`", who, owner, dir)
		}
	}
}

// permits is true of a folder that does not exist, which is created for the agent.
func (p *Plan) permits(dir string, wanted fs.FileMode) bool {
	info, err := os.Stat(dir)
	if err != nil {
		return os.IsNotExist(err)
	}
	if os.Geteuid() != 0 {
		return syscall.Access(dir, uint32(wanted)) == nil
	}
	mode := info.Mode().Perm()
	switch stat, known := info.Sys().(*syscall.Stat_t); {
	case !known:
	case int(stat.Uid) == p.UID, stat.Uid == 0 && wanted == mayChange: // root's writable folder is handed over
		mode >>= 6
	case int(stat.Gid) == p.GID:
		mode >>= 3
	}
	return mode&wanted == wanted
}
