// Package confine states what the kernel lets an agent do: a Landlock ruleset for
// files, ports and signals, and a seccomp allow-list for system calls.
//
// It only builds the two; the launcher imposes them. Nothing turns them off. What
// the kernel cannot do is left out, and [Missing] names it.
package confine

import "os"

// Gap is a protection that this machine lacks. Its value is a stable id.
type Gap string

// The gaps.
const (
	NoLandlock    Gap = "landlock"
	NoTruncate    Gap = "landlock-truncate"
	NoSeccomp     Gap = "seccomp"
	NoMemoryLimit Gap = "memory-limit"
)

var gaps = map[Gap]struct{ cause, remedy string }{
	NoLandlock: {
		"there is no Landlock, so a hostile binary can read and change any file that its user can",
		"use Linux 6.2 or later, with landlock in the kernel's lsm= list and its system calls allowed",
	},
	NoTruncate: {
		"this Landlock cannot stop a hostile binary from emptying a file that it may only read",
		"use Linux 6.2 or later",
	},
	NoSeccomp: {
		"there is no seccomp filter, so a hostile binary can start processes and open connections",
		"use Linux on amd64 or arm64, with the seccomp system call allowed",
	},
	NoMemoryLimit: {"nothing holds a hostile binary to its memory limit", "use Linux"},
}

// Cause says what the gap lets a hostile binary do.
func (g Gap) Cause() string { return gaps[g].cause }

// Remedy says how to close the gap.
func (g Gap) Remedy() string { return gaps[g].remedy }

// Grant is all the files that one agent may reach.
type Grant struct {
	Read      []*os.File // folders
	Write     []*os.File // folders
	Libraries bool       // the C library and its loader, for a dynamically linked binary
}
