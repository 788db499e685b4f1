// Email is an agent that sends plain-text mail through one SMTP server, to
// recipients that the fleet file fixes. The model chooses only a subject and a body.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"mime"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/agent"
	"github.com/bulkhead/bulkhead/pinned"
)

func main() { agent.Main(newMailer) }

type mailer struct {
	From     string   `toml:"from"`
	To       []string `toml:"to"`
	User     string   `toml:"user"` // logs in, with the agent's secret as the password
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
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	conn, err := m.endpoint.Conn(ctx)
	if err != nil {
		return adapters.Result{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	server, reply := textproto.NewConn(conn), ""
	// step acts and reads the reply. After one has failed, the others do nothing.
	step := func(code int, act func() error) {
		if err == nil {
			if err = act(); err == nil {
				_, reply, err = server.ReadResponse(code)
			}
		}
	}
	say := func(line string) func() error { return func() error { return server.PrintfLine("%s", line) } }
	_, _, err = server.ReadResponse(220)
	if step(250, say("EHLO localhost")); !conn.TLS() && strings.Contains(reply, "STARTTLS") {
		step(220, say("STARTTLS"))
		step(250, func() error { return errors.Join(conn.StartTLS(ctx), say("EHLO localhost")()) })
	}
	if m.User != "" {
		step(235, func() error { return conn.SendPlain(m.User) })
	}
	step(250, say("MAIL FROM:<"+m.From+">"))
	for _, to := range m.To {
		step(25, say("RCPT TO:<"+to+">"))
	}
	if step(354, say("DATA")); err != nil {
		return adapters.Result{}, withOutcome(err, adapters.TryAgain)
	}
	if step(250, say(m.message(call)+"\r\n.")); err != nil {
		return adapters.Result{}, withOutcome(err, adapters.Unknown)
	}
	_ = say("QUIT")() // the mail is accepted, whatever comes of this
	return adapters.Result{Text: "Sent.", Receipt: "email to " + strings.Join(m.To, ", ")}, nil
}

// message encodes the model's words, so they can start no header and end no mail.
func (m *mailer) message(call adapters.Call) string {
	subject := mime.QEncoding.Encode("utf-8", strings.Join(strings.Fields(call.Args["subject"]), " "))
	lines := []string{
		"From: " + m.From, "To: " + strings.Join(m.To, ",\r\n "), "Subject: " + strings.ReplaceAll(subject, " =?", "\r\n =?"),
		"Date: " + time.Now().Format(time.RFC1123Z), "Message-ID: <" + call.Key + "." + m.From + ">", "Auto-Submitted: auto-generated",
		"MIME-Version: 1.0", "Content-Type: text/plain; charset=utf-8", "Content-Transfer-Encoding: base64", "",
	}
	for part := range slices.Chunk([]byte(call.Args["body"]), 57) {
		lines = append(lines, base64.StdEncoding.EncodeToString(part))
	}
	return strings.Join(lines, "\r\n")
}

// withOutcome says what a failure means. If nobody refused, that depends on whether the message had gone out.
func withOutcome(err error, outcome adapters.Outcome) error {
	refusal, refused := errors.AsType[*textproto.Error](err)
	if implied, _ := adapters.OutcomeOf(err); implied == adapters.Rejected || refused && refusal.Code >= 500 {
		outcome = adapters.Rejected
	} else if refused && refusal.Code >= 400 {
		outcome = adapters.TryAgain
	}
	return &adapters.Error{Outcome: outcome, Err: err}
}
