package wire

import "time"

// Health is an agent's report on itself. It has no field for free text, but an
// agent's binary may be hostile, so the supervisor checks the shape of each string.
type Health struct {
	// Revision changes with Problems, Warnings, Strangers, Stuck, Approvals and Finished.
	Revision uint64 `json:"revision"`
	// Problems are the faults that hold now. Any of them makes the agent degraded.
	Problems []Problem `json:"problems"`
	// Warnings are the latest things that happened once, for the supervisor's log.
	Warnings []Warning `json:"warnings"`
	// Strangers are the latest senders who were not heard.
	Strangers []string `json:"strangers"`
	Stuck     []Stuck  `json:"stuck"`

	Backlog      int       `json:"backlog"` // events accepted and not yet finished
	Approvals    int       `json:"approvals"`
	Reminders    int       `json:"reminders"`
	Withheld     int       `json:"withheld"` // history entries kept from the model
	TokensToday  int       `json:"tokens_today"`
	LastActivity time.Time `json:"last_activity,omitzero"`
	Head         Head      `json:"head"`
	// Finished says that the adapter's input has ended and no turn can make progress.
	Finished bool `json:"finished"`
}

// Problem is a fault, in fixed-shape fields.
type Problem struct {
	Code   Code   `json:"code"`
	Fault  string `json:"fault,omitempty"`  // a pinned.Fault
	Status int    `json:"status,omitempty"` // an HTTP status
	File   string `json:"file,omitempty"`   // in the agent's directory
	Line   int    `json:"line,omitempty"`
	Rule   string `json:"rule,omitempty"` // the id of a forbidden-list rule, or "damaged"
	Trace  string `json:"trace,omitempty"`
}

// Warning is a Problem that happened once. Seq counts from 1 in each process.
type Warning struct {
	Seq uint64 `json:"seq"`
	Problem
}

// Stuck is a parked event or an uncertain action, which waits for the operator.
type Stuck struct {
	ID        string    `json:"id"`   // 12 hexadecimal digits
	Kind      string    `json:"kind"` // parked or uncertain
	Operation string    `json:"operation,omitempty"`
	Reason    Code      `json:"reason,omitempty"`
	Trace     string    `json:"trace"`
	At        time.Time `json:"at"`
}
