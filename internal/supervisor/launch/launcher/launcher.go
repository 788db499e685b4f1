// Package launcher is the step between the supervisor and an agent. Started under
// [Name], the supervisor's own binary gives up its privileges, confines itself and
// becomes the agent.
//
// That happens while this package is initialised. It imports next to nothing, so Go
// initialises it before the message server and the other large packages, whose
// set-up would cost more than all the rest of an agent's start. It decides nothing:
// the supervisor sends it a finished [Plan]. It does nothing on other systems than Linux.
package launcher

import "unsafe"

// Name is the first argument of a launcher. The agent's own arguments follow.
const Name = "bulkhead-launcher"

// The launcher's own files, which follow those that the agent inherits.
const (
	PlanFD = 8 + iota // a socket: the Plan comes in, and a Failure or nothing goes out
	BinaryFD
	RulesetFD
)

// MaxFiles is how many files an agent may have open.
const MaxFiles = 1024

// Plan is what the launcher is to impose. Both ends are one binary, so it travels as it lies in memory.
type Plan struct {
	Parent       int
	UID, GID     int // zero to keep the supervisor's
	FolderFD     int // a folder that the agent must be able to read, or zero
	AddressSpace uint64
	Landlock     bool
	Ticket       uint64
	FilterSize   int
	Filter       [4096]byte
}

// Bytes is the plan's own memory.
func (p *Plan) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// Step is a part of the launch. A failure is reported as two bytes: the step and the errno.
type Step byte

// The steps.
const (
	ReadPlan Step = iota
	SetLimits
	ChangeUser
	ReadFolder
	FollowParent
	Landlock
	Seccomp
	Execute
)
