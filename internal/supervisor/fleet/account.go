package fleet

import (
	"os"
	"os/user"
	"strconv"
)

// DefaultUser is who the agents are under root, unless the fleet file says otherwise.
const DefaultUser = "nobody"

const neverRoot = "agents never run as root; name another user, ideally one of their own"

// Account returns the ids that the agents run with: the supervisor's own, or if it
// is root, those of [Fleet.User]. The error is an *[Error].
func (f *Fleet) Account() (uid, gid int, err error) {
	if os.Geteuid() != 0 {
		return os.Geteuid(), os.Getegid(), nil
	}
	uid, gid, known := LookUpUser(f.User)
	switch {
	case !known:
		return 0, 0, Refuse([]Problem{f.Problem(Key{"user"}, "there is no user %q on this host; create it with `useradd --system`, or name another", f.User)})
	case uid == 0 || gid == 0:
		return 0, 0, Refuse([]Problem{f.Problem(Key{"user"}, "%q has root's user or group id, and %s", f.User, neverRoot)})
	}
	return uid, gid, nil
}

// LookUpUser finds a user by name or by number. A number needs no account, and is
// then its own group.
func LookUpUser(name string) (uid, gid int, known bool) {
	account, err := user.Lookup(name)
	if err != nil {
		account, err = user.LookupId(name)
	}
	if err != nil {
		account = &user.User{Uid: name, Gid: name}
	}
	userID, badUser := strconv.ParseInt(account.Uid, 10, 32)
	groupID, badGroup := strconv.ParseInt(account.Gid, 10, 32)
	// To the kernel, -1 means "unchanged".
	return int(userID), int(groupID), badUser == nil && badGroup == nil && userID != -1 && groupID != -1
}
