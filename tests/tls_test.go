package tests

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// secured puts TLS in front of a server, and returns the new URL and its certificate.
func secured(t *testing.T, plain string) (address, certificate string) {
	target, err := url.Parse(plain)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	front := httptest.NewUnstartedServer(proxy)
	quiet := log.New(io.Discard, "", 0)
	front.Config.ErrorLog, proxy.ErrorLog = quiet, quiet
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.URL + target.Path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}

func TestAPinAndAModelEachTrustTheirOwnAuthorities(t *testing.T) {
	t.Parallel()
	b := newBot(t, echo, "")
	pin, pinCertificate := secured(t, b.telegram.URL)
	model, modelCertificate := secured(t, b.model.URL)
	b.Edit(b.telegram.URL, pin)
	b.Edit(`url = "`+b.model.URL, "ca = \"model.pem\"\nurl = \""+model)
	b.Write("model.pem", modelCertificate)
	b.Write("host.pem", "This host trusts nobody.\n")
	b.Env = append(b.Env, "SSL_CERT_FILE="+b.Path("host.pem"))

	refused := b.Try("check", "--connect")
	fleettest.Equal(t, "the exit status", refused.Status, 1)
	contains(t, refused.Stdout, "its certificate was not accepted")
	fleettest.Equal(t, "the model was reached", len(b.model.Requests()) > 0, true)

	b.Write("host.pem", pinCertificate)
	b.Do("check", "--connect")
	b.Start()
	b.telegram.WaitCalls("getUpdates", 1)
	b.telegram.Say(42, "hello")
	contains(t, b.replies(1)[0], "re: hello")
}
