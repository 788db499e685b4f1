package main

import (
	"encoding/base64"
	"io"
	"mime"
	"net"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
)

const password = "mail-password-0123456789"

type delivery struct {
	recipients []string
	header     mail.Header
	body       string
}

// fakeServer is an SMTP server that demands a login. It has no mailbox for gone@,
// and no room just now for full@.
type fakeServer struct {
	mu        sync.Mutex
	delivered []delivery
}

func (f *fakeServer) serve(conn net.Conn) {
	client := textproto.NewConn(conn)
	defer client.Close()
	var recipients []string
	loggedIn := false
	for reply := "220 ready"; client.PrintfLine("%s", reply) == nil; {
		line, err := client.ReadLine()
		switch reply = "250 ok"; {
		case err != nil:
			return
		case strings.HasPrefix(line, "EHLO"):
			reply = "250-hello\r\n250 AUTH PLAIN"
		case line == "AUTH PLAIN "+base64.StdEncoding.EncodeToString([]byte("\x00bot\x00"+password)):
			loggedIn, reply = true, "235 welcome"
		case !loggedIn, strings.Contains(line, "<gone@"):
			reply = "550 no"
		case strings.Contains(line, "<full@"):
			reply = "452 later"
		case strings.HasPrefix(line, "RCPT TO:"):
			recipients = append(recipients, strings.TrimPrefix(line, "RCPT TO:"))
		case line == "DATA":
			_ = client.PrintfLine("354 go on")
			reply = f.receive(client, recipients)
		}
	}
}

func (f *fakeServer) receive(client *textproto.Conn, recipients []string) string {
	message, err := mail.ReadMessage(client.DotReader())
	if err != nil {
		return "554 malformed"
	}
	body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, message.Body))
	if err != nil {
		return "554 malformed"
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delivered = append(f.delivered, delivery{recipients, message.Header, string(body)})
	return "250 queued"
}

func (f *fakeServer) holding(text string) []delivery {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.delivered), func(d delivery) bool { return !strings.Contains(d.body, text) })
}

func email(subject, body string) adapters.Call {
	return adapters.Call{Operation: "send", Args: map[string]string{"subject": subject, "body": body}}
}

func start(t *testing.T, to string) (*fakeServer, adaptertest.Fixture) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server := &fakeServer{}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.serve(conn)
		}
	}()
	return server, adaptertest.Fixture{
		Pin: "smtp://" + listener.Addr().String(), Secret: password,
		Table:  "from = 'bot@example.org'\nuser = 'bot'\nto = ['" + to + "']",
		Change: func(text string) adapters.Call { return email("Test", text) },
		Count:  func(marker string) int { return len(server.holding(marker)) },
	}
}

func TestConformance(t *testing.T) {
	adaptertest.Run(t, newMailer, func(t *testing.T) adaptertest.Fixture {
		_, fixture := start(t, "team@example.org")
		return fixture
	})
}

func TestTextStaysText(t *testing.T) {
	server, fixture := start(t, "team@example.org")
	const body = "Größe\r\n.\r\nRCPT TO:<other@example.org>\n.\n"
	if _, err := fixture.Open(t, newMailer).Perform(t.Context(), email("Café\r\nBcc: other@example.org", body)); err != nil {
		t.Fatal(err)
	}
	got := server.holding("")
	if len(got) != 1 {
		t.Fatalf("%d messages were delivered", len(got))
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(got[0].header.Get("Subject"))
	if err != nil || subject != "Café Bcc: other@example.org" || got[0].header.Get("Bcc") != "" ||
		got[0].body != body || !slices.Equal(got[0].recipients, []string{"<team@example.org>"}) {
		t.Errorf("delivered %+v, %v", got[0], err)
	}
}

func TestRefusals(t *testing.T) {
	for to, want := range map[string]adapters.Outcome{"gone@example.org": adapters.Rejected, "full@example.org": adapters.TryAgain} {
		server, fixture := start(t, to)
		_, err := fixture.Open(t, newMailer).Perform(t.Context(), email("Test", "text"))
		if outcome, _ := adapters.OutcomeOf(err); outcome != want || len(server.holding("")) > 0 {
			t.Errorf("%s: got %s (%v), want %s", to, outcome, err, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	_, err := newMailer(adaptertest.Fixture{Pin: "https://example.org", Table: `to = ["a@example.org>\r\nDATA"]` + "\nuser = 'bot'"}.Settings())
	for _, says := range []string{"the pin must", "from must", "to must", "set both"} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
