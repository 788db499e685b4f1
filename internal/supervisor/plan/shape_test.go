package plan

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func accepted(described wire.Described) *Plan {
	p := &Plan{Fleet: &fleet.Fleet{}, Descriptions: map[string]adapters.Description{}}
	p.accept(&fleet.Agent{Config: wire.Config{Name: "a"}}, described)
	return p
}

func TestAMalformedDescriptionIsRefusedAndNotQuoted(t *testing.T) {
	const odd = "\x1b[2Jodd"
	for name, description := range map[string]adapters.Description{
		"name":    {Operations: []adapters.Operation{{Name: odd}}},
		"twice":   {Operations: []adapters.Operation{{Name: "get"}, {Name: "get", Changes: true}}},
		"type":    {Operations: []adapters.Operation{{Name: "get", Params: []adapters.Param{{Type: odd}}}}},
		"many":    {Operations: make([]adapters.Operation, maxOperations+1)},
		"service": {Chat: &adapters.Chat{Service: odd}},
		"user":    {Chat: &adapters.Chat{Service: "irc", Users: []string{odd}}},
		"long":    {Chat: &adapters.Chat{Service: "irc", Rooms: []string{strings.Repeat("é", maxChatIDChars+1)}}},
	} {
		p := accepted(wire.Described{Description: description})
		if len(p.problems) != 1 || len(p.Descriptions) > 0 || strings.Contains(p.problems[0].Text, "odd") {
			t.Errorf("%s: got %v", name, p.problems)
		}
	}
}

func TestABinarysErrorsAreShortPlainLines(t *testing.T) {
	flood := strings.Repeat("\x1b[2J\nline", 10_000)
	faults := make([]adapters.SettingError, 2*maxSettingErrors)
	for i := range faults {
		faults[i] = adapters.SettingError{Key: []string{flood}, Problem: flood}
	}
	p := accepted(wire.Described{Errors: faults})
	if len(p.problems) != maxSettingErrors {
		t.Fatalf("got %d problems", len(p.problems))
	}
	if line := p.problems[0].String(); len(line) > 2*maxProblemBytes || strings.ContainsAny(line, "\x1b\n") {
		t.Errorf("got %q", line)
	}
}
