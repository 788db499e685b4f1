// Package launch starts an agent's binary, confined, and is the only code that
// starts a process.
//
// What runs is the sealed copy that was hashed. It is confined before its first
// instruction, holds only the files and secrets of its [Spec], and dies with the
// supervisor. No error from this package holds text that the agent wrote. Where
// confine.Missing lists a gap, the process runs without that protection.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// StartTimeout is how long a binary may take to answer the handshake.
const StartTimeout = 20 * time.Second

// DefaultMemory is the memory limit of a Spec that gives none.
const DefaultMemory = 1 << 30

// Spec is all that one agent's process gets.
type Spec struct {
	Name   string // shown by ps
	Binary *Binary
	// Dir is the agent's own directory, which Start creates. It is empty for a
	// process that only describes settings.
	Dir string
	// Folder is the pin, if that is a folder. Start creates the Writable subfolders.
	Folder   string
	Writable []string
	// TerminalIn and TerminalOut are the agent's ends of two pipes. They stay the
	// caller's, so that the same pipes can serve after a restart.
	TerminalIn, TerminalOut *os.File
	// The secrets are the process's whole environment.
	PinSecret, ModelSecret string
	// UID and GID are who the agent is when the supervisor is root, and must then be
	// set. Otherwise they are ignored.
	UID, GID int
	Routes   dial.Routes
	Memory   int64 // in bytes
	// Stderr is the file that keeps what the process prints. If empty, that is only counted.
	Stderr string
}

// starting bounds the starts under way, so that each of a thousand is still quick.
var starting = make(chan struct{}, 8*runtime.NumCPU())

// Start runs the binary and shakes hands with it. The context bounds only the start.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if err := spec.settle(); err != nil {
		return nil, err
	}
	select {
	case starting <- struct{}{}:
		defer func() { <-starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, StartTimeout, errSilent)
	defer cancel()
	ends, err := openEnds(spec)
	if err != nil {
		return nil, err
	}
	child, err := spawn(ctx, spec, ends)
	ends.closeTheirs()
	if err != nil {
		ends.closeOurs()
		return nil, err
	}
	p := supervise(child, spec, ends)
	client, err := wire.Connect(ctx, ends.calls)
	if err != nil {
		p.Kill()
		return nil, p.notAnAgent(err, spec)
	}
	p.attach(client)
	return p, nil
}

var errSilent = fmt.Errorf("no handshake came in %v", StartTimeout)

func (p *Process) notAnAgent(cause error, spec Spec) error {
	if errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	hint := "its main function must call agent.Main"
	if spec.Stderr != "" && p.StderrBytes() > 0 {
		hint += fmt.Sprintf(", and what it printed is in %s", spec.Stderr)
	}
	return fmt.Errorf("%s did not start as an agent: %w (%w); %s", spec.Binary.Path, cause, p.Err(), hint)
}

// settle fills in the defaults.
func (s *Spec) settle() error {
	if s.Memory <= 0 {
		s.Memory = DefaultMemory
	}
	if os.Geteuid() != 0 {
		s.UID, s.GID = 0, 0
	} else if s.UID == 0 || s.GID == 0 {
		return errors.New("an agent never runs as root or in its group; set `user` in the fleet file to another user")
	}
	return nil
}

func (s *Spec) environment() []string {
	env := []string{} // nil would mean the supervisor's own
	if s.PinSecret != "" {
		env = append(env, wire.PinSecretEnv+"="+s.PinSecret)
	}
	if s.ModelSecret != "" {
		env = append(env, wire.ModelSecretEnv+"="+s.ModelSecret)
	}
	return env
}

func (s *Spec) arguments(folderPath string) []string {
	args := []string{s.Binary.name(), wire.AgentArg + s.Name, fmt.Sprint(wire.MemoryArg, s.Memory)}
	if s.Folder != "" {
		args = append(args, wire.FolderArg+folderPath)
	}
	if s.TerminalIn != nil {
		args = append(args, wire.TerminalArg)
	}
	return args
}

func (s *Spec) workingDir() string {
	if s.Dir == "" {
		return "/"
	}
	return s.Dir
}
