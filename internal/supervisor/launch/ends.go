package launch

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// ends is everything that is opened for one process.
type ends struct {
	calls, dials *net.UnixConn
	output       *os.File

	files  [wire.TerminalOutFD + 1]*os.File // the process's, by descriptor
	null   *os.File
	grant  confine.Grant
	theirs []*os.File // to close once the process has started
}

func openEnds(spec Spec) (*ends, error) {
	e := &ends{grant: confine.Grant{Libraries: spec.Binary.dynamic}}
	for _, open := range []func(Spec) error{e.openChannels, e.openTerminal, e.openDir, e.openFolder} {
		if err := open(spec); err != nil {
			e.closeTheirs()
			e.closeOurs()
			return nil, err
		}
	}
	for fd, file := range e.files {
		if file == nil {
			e.files[fd] = e.null
		}
	}
	return e, nil
}

func (e *ends) openChannels(Spec) error {
	var errs [4]error
	e.null, errs[0] = os.Open(os.DevNull)
	e.output, e.files[1], errs[1] = os.Pipe()
	e.calls, e.files[wire.CallsFD], errs[2] = dial.Pair()
	e.dials, e.files[wire.DialsFD], errs[3] = dial.Pair()
	e.files[2] = e.files[1]
	e.theirs = append(e.theirs, e.null, e.files[1], e.files[wire.CallsFD], e.files[wire.DialsFD])
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("open the agent's channels: %w; raise the limit on open files", err)
	}
	return nil
}

// openTerminal takes only pipes: whoever holds the terminal itself can read all that is typed at it.
func (e *ends) openTerminal(spec Spec) error {
	if spec.TerminalIn == nil {
		return nil
	}
	for _, end := range []*os.File{spec.TerminalIn, spec.TerminalOut} {
		if info, err := end.Stat(); err != nil || info.Mode().Type() != os.ModeNamedPipe {
			return errors.New("an agent's terminal must be two pipes")
		}
	}
	e.files[wire.TerminalInFD], e.files[wire.TerminalOutFD] = spec.TerminalIn, spec.TerminalOut
	return nil
}

func (e *ends) closeTheirs() {
	for _, file := range e.theirs {
		file.Close()
	}
}

func (e *ends) closeOurs() {
	e.output.Close()
	for _, conn := range []*net.UnixConn{e.calls, e.dials} {
		if conn != nil {
			conn.Close()
		}
	}
}
