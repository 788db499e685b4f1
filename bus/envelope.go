package bus

import "time"

// Version is the envelope format that this package writes.
const Version = 1

// The topics that every agent has without declaring them.
const (
	News    = "news"
	Answers = "answers"
)

// MaxText is the most bytes of text that one envelope carries.
const MaxText = 256 << 10

// Envelope is one message between agents. It does not name its publisher: that is
// taken from the subject, which the server enforces.
type Envelope struct {
	Version int    `json:"v"`
	ID      string `json:"id"`              // 32 hexadecimal digits, as are Trace, Cause and Audience
	Trace   string `json:"trace"`           // shared by all that one outside event caused
	Cause   string `json:"cause,omitempty"` // the message or event that led to this one
	Hops    int    `json:"hops"`
	// Audience is an opaque name for one person or one room. Empty is everyone.
	Audience string `json:"audience,omitempty"`
	// Senders are the original sources of the text, such as telegram:42 or
	// pin:tracker. There are at most 64, of at most 300 bytes each.
	Senders []string `json:"senders,omitempty"`
	Text    string   `json:"text,omitempty"`

	// Deadline is when the publisher of a question stops waiting.
	Deadline time.Time `json:"deadline,omitzero"`

	// Outcome marks the one answer to the question named by Cause.
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason is a code for why an answer failed: lower-case letters and underscores.
	Reason string `json:"reason,omitempty"`
	// Notice marks a message written by code, which is passed on with no model call.
	Notice bool `json:"notice,omitempty"`
	// Receipts are written by code, never by a model. There are at most 64.
	Receipts []Receipt `json:"receipts,omitempty"`
}

// Outcome is how a question was answered.
type Outcome string

// The outcomes of a question.
const (
	OK     Outcome = "ok"
	Empty  Outcome = "empty"
	Failed Outcome = "failed"
)

// Receipt records what became of a change, or that a source failed.
type Receipt struct {
	Agent     string `json:"agent"`
	Operation string `json:"operation,omitempty"`
	State     State  `json:"state"`
	ID        string `json:"id,omitempty"`     // of the approval or uncertain action: 12 hexadecimal digits
	Reason    string `json:"reason,omitempty"` // as for an Envelope
	Detail    string `json:"detail,omitempty"` // free text of at most 300 bytes, such as a path
}

// State is what a receipt says.
type State string

// The states of a receipt.
const (
	Done      State = "done"
	NotDone   State = "failed"
	Pending   State = "pending"
	Denied    State = "denied"
	Expired   State = "expired"
	Uncertain State = "uncertain"
)
