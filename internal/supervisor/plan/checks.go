package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// check applies the rules that need to know what the agent's adapter can do.
func (p *Plan) check(agent *fleet.Agent) {
	description := p.Descriptions[agent.Name]
	p.checkOperations(agent, description.Operations)
	p.checkReads(agent, description.Chat != nil)
	if description.Chat != nil {
		p.checkChat(agent, *description.Chat)
	}
	if agent.Model == nil {
		p.checkRelay(agent, description.Chat != nil)
	}
	if agent.PinKind == adapters.PinFolder && !agent.Remote {
		p.checkAccess(agent)
	}
}

func (p *Plan) checkOperations(agent *fleet.Agent, operations []adapters.Operation) {
	var changes, reads []string
	for _, operation := range operations {
		if name := operation.Name; strings.HasPrefix(name, "publish_") || name == "remind" || name == "revise" {
			p.fail(fleet.AgentKey(agent.Name, "adapter", "operations", name), "the runtime has the tools remind, revise and publish_*; give this operation another name")
		}
		if operation.Changes {
			changes = append(changes, operation.Name)
		} else {
			reads = append(reads, operation.Name)
		}
	}
	if agent.Model != nil && agent.Model.API == "keyword" && len(changes) > 0 {
		p.warn(fleet.AgentKey(agent.Name, "model"), "%s uses the keyword model, which never calls %s; give it a language model", agent.Name, strings.Join(changes, " or "))
	}
	for i, name := range agent.Unattended {
		switch key := fleet.AgentKey(agent.Name, "unattended", strconv.Itoa(i)); {
		case slices.Contains(changes, name):
		case slices.Contains(reads, name):
			p.fail(key, "%s changes nothing, so it never needs approval; remove it from the list", name)
		case agent.PinKind == adapters.PinFolder && len(agent.Writable) == 0:
			p.fail(key, "%q is not offered, because no part of the folder is writable; list a subfolder in `writable`", name)
		default:
			p.fail(key, "%q is not one of this agent's changing operations; %s", name, strict.Suggest(name, changes))
		}
	}
}

func (p *Plan) checkReads(agent *fleet.Agent, isChat bool) {
	for i, read := range agent.Reads {
		key := fleet.AgentKey(agent.Name, "reads", strconv.Itoa(i))
		switch {
		case read.Topic == fleet.Answers && p.Descriptions[read.Agent].Chat != nil:
			p.fail(key, "%s is a chat agent, which posts what it is sent and gives no answers; remove \"%s.answers\"", read.Agent, read.Agent)
		case read.Topic != fleet.Answers && read.Topic != fleet.News && agent.Model == nil && !isChat:
			p.warn(key, "%s has no model, so every question on %s.%s will fail; give it a `model` (api = \"keyword\" needs no server)", agent.Name, read.Agent, read.Topic)
		}
	}
}

func (p *Plan) checkChat(agent *fleet.Agent, chat adapters.Chat) {
	if slices.Contains(chat.Users, "*") && agent.Level != fleet.Public {
		p.fail(fleet.AgentKey(agent.Name, "adapter", "users"), `"*" lets anyone talk to this agent and read its replies, so it needs level = "public"; set that, or list the users`)
	}
	posts := slices.ContainsFunc(agent.Reads, func(read wire.Read) bool { return read.Topic != fleet.Answers })
	if len(chat.Rooms) == 0 && (posts || len(agent.Schedules) > 0) {
		p.fail(fleet.AgentKey(agent.Name, "adapter", "rooms"), "%s has a schedule, or reads news or a topic, but has no room to post in; list one in `rooms`", agent.Name)
	}
	if len(chat.Users) == 0 && !posts && len(agent.Schedules) == 0 {
		p.warn(fleet.AgentKey(agent.Name, "adapter", "users"), "nobody is heard yet; run the fleet, write to the bot, and add the id that `supervisor status` shows to `users`")
	}
}

func (p *Plan) checkRelay(agent *fleet.Agent, isChat bool) {
	unused := func(setting string) {
		p.warn(fleet.AgentKey(agent.Name, setting), "%s has no model and only relays, so this has no effect; give it a `model`", agent.Name)
	}
	if len(agent.Schedules) > 0 {
		unused("schedule")
	}
	if len(agent.Topics) > 0 {
		unused("topics")
	}
	if agent.Role != "" {
		unused("role")
	}
	if !isChat && len(agent.Unattended) > 0 {
		unused("unattended")
	}
}
