package pinned

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

// talk connects to a server that is given its end of the connection and a certificate.
func talk(t *testing.T, pin, password string, server func(net.Conn, *tls.Config)) *Conn {
	t.Helper()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			server(conn, &tls.Config{Certificates: certified.TLS.Certificates})
			_ = conn.Close()
		}
	}()
	r := &relay{address: listener.Addr().String()}
	conn, err := endpointOf(t, Config{URL: pin, Secret: NewSecret(password), Roots: rootsOf(certified), Dial: r.dial}).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return conn
}

// echo sends back n lines, and passes on what they were.
func echo(conn net.Conn, n int, heard chan<- string) {
	var all string
	reader := bufio.NewReader(conn)
	for range n {
		line, _ := reader.ReadString('\n')
		all += line
	}
	fmt.Fprint(conn, all)
	heard <- all
}

func plain(password string) string {
	return base64.StdEncoding.EncodeToString([]byte("\x00me\x00" + password))
}

func TestIRCLoginIsSentAndItsEchoMasked(t *testing.T) {
	heard := make(chan string, 1)
	conn := talk(t, "ircs://example.com", token, func(conn net.Conn, config *tls.Config) { echo(tls.Server(conn, config), 1, heard) })
	if err := conn.SendPlain("me"); err != nil {
		t.Fatal(err)
	}
	if got, want := <-heard, "AUTHENTICATE "+plain(token)+"\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	back, _ := io.ReadAll(conn)
	if wantNoToken(t, string(back)); strings.Count(string(back), masked) != 1 || !conn.TLS() {
		t.Errorf("got %q", back)
	}
	wantNoToken(t, conn)
}

func TestLongSASLLoginIsSplit(t *testing.T) {
	heard, password := make(chan string, 1), strings.Repeat("p", 596)
	conn := talk(t, "irc://localhost", password, func(conn net.Conn, _ *tls.Config) { echo(conn, 3, heard) })
	if err := conn.SendPlain("me"); err != nil {
		t.Fatal(err)
	}
	want := "AUTHENTICATE " + plain(password)[:400] + "\r\nAUTHENTICATE " + plain(password)[400:] + "\r\nAUTHENTICATE +\r\n"
	if got := <-heard; got != want {
		t.Errorf("got %q", got)
	}
}

func TestPasswordWaitsForStartTLS(t *testing.T) {
	heard := make(chan string, 1)
	conn := talk(t, "smtp://example.com", token, func(conn net.Conn, config *tls.Config) { echo(tls.Server(conn, config), 1, heard) })
	_ = wantFault(t, conn.SendPlain("me"), Refused)
	if err := errors.Join(conn.StartTLS(t.Context()), conn.SendPlain("me")); err != nil {
		t.Fatal(err)
	}
	if got := <-heard; got != "AUTH PLAIN "+plain(token)+"\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestStartTLSRefusesLeftoverPlainText(t *testing.T) {
	conn := talk(t, "smtp://example.com", token, func(conn net.Conn, _ *tls.Config) { fmt.Fprint(conn, "220 go\r\n250 added\r\n") })
	if _, err := conn.Read(make([]byte, 100)); err != nil {
		t.Fatal(err)
	}
	_ = wantFault(t, conn.StartTLS(t.Context()), BadTLS)
}

func TestSecretSplitAcrossADeadlineIsMasked(t *testing.T) {
	ours, theirs := net.Pipe()
	dial := func(context.Context) (net.Conn, error) { return ours, nil }
	conn, err := endpointOf(t, Config{URL: "irc://localhost", Secret: NewSecret(token), Dial: dial}).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		fmt.Fprint(theirs, "464 "+token[:9])
		_ = conn.SetReadDeadline(time.Now())
	}()
	if n, err := conn.Read(make([]byte, 100)); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %d bytes, %v", n, err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	go fmt.Fprint(theirs, token[9:]+"\r\n")
	if line, err := bufio.NewReader(conn).ReadString('\n'); err != nil || line != "464 [masked]\r\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestLongLineIsRefused(t *testing.T) {
	conn := talk(t, "irc://localhost", token, func(conn net.Conn, _ *tls.Config) {
		fmt.Fprint(conn, strings.Repeat("x", maxLine-1)+"\n"+strings.Repeat("x", maxLine)+"\n")
	})
	got, err := io.ReadAll(conn)
	if _ = wantFault(t, err, TooLarge); len(got) != maxLine {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestEachPinHasOneProtocol(t *testing.T) {
	_, err := endpointOf(t, Config{URL: "https://service.example"}).Conn(t.Context())
	_ = wantFault(t, err, Refused)
	_, err = endpointOf(t, Config{URL: "ircs://service.example"}).Do(t.Context(), Request{})
	_ = wantFault(t, err, Refused)
}
