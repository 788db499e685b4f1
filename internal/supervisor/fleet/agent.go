package fleet

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bulkhead/bulkhead/internal/schedule"
	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxSchedules = 100

var (
	// An agent's name is part of a subject and a path; a topic's, of a subject and a tool's name.
	agentName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	topicName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	modelKey  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func (l *loader) agent(name string, t agentTable) *Agent {
	key := AgentKey(name)
	if !agentName.MatchString(name) {
		l.fail(key, "an agent's name starts with a lower-case letter, and has up to 32 lower-case letters, digits, hyphens and underscores")
	}
	a := &Agent{Level: Team, Secret: l.secret(key.With("secret"), t.Secret), Config: wire.Config{
		Name: name, HasSecret: t.Secret != "", Role: strings.TrimSpace(t.Role), Unattended: t.Unattended,
		Constitution: l.constitution, Forbidden: l.phrases, Zone: l.Zone,
	}}
	if level := slices.Index(levelNames, t.Level); level >= 0 {
		a.Level = Level(level)
	} else if l.lines.has(key.With("level")) {
		l.fail(key.With("level"), "unknown level %q; %s", t.Level, strict.Suggest(t.Level, levelNames))
	}
	if len(t.Adapter) > 0 {
		table, err := toml.Marshal(t.Adapter)
		if err != nil {
			l.fail(key.With("adapter"), "%v", err)
		}
		a.Adapter = string(table)
	}
	a.Limits, a.Resources = l.limits(key.With("limits"), t.Limits)
	l.place(a, t)
	l.binary(a, t)
	l.pin(a, t)
	l.chooseModel(a, t.Model)
	l.topics(a, t.Topics)
	l.schedules(a, t.Schedule)
	l.distill(a, t.Distill)
	return a
}

func (l *loader) binary(a *Agent, t agentTable) {
	a.Run, a.SHA256 = t.Run, strings.ToLower(t.SHA256)
	switch {
	case t.Run == "":
		l.fail(AgentKey(a.Name, "run"), `is required: "agent-chat", "agent-workspace", "agent-http", or the path of a binary`)
		return
	case strings.Contains(t.Run, "/"):
		a.Binary = l.absolute(t.Run)
		if a.SHA256 == "" && !l.faulted[AgentKey(a.Name, "run").String()] {
			l.fail(AgentKey(a.Name, "sha256"), "is required for a binary given by its path; `sha256sum %q` prints it", a.Binary)
		}
	default:
		self, err := os.Executable()
		if err != nil {
			l.fail(AgentKey(a.Name, "run"), "the supervisor cannot find its own folder (%v); give the binary's path and `sha256`", err)
		}
		a.Binary = filepath.Join(filepath.Dir(resolve(self)), t.Run)
	}
	if a.SHA256 != "" && !sha256Hex.MatchString(a.SHA256) {
		l.fail(AgentKey(a.Name, "sha256"), "must be 64 hexadecimal digits, as `sha256sum` prints them")
	}
	if !a.Remote {
		l.guard("an agent's binary", a.Binary)
	}
}

func (l *loader) chooseModel(a *Agent, name string) {
	if name == "" {
		return
	}
	a.ModelKey, a.Model, a.ModelSecret = name, l.models[name], l.file.Models[name].Secret
	switch {
	case a.Model != nil, l.faulted["models"]:
	case len(l.models) == 0:
		l.fail(AgentKey(a.Name, "model"), "there is no model %q; add a table [%s], in which api = \"keyword\" needs no server", name, Key{"models", name})
	default:
		l.fail(AgentKey(a.Name, "model"), "there is no model %q under [models]; %s", name, strict.Suggest(name, slices.Sorted(maps.Keys(l.models))))
	}
}

func (l *loader) schedules(a *Agent, tables []scheduleTable) {
	if len(tables) > maxSchedules {
		l.fail(AgentKey(a.Name, "schedule"), "an agent has at most %d schedules; merge some", maxSchedules)
		return
	}
	for i, t := range tables {
		key := AgentKey(a.Name, "schedule", strconv.Itoa(i))
		zone := l.zone(key.With("zone"), t.Zone, l.Zone)
		if t.Cron == "" {
			l.fail(key.With("cron"), `is required, such as "30 7 * * 1-5" for 07:30 on weekdays`)
		} else if _, err := schedule.Parse(t.Cron, zone); err != nil {
			l.fail(key.With("cron"), "%v", err)
		}
		task := strings.TrimSpace(t.Task)
		if task == "" {
			l.fail(key.With("task"), "is required: what the agent is to do at that time")
		}
		a.Schedules = append(a.Schedules, wire.Schedule{Cron: t.Cron, Zone: zone, Task: task})
	}
}

func (l *loader) distill(a *Agent, written string) {
	key := AgentKey(a.Name, "distill")
	if written == "off" {
		return
	}
	if a.ModelKey == "" {
		if written != "" {
			l.fail(key, "an agent with no model learns nothing; give it a `model`, or remove this key")
		}
		return
	}
	// Agents that share a model server are spread over the hour.
	quietHour := fmt.Sprintf("%d 4 * * *", crc32.ChecksumIEEE([]byte(a.Name))%60)
	a.Distill = &wire.Schedule{Cron: cmp.Or(written, quietHour), Zone: l.Zone}
	if written == "" {
		return
	}
	if _, err := schedule.Parse(written, l.Zone); err != nil {
		l.fail(key, `%v; or write "off"`, err)
	}
}
