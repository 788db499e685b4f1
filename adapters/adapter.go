// Package adapters is the contract between the agent runtime and the one outside
// surface of an agent: a chat service, an API or a folder.
//
// An adapter sees no episode log, bus or model. The runtime logs, retries, asks
// for approval and validates arguments; the adapter lists its operations and
// performs them. It may also implement [Source], [Replier], [Checker] and [Prober].
package adapters

import (
	"context"
	"io"
	"os"

	"github.com/bulkhead/bulkhead/pinned"
)

// New makes an adapter from its settings. It checks them and touches nothing
// outside, because `supervisor check` calls it with no pin.
type New func(Settings) (Adapter, error)

// Adapter is one outside surface. Its methods may be called concurrently.
type Adapter interface {
	// Describe says what the adapter can do. The answer never changes.
	Describe() Description
	// Open hands over the surface, once, before any other call but Describe. It
	// must not need the network. Work that it starts ends with ctx.
	Open(ctx context.Context, surface Surface) error
	// Perform runs one operation. See [OutcomeOf] for what an error means.
	Perform(ctx context.Context, call Call) (Result, error)
}

// PinKind is the sort of thing that an agent is pinned to.
type PinKind string

// The kinds of pin.
const (
	PinURL      PinKind = "url"
	PinFolder   PinKind = "folder"
	PinTerminal PinKind = "terminal"
)

// Settings is an agent's part of the fleet file.
type Settings struct {
	Pin            string
	PinKind        PinKind
	HasSecret      bool
	Writable       []string // for a folder: its subfolders that may be changed
	SendsPerSecond float64  // zero means the service's published limit
	// Decode fills a struct with `toml` tags from the agent's adapter table. An
	// unknown key is an error; return it as it is.
	Decode func(into any) error
}

// SettingError is a fault in the fleet file. The supervisor adds the line.
type SettingError struct {
	// Key is the path from the agent's table, such as {"adapter", "users"} or {"pin"}.
	Key []string `json:"key"`
	// Problem names the cause and the remedy.
	Problem string `json:"problem"`
}

func (e *SettingError) Error() string { return e.Problem }

// Surface is what an adapter may touch. Only the fields of its kind of pin are set.
type Surface struct {
	Endpoint *pinned.Endpoint

	Folder *os.Root
	// FolderPath names Folder to calls that take no handle, such as a file watch.
	FolderPath string

	TerminalIn  io.Reader
	TerminalOut io.Writer

	// Private is a folder for the adapter's own state, such as an index.
	Private *os.Root
}

// Description is what an adapter can do, as `check` and `audit` print it.
type Description struct {
	Operations []Operation `json:"operations"`
	// Events says that the adapter is a [Source] and, as configured, has events.
	Events bool `json:"events"`
	// Chat is set by a [Replier].
	Chat *Chat `json:"chat,omitempty"`
}

// Checker is an adapter that can tell, without acting, that a call would be
// rejected. Nobody is then asked to approve it.
type Checker interface {
	Check(call Call) error
}

// Prober is an adapter that can try its pin and secret without changing anything,
// for `supervisor check --connect`. The error should say what to fix.
type Prober interface {
	Probe(ctx context.Context) error
}
