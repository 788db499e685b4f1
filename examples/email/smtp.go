package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

// message encodes the model's words, so they can start no header and end no mail.
func (m *mailer) message(call adapters.Call) string {
	subject := mime.QEncoding.Encode("utf-8", strings.Join(strings.Fields(call.Args["subject"]), " "))
	lines := []string{
		"From: " + m.From, "To: " + strings.Join(m.To, ",\r\n "), "Subject: " + strings.ReplaceAll(subject, " =?", "\r\n =?"),
		"Date: " + time.Now().Format(time.RFC1123Z), "Message-ID: <" + call.Key + "." + m.From + ">",
		"Auto-Submitted: auto-generated", "MIME-Version: 1.0",
		"Content-Type: text/plain; charset=utf-8", "Content-Transfer-Encoding: base64", "",
	}
	for part := range slices.Chunk([]byte(call.Args["body"]), 57) {
		lines = append(lines, base64.StdEncoding.EncodeToString(part))
	}
	return strings.Join(lines, "\r\n")
}

func (m *mailer) send(ctx context.Context, message string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	conn, err := m.endpoint.Conn(ctx)
	if err != nil {
		return err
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
		if step(220, say("STARTTLS")); err == nil {
			err = conn.StartTLS(ctx)
		}
		step(250, say("EHLO localhost"))
	}
	if m.User != "" {
		step(235, func() error { return conn.SendPlain(m.User) })
	}
	step(250, say("MAIL FROM:<"+m.From+">"))
	for _, to := range m.To {
		step(25, say("RCPT TO:<"+to+">"))
	}
	if step(354, say("DATA")); err != nil {
		return withOutcome(err, adapters.TryAgain)
	}
	if step(250, say(message+"\r\n.")); err != nil {
		return withOutcome(err, adapters.Unknown)
	}
	_ = say("QUIT")() // the mail is accepted, whatever comes of this
	return nil
}

// withOutcome says what a failure means. If nobody refused, that depends on whether
// the message had gone out.
func withOutcome(err error, outcome adapters.Outcome) error {
	if refusal, ok := errors.AsType[*textproto.Error](err); ok && refusal.Code >= 400 {
		outcome = adapters.TryAgain
		if refusal.Code >= 500 {
			outcome = adapters.Rejected
		}
	} else if implied, _ := adapters.OutcomeOf(err); implied == adapters.Rejected {
		outcome = implied
	}
	return &adapters.Error{Outcome: outcome, Err: fmt.Errorf("sending the email: %w", err)}
}
