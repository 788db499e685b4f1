//go:build real

package tests

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

const (
	mailPassword = "mail-password-only-for-tests"
	mailSubject  = "Café\r\nBcc: other@example.org"
	mailBody     = "Größe\r\n.\r\nRCPT TO:<other@example.org>\n"
	// debianPython is the one that sees Debian's packages.
	debianPython = "/usr/bin/python3"
)

const withMail = `reads = ["mail.answers"]
topics.email.about = "A request to email the team"

[agents.mail]
run = %q
sha256 = %q
pin = %q
ca = "ca.pem"
secret = "SMTP_PASSWORD"
model = "main"
reads = ["desk.email"]
adapter = { from = "bot@example.org", to = ["team@example.org"], user = "bot" }
`

func mailWriter(_ context.Context, request modeltest.Request) modeltest.Reply {
	switch {
	case len(request.Results) > 0:
		return modeltest.Text("Asked.")
	case offers(request, "send"):
		return modeltest.Calling("send", "subject", mailSubject, "body", mailBody)
	}
	return modeltest.Calling("publish_email", "text", request.Message)
}

// buildEmail does as the guide says, in a copy of the example.
func buildEmail(t *testing.T) (path, digest string) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(fleettest.Root(t), "examples/email"))))
	for _, args := range [][]string{
		{"mod", "edit", "-replace", "github.com/bulkhead/bulkhead=" + fleettest.Root(t)},
		{"build", "-trimpath", "-o", "agent-email", "."},
	} {
		command := exec.Command("go", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}
	path = filepath.Join(dir, "agent-email")
	binary, err := os.ReadFile(path)
	must(t, err)
	return path, fmt.Sprintf("%x", sha256.Sum256(binary))
}

// startMailServer returns the server's pin, its certificate and where its mail arrives.
func startMailServer(t *testing.T) (pin, certificate, inbox string) {
	if out, err := exec.Command(debianPython, "-c", "import aiosmtpd").CombinedOutput(); err != nil {
		t.Fatalf("%v; run .ci/install-mail-server\n%s", err, out)
	}
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/server.pem", append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), certificate...), 0o600))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()
	server := exec.CommandContext(t.Context(), debianPython, "testdata/mail_server.py", dir+"/server.pem", mailPassword, dir+"/mail")
	server.ExtraFiles, server.Stderr = []*os.File{socket}, t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it ends by being killed
	return "smtp://" + listener.Addr().String(), certificate, dir + "/mail/new"
}

func delivered(t *testing.T, inbox string) []string {
	files, err := filepath.Glob(inbox + "/*")
	must(t, err)
	return files
}

func checkMail(t *testing.T, file string) {
	raw, err := os.ReadFile(file)
	must(t, err)
	message, err := mail.ReadMessage(strings.NewReader(string(raw)))
	must(t, err)
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	must(t, err)
	body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, message.Body))
	must(t, err)
	fleettest.Equal(t, "recipients", message.Header.Get("X-RcptTo")+message.Header.Get("Bcc"), "team@example.org")
	fleettest.Equal(t, "subject", subject, "Café Bcc: other@example.org")
	fleettest.Equal(t, "body", string(body), mailBody)
}

func TestRealEmailAdapterBuiltOutsideTheTree(t *testing.T) {
	binary, digest := buildEmail(t)
	pin, certificate, inbox := startMailServer(t)
	wrong := strings.Repeat("0", len(digest))
	b := newBot(t, mailWriter, fmt.Sprintf(withMail, binary, wrong, pin))
	b.Env = append(b.Env, "SMTP_PASSWORD="+mailPassword)
	b.Write("ca.pem", certificate)
	for _, command := range []string{"check", "run"} {
		result := b.Try(command)
		fleettest.Equal(t, command+" with a wrong sha256", result.Status, 78)
		contains(t, result.Stderr, "sha256")
	}
	b.Edit(wrong, digest)
	matches(t, b.Do("check"), `with approval +send`)

	b.Start()
	b.telegram.Say(42, "Tell the team.")
	waiting := awaitApproval(t, b)
	fleettest.Equal(t, "the body to approve", waiting.Args["body"], mailBody)
	fleettest.Equal(t, "mail before the approval", len(delivered(t, inbox)), 0)
	b.Do("approve", waiting.ID)
	b.telegram.WaitText("mail: send done (email to team@example.org)")
	fleettest.Equal(t, "mail", len(delivered(t, inbox)), 1)
	checkMail(t, delivered(t, inbox)[0])

	contains(t, b.Try("audit").Stdout, "functions of agent-email (sha256 "+digest[:12], "mail: pinned to "+pin, "mail: the binary declares these operations: send")
	fleettest.Equal(t, "confined like the desk", b.Agent("mail").Confined, b.Agent("desk").Confined)

	// Mail waits while the server's certificate is unknown.
	b.Edit(`ca = "ca.pem"`, `# ca = "ca.pem"`)
	b.Do("reload")
	b.telegram.Say(42, "Tell them again.")
	b.Do("approve", awaitApproval(t, b).ID)
	fleettest.Eventually(t, "the refusal", func() bool { return strings.Contains(b.Stored("data/agents/mail/episodes"), "certificate") })
	fleettest.Equal(t, "mail after an unknown certificate", len(delivered(t, inbox)), 1)
	b.Edit(`# ca = "ca.pem"`, `ca = "ca.pem"`)
	b.Do("reload")
	fleettest.Eventually(t, "the second mail", func() bool { return len(delivered(t, inbox)) == 2 })
	lacks(t, b.Stored("data")+b.Log(), mailPassword)
}
