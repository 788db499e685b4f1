// Email is an agent that sends plain-text mail through one SMTP server, to
// recipients that the fleet file fixes. The model chooses only a subject and a body.
package main

import (
	"context"
	"errors"
	"net/mail"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/agent"
	"github.com/bulkhead/bulkhead/pinned"
)

func main() { agent.Main(newMailer) }

type mailer struct {
	From string   `toml:"from"`
	To   []string `toml:"to"`
	User string   `toml:"user"` // logs in, with the agent's secret as the password

	endpoint *pinned.Endpoint
}

func newMailer(settings adapters.Settings) (adapters.Adapter, error) {
	m := &mailer{}
	if err := settings.Decode(m); err != nil {
		return nil, err
	}
	var faults []error
	refuse := func(bad bool, problem string, key ...string) {
		if bad {
			faults = append(faults, &adapters.SettingError{Key: key, Problem: problem})
		}
	}
	refuse(settings.PinKind != adapters.PinURL || !strings.HasPrefix(settings.Pin, "smtp"), "the pin must start with smtp:// or smtps://", "pin")
	refuse(badAddress(m.From), `from must be one bare address, such as "bot@example.org"`, "adapter", "from")
	refuse(len(m.To) == 0 || slices.ContainsFunc(m.To, badAddress), `to must list bare addresses, such as ["team@example.org"]`, "adapter", "to")
	refuse((m.User != "") != settings.HasSecret, "logging in takes user and the agent's secret; set both or neither", "adapter", "user")
	return m, errors.Join(faults...)
}

func badAddress(s string) bool {
	parsed, err := mail.ParseAddress(s)
	return err != nil || parsed.Address != s
}

func (m *mailer) Describe() adapters.Description {
	return adapters.Description{Operations: []adapters.Operation{{
		Name: "send", About: "Send an email to " + strings.Join(m.To, ", "), Changes: true,
		Params: []adapters.Param{{Name: "subject", Type: adapters.Text, MaxLength: 200}, {Name: "body", Type: adapters.Text}},
	}}}
}

func (m *mailer) Open(_ context.Context, surface adapters.Surface) error {
	m.endpoint = surface.Endpoint
	return nil
}

func (m *mailer) Perform(ctx context.Context, call adapters.Call) (adapters.Result, error) {
	if err := m.send(ctx, m.message(call)); err != nil {
		return adapters.Result{}, err
	}
	return adapters.Result{Text: "Sent.", Receipt: "email to " + strings.Join(m.To, ", ")}, nil
}
