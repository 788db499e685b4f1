package fleet

import (
	"errors"
	"time"
)

// file is the fleet file as it is written.
type file struct {
	Version      int                   `toml:"version"`
	Data         string                `toml:"data"`
	User         string                `toml:"user"`
	Zone         string                `toml:"zone"`
	Metrics      string                `toml:"metrics"`
	Forbidden    string                `toml:"forbidden"`
	Constitution string                `toml:"constitution"`
	Cluster      clusterTable          `toml:"cluster"`
	Hosts        map[string]hostTable  `toml:"hosts"`
	Models       map[string]modelTable `toml:"models"`
	Agents       map[string]agentTable `toml:"agents"`
}

type clusterTable struct {
	Servers []string `toml:"servers"`
	CA      string   `toml:"ca"`
	Secret  string   `toml:"secret"`
}

type hostTable struct {
	Key string `toml:"key"`
}

type modelTable struct {
	API     string   `toml:"api"`
	URL     string   `toml:"url"`
	Name    string   `toml:"name"`
	Secret  string   `toml:"secret"`
	CA      string   `toml:"ca"`
	Timeout duration `toml:"timeout"`
}

type agentTable struct {
	Host       string                `toml:"host"`
	Run        string                `toml:"run"`
	SHA256     string                `toml:"sha256"`
	Pin        string                `toml:"pin"`
	Secret     string                `toml:"secret"`
	CA         string                `toml:"ca"`
	Model      string                `toml:"model"`
	Role       string                `toml:"role"`
	Level      string                `toml:"level"`
	Distill    string                `toml:"distill"`
	Reads      []string              `toml:"reads"`
	Writable   []string              `toml:"writable"`
	Unattended []string              `toml:"unattended"`
	Adapter    map[string]any        `toml:"adapter"`
	Topics     map[string]topicTable `toml:"topics"`
	Schedule   []scheduleTable       `toml:"schedule"`
	Limits     limitsTable           `toml:"limits"`
}

type topicTable struct {
	About   string   `toml:"about"`
	OneOf   []string `toml:"one_of"`
	Approve bool     `toml:"approve"`
}

type scheduleTable struct {
	Cron string `toml:"cron"`
	Zone string `toml:"zone"`
	Task string `toml:"task"`
}

type limitsTable struct {
	TokensPerDay         *int     `toml:"tokens_per_day"`
	Steps                *int     `toml:"steps"`
	Hops                 *int     `toml:"hops"`
	Wait                 duration `toml:"wait"`
	ContextTokens        *int     `toml:"context_tokens"`
	SendsPerSecond       *float64 `toml:"sends_per_second"`
	ApprovalWait         duration `toml:"approval_wait"`
	LessonsPerDay        *int     `toml:"lessons_per_day"`
	KeepDays             *int     `toml:"keep_days"`
	MemoryMB             *int64   `toml:"memory_mb"`
	DiskMB               *int64   `toml:"disk_mb"`
	BusMB                *int64   `toml:"bus_mb"`
	BusMessagesPerSecond *int     `toml:"bus_messages_per_second"`
}

const maxDuration = 365 * 24 * time.Hour

// duration is zero only when it is not written.
type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 || parsed > maxDuration {
		return errors.New(`must be a length of time such as "90s", "15m" or "48h", above zero and at most a year`)
	}
	d.Duration = parsed
	return nil
}
