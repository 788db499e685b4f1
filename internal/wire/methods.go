package wire

import (
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

// The calls that the supervisor makes to an agent.
const (
	// Describe checks a configuration and opens nothing. One process may be asked
	// about many.
	Describe Method[Config, Described] = "describe"
	// Probe tries the pin and the model, in place of Start. It opens no log.
	Probe Method[Config, Probed] = "probe"
	// Start opens the agent's directory and begins its work.
	Start Method[Config, Health] = "start"
	// Watch returns once the agent's health has a revision other than the one
	// given, or after [WatchPeriod]. A hung agent does not return.
	Watch Method[uint64, Health] = "watch"
	// Status returns the agent's health at once.
	Status Method[None, Health] = "status"
	// Stop lets effects in flight settle for at most [StopGrace], then closes the log.
	Stop Method[None, Health] = "stop"
	// Approvals lists what waits for a person, oldest first.
	Approvals Method[None, []Approval] = "approvals"
	// Decide approves or denies one action.
	Decide Method[Decision, None] = "decide"
	// Resolve retries or drops a parked event or an uncertain action.
	Resolve Method[Resolution, None] = "resolve"
	// Hops lists the recent hops of one trace, or of all for "", oldest first.
	Hops Method[string, []Hop] = "hops"
)

// The times that both sides rely on.
const (
	WatchPeriod = 20 * time.Second
	StopGrace   = 5 * time.Second
)

// None is the argument or result of a call that has none.
type None struct{}

// Described is what an adapter made of its settings: a description, or errors.
type Described struct {
	Description adapters.Description    `json:"description"`
	Errors      []adapters.SettingError `json:"errors"`
}

// Probed is the result of trying the pin and the model.
type Probed struct {
	Pin   Trial `json:"pin"`
	Model Trial `json:"model"`
}

// Trial is one such attempt.
type Trial struct {
	Tried   bool     `json:"tried"`
	Problem *Problem `json:"problem"`
	Detail  string   `json:"detail"` // outside text
}

// Approval is an action that waits for a person. Args, Senders and Diff are outside text.
type Approval struct {
	ID        string            `json:"id"`   // the first 12 digits of Hash
	Hash      string            `json:"hash"` // SHA-256 of the exact action
	Operation string            `json:"operation"`
	Args      map[string]string `json:"args"`
	Diff      string            `json:"diff,omitempty"` // for a revision of identity or rules
	Senders   []string          `json:"senders"`
	Trace     string            `json:"trace"`
	At        time.Time         `json:"at"`
	Expires   time.Time         `json:"expires"`
}

// Decision is a person's answer to an Approval.
type Decision struct {
	Hash    string `json:"hash"`
	Approve bool   `json:"approve"`
	UID     int    `json:"uid"` // of who decided, from the kernel
}

// Resolution is a person's answer to a Stuck item.
type Resolution struct {
	ID    string `json:"id"`
	Retry bool   `json:"retry"`
	UID   int    `json:"uid"`
}

// Hop is one turn of one agent, with no message text.
type Hop struct {
	Trace   string    `json:"trace"`
	Hops    int       `json:"hops"`
	Source  string    `json:"source"`          // chat, pin, bus, schedule, reminder, approval or notice
	From    string    `json:"from,omitempty"`  // for bus: the publishing agent
	Topic   string    `json:"topic,omitempty"` // and its topic
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended,omitzero"`
	Outcome string    `json:"outcome"` // open, ok, empty, failed, parked or dropped
	Reason  Code      `json:"reason,omitempty"`
	Tokens  int       `json:"tokens"`
}
