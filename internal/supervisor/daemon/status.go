package daemon

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/supervisor/cluster"
	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// State is what an agent is doing.
type State string

// The states of an agent.
const (
	Starting State = "starting"
	Running  State = "running"
	Degraded State = "degraded" // running, with a problem
	Backoff  State = "backoff"  // it ended, and will be started again
	Stopped  State = "stopped"
	Failed   State = "failed" // it has not come up in several tries, which go on
)

// Status is the whole fleet at one moment. It holds no outside text but the ids of strangers.
type Status struct {
	File       string    `json:"file"`
	FileSHA256 string    `json:"file_sha256"` // of its text, when it was loaded
	Running    bool      `json:"running"`
	PID        int       `json:"pid"`
	Since      time.Time `json:"since,omitzero"`
	// These are absent unless the fleet has hosts. Agents lists only those of Host.
	Host       string          `json:"host,omitempty"`
	OtherHosts []string        `json:"other_hosts,omitempty"`
	Cluster    *cluster.Status `json:"cluster,omitempty"`
	// Missing is the confinement that this machine lacks.
	Missing []Gap         `json:"missing_confinement"`
	Agents  []AgentStatus `json:"agents"`
}

// Gap is one missing protection.
type Gap struct {
	ID     string `json:"id"`
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// AgentStatus is one agent. Its counts are those of its latest report.
type AgentStatus struct {
	Name     string    `json:"name"`
	State    State     `json:"state"`
	Reason   string    `json:"reason,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Retry    time.Time `json:"retry_at,omitzero"`
	PID      int       `json:"pid"`
	Restarts int       `json:"restarts"`
	Confined bool      `json:"confined"`
	SHA256   string    `json:"sha256,omitempty"` // of the binary

	Backlog      int       `json:"backlog"` // events accepted and not finished
	Unread       int       `json:"unread"`  // messages still on the bus
	Approvals    int       `json:"approvals"`
	Reminders    int       `json:"reminders"`
	Withheld     int       `json:"withheld"`
	TokensToday  int       `json:"tokens_today"`
	TokensPerDay int       `json:"tokens_per_day"` // zero for an agent with no model
	LastActivity time.Time `json:"last_activity,omitzero"`

	Problems  []Problem    `json:"problems"`
	Warnings  []Problem    `json:"warnings"` // the latest things that happened once
	Strangers []string     `json:"strangers"`
	Stuck     []wire.Stuck `json:"stuck"`
}

// Problem is a fault with the supervisor's own words for it.
type Problem struct {
	wire.Problem
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// explain takes a cleaned problem.
func explain(agent string, p wire.Problem) Problem {
	explained := Problem{Problem: p, Cause: p.Cause(), Remedy: p.Remedy()}
	if p.Code == wire.LogRewritten {
		explained.Remedy += fmt.Sprintf("; if that was meant, use `supervisor accept-log %s`", agent)
	} else if explained.Remedy == "" {
		explained.Remedy = "the agent's binary may be newer than the supervisor"
	}
	return explained
}

// source gives a running agent's health, or its last and false if it does not answer.
type source func(a *agent, now phase, last wire.Health) (wire.Health, bool)

// statusPatience is how long agents are given to report before their last report serves.
const statusPatience = 3 * time.Second

// Status asks every running agent how it is.
func (d *Daemon) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	return d.status(ctx, func(a *agent, now phase, last wire.Health) (wire.Health, bool) {
		health, err := wire.Status.Call(ctx, brief{now.process}, wire.None{})
		if err != nil {
			return last, false
		}
		health = cleanHealth(health)
		d.heads.note(a.name, health)
		return health, true
	})
}

// lastStatus is Status from the agents' latest reports. It wakes none of them.
func (d *Daemon) lastStatus(ctx context.Context) Status {
	return d.status(ctx, func(_ *agent, _ phase, last wire.Health) (wire.Health, bool) { return last, true })
}

func (d *Daemon) status(ctx context.Context, report source) Status {
	s := d.current()
	status := StatusOfStopped(s.Fleet)
	if d.bus == nil {
		return status
	}
	status.Running, status.PID, status.Since = true, os.Getpid(), d.began
	unread, err := d.bus.Unread(ctx)
	if err != nil {
		d.log.Warn().Err(err).Msg("the unread messages could not be counted")
	}
	status.Cluster = d.clusterStatus(unread)
	var group sync.WaitGroup
	for i, member := range s.Agents {
		a, err := d.find(member.Name)
		if err != nil {
			continue // a reload has just removed it
		}
		row := &status.Agents[i]
		row.Unread = unread[a.name]
		if binary, err := s.binary(member); err == nil {
			row.SHA256 = binary.SHA256
		}
		group.Go(func() { a.describe(row, report) })
	}
	group.Wait()
	return status
}

func (a *agent) describe(row *AgentStatus, report source) {
	a.mu.Lock()
	now, health := a.phase, a.health
	row.Restarts = a.restarts
	a.mu.Unlock()
	row.State, row.Reason, row.Since, row.Retry = now.state, now.reason, now.since, now.retry
	if now.process == nil {
		health.Problems = nil
	} else {
		var answered bool
		row.PID = now.process.PID()
		if health, answered = report(a, now, health); !answered {
			row.State, row.Reason = Degraded, "it is not answering; it is restarted if that lasts"
		}
	}
	row.Backlog, row.Approvals, row.Reminders, row.Withheld = health.Backlog, health.Approvals, health.Reminders, health.Withheld
	row.TokensToday, row.LastActivity = health.TokensToday, health.LastActivity
	row.Strangers, row.Stuck = append(row.Strangers, health.Strangers...), append(row.Stuck, health.Stuck...)
	for _, p := range health.Problems {
		row.Problems = append(row.Problems, explain(a.name, p))
	}
	for _, w := range health.Warnings {
		row.Warnings = append(row.Warnings, explain(a.name, w.Problem))
	}
	if row.State == Running && len(row.Problems) > 0 {
		row.State, row.Reason = Degraded, row.Problems[0].Cause
	}
}

// StatusOfStopped is the status of a fleet that no supervisor is running.
func StatusOfStopped(f *fleet.Fleet) Status {
	f = f.Local()
	status := Status{File: f.Path, FileSHA256: f.SHA256, Host: f.Host, OtherHosts: f.OtherHosts(), Missing: []Gap{}, Agents: make([]AgentStatus, len(f.Agents))}
	for _, gap := range confine.Missing() {
		status.Missing = append(status.Missing, Gap{string(gap), gap.Cause(), gap.Remedy()})
	}
	for i, a := range f.Agents {
		status.Agents[i] = AgentStatus{
			Name: a.Name, State: Stopped, Reason: notRunning, Confined: len(status.Missing) == 0,
			Problems: []Problem{}, Warnings: []Problem{}, Strangers: []string{}, Stuck: []wire.Stuck{},
		}
		if a.Model != nil {
			status.Agents[i].TokensPerDay = a.Limits.TokensPerDay
		}
	}
	return status
}
