package fleet

import (
	"cmp"
	"crypto/x509"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

const maxRootsBytes = 2 * mebibyte

var modelAPIs = []string{"openai", "ollama", "anthropic", "keyword"}

func (l *loader) model(name string, t modelTable) *wire.Model {
	key := Key{"models", name}
	if !modelKey.MatchString(name) {
		l.fail(key, "a model's key has up to 64 letters, digits, dots, hyphens and underscores")
	}
	model := &wire.Model{API: t.API, URL: t.URL, Name: t.Name, Timeout: cmp.Or(t.Timeout.Duration, 15*time.Minute)}
	switch {
	case t.API == "":
		l.fail(key.With("api"), "is required; choose from %s", strings.Join(modelAPIs, ", "))
	case !slices.Contains(modelAPIs, t.API):
		l.fail(key.With("api"), "unknown API %q; %s", t.API, strict.Suggest(t.API, modelAPIs))
	case t.API == "keyword":
		for _, unused := range []string{"url", "secret", "ca"} {
			if l.lines.has(key.With(unused)) {
				l.fail(key.With(unused), "the keyword model is built in and connects to nothing; remove this key, or change `api`")
			}
		}
	default:
		model.HasSecret = l.secret(key.With("secret"), t.Secret) != ""
		model.TrustedHosts = os.Getenv("TRUSTED_LLM_HOSTS")
		if t.URL == "" {
			l.fail(key.With("url"), `is required, such as "http://localhost:8080/v1"`)
		} else if l.onlyElsewhere(name) {
			if _, _, err := pinned.Address(t.URL); err != nil {
				l.fail(key.With("url"), "%v", err)
			}
		} else if err := pinned.CheckModelHost(t.URL, model.TrustedHosts); err != nil {
			l.fail(key.With("url"), "%v", err)
		} else {
			model.Roots = l.transport(key, t.URL, t.CA, model.HasSecret)
		}
		if t.Name == "" {
			l.fail(key.With("name"), "is required: the model's name on that server")
		} else if err := pinned.CheckModelName(t.Name); err != nil {
			l.fail(key.With("name"), "%v", err)
		}
	}
	return model
}

// RemoteModel reports whether the agent's prompts leave this host.
func (a *Agent) RemoteModel() bool {
	return a.Model != nil && a.Model.URL != "" && pinned.CheckModelHost(a.Model.URL, "") != nil
}

// transport returns the authorities to trust for a valid URL, if it uses TLS.
func (l *loader) transport(table Key, url, ca string, hasSecret bool) []byte {
	hostPort, usesTLS, _ := pinned.Address(url)
	if !usesTLS && !strings.HasPrefix(url, "smtp:") { // SMTP starts TLS later
		if host, _, _ := net.SplitHostPort(hostPort); hasSecret && !isLoopback(host) {
			l.warn(table.With("secret"), "the secret crosses the network unencrypted; use a URL with TLS")
		}
		if ca != "" {
			l.fail(table.With("ca"), "the URL does not use TLS; remove `ca`, or change the scheme")
		}
		return nil
	}
	return l.roots(table, ca)
}

// roots returns the authorities in the file ca, or if none is named, the host's.
func (l *loader) roots(table Key, ca string) []byte {
	if ca == "" {
		return l.hostRoots(table)
	}
	roots, err := readText(l.guard("a certificate authority's file", ca), maxRootsBytes)
	if err != nil {
		l.fail(table.With("ca"), "%q cannot be used: %v", ca, err)
	} else if !x509.NewCertPool().AppendCertsFromPEM(roots) || strings.Contains(string(roots), "PRIVATE KEY-----") {
		l.fail(table.With("ca"), "%q must hold certificates in PEM form, and no private key", ca)
	}
	return roots
}

// hostRoots returns the host's bundle of authorities, which a confined agent cannot open.
func (l *loader) hostRoots(table Key) []byte {
	if l.systemRoots != nil {
		return l.systemRoots
	}
	bundles := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
	if chosen := os.Getenv("SSL_CERT_FILE"); chosen != "" {
		bundles = []string{chosen}
	}
	for _, bundle := range bundles {
		if roots, err := os.ReadFile(bundle); err == nil {
			l.systemRoots = roots
			return roots
		}
	}
	l.systemRoots = []byte{}
	l.warn(table, "no certificate authorities were found on this host, so TLS may fail; install ca-certificates, or set `ca` or SSL_CERT_FILE")
	return l.systemRoots
}
