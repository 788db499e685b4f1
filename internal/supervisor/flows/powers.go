package flows

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// Power is one thing that an agent can do through its pin.
type Power struct {
	Name     string `json:"name"`
	Changes  bool   `json:"changes"`
	Approval bool   `json:"approval"` // each use waits for a person
	// SendsText says that free text of the model's choosing leaves through the pin.
	SendsText bool `json:"sends_text"`
}

// Reply is the name of a chat agent's power to speak.
const Reply = "reply"

// Powers lists what the agent can do through its pin.
func Powers(agent *fleet.Agent, description adapters.Description) []Power {
	powers := []Power{}
	if description.Chat != nil {
		powers = append(powers, Power{Name: Reply, SendsText: true})
	}
	for _, operation := range description.Operations {
		takesText := slices.ContainsFunc(operation.Params, func(param adapters.Param) bool {
			return param.Type == adapters.Text && len(param.OneOf) == 0
		})
		powers = append(powers, Power{
			Name:     operation.Name,
			Changes:  operation.Changes,
			Approval: operation.Changes && !slices.Contains(agent.Unattended, operation.Name),
			// Searching a folder tells nobody what was sought. Asking a server does.
			SendsText: takesText && (operation.Changes || agent.PinKind != adapters.PinFolder),
		})
	}
	return powers
}

func namesOf(powers []Power, wanted func(Power) bool) []string {
	var names []string
	for _, power := range powers {
		if wanted(power) {
			names = append(names, power.Name)
		}
	}
	return names
}

func isOutlet(p Power) bool           { return p.SendsText && !p.Approval }
func isUnattendedChange(p Power) bool { return p.Changes && !p.Approval }

// Origin says whose text enters the fleet through the agent's pin, and whether it
// is outside text: that of a server, or of a chat that anyone may write to.
func Origin(agent *fleet.Agent, description adapters.Description) (who string, outside bool) {
	chat := description.Chat
	switch {
	case agent.PinKind == adapters.PinTerminal:
		return "whoever is at the terminal", false
	case agent.PinKind == adapters.PinFolder:
		return "the files in " + agent.Pin, false
	case chat == nil:
		return "the responses of " + agent.Pin, true
	case slices.Contains(chat.Users, "*"):
		return "anyone on " + chat.Service, true
	case len(chat.Users) == 0:
		return "nobody on " + chat.Service, false
	default:
		return chat.Service + ":" + strings.Join(chat.Users, ", "+chat.Service+":"), false
	}
}
