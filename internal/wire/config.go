package wire

import (
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

// The environment variables that hold an agent's own secrets.
const (
	PinSecretEnv   = "BULKHEAD_PIN_SECRET"
	ModelSecretEnv = "BULKHEAD_MODEL_SECRET"
)

// Config is all that one agent is told, with every default filled in.
type Config struct {
	Name       string           `json:"name"`
	Pin        string           `json:"pin"`
	PinKind    adapters.PinKind `json:"pin_kind"`
	HasSecret  bool             `json:"has_secret"`
	Roots      []byte           `json:"-"`       // PEM certificates for TLS, which the agent fetches by RoutePinRoots
	Adapter    string           `json:"adapter"` // the adapter table, as a TOML document
	Writable   []string         `json:"writable"`
	Unattended []string         `json:"unattended"`

	Model        *Model   `json:"model"` // nil for a relay
	Role         string   `json:"role"`
	Constitution string   `json:"constitution"` // empty for the built-in one
	Forbidden    []string `json:"forbidden"`    // phrases added to the built-in list

	Topics         []Topic `json:"topics"` // the declared ones, sorted by name
	ApproveAnswers bool    `json:"approve_answers"`
	ApproveNews    bool    `json:"approve_news"`
	Reads          []Read  `json:"reads"`

	Zone      string     `json:"zone"` // the IANA name of local time
	Schedules []Schedule `json:"schedules"`
	Distill   *Schedule  `json:"distill"` // nil when the agent learns only on command
	Limits    Limits     `json:"limits"`

	// Offline starts the agent only for the operator's calls: with no pin and no
	// bus, taking no turns.
	Offline bool `json:"offline"`
	// Anchor is the latest head that the agent reported, which its log must still hold.
	Anchor Head `json:"anchor"`
}

// Model is an agent's model.
type Model struct {
	API       string `json:"api"`
	URL       string `json:"url"`
	Name      string `json:"name"`
	HasSecret bool   `json:"has_secret"`
	Roots     []byte `json:"-"` // fetched by RouteModelRoots
	// TrustedHosts is the value of TRUSTED_LLM_HOSTS.
	TrustedHosts string        `json:"trusted_hosts"`
	Timeout      time.Duration `json:"timeout"` // for one call
}

// Topic is a declared topic.
type Topic struct {
	Name    string   `json:"name"`
	About   string   `json:"about"`
	OneOf   []string `json:"one_of"`
	Approve bool     `json:"approve"`
	// Answerers are the agents that read the topic and whose answers are read back.
	Answerers []string `json:"answerers"`
}

// Read is another agent's topic that this one reads: a declared one, news or answers.
type Read struct {
	Agent string   `json:"agent"`
	Topic string   `json:"topic"`
	About string   `json:"about"`
	OneOf []string `json:"one_of"`
}

// Schedule is a recurring task.
type Schedule struct {
	Cron string `json:"cron"`
	Zone string `json:"zone"`
	Task string `json:"task"`
}

// Limits bounds what an agent may use.
type Limits struct {
	TokensPerDay   int           `json:"tokens_per_day"`
	Steps          int           `json:"steps"`
	Hops           int           `json:"hops"`
	Wait           time.Duration `json:"wait"`
	ContextTokens  int           `json:"context_tokens"`
	SendsPerSecond float64       `json:"sends_per_second"`
	ApprovalWait   time.Duration `json:"approval_wait"`   // until a pending approval expires
	LessonsPerDay  int           `json:"lessons_per_day"` // from one sender
	DiskBytes      int64         `json:"disk_bytes"`
	KeepDays       int           `json:"keep_days"` // of episodes; zero keeps them all
}

// Head names one record of an episode log.
type Head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}
