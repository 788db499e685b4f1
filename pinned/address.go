package pinned

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type protocol int

const (
	web protocol = iota
	irc
	smtp
)

type scheme struct {
	protocol    protocol
	defaultPort string
	tls         bool
}

var schemes = map[string]scheme{
	"http":  {web, "80", false},
	"https": {web, "443", true},
	"irc":   {irc, "6667", false},
	"ircs":  {irc, "6697", true},
	"smtp":  {smtp, "587", false},
	"smtps": {smtp, "465", true},
}

var (
	hostPattern      = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_][A-Za-z0-9_-]*)*\.?$`)
	modelNamePattern = regexp.MustCompile(`^[A-Za-z0-9@][A-Za-z0-9._:/@+-]*$`)
)

const maxModelName = 200

// pin is a URL that has passed every check.
type pin struct {
	scheme
	url *url.URL
}

// Address checks the URL of a pin, and returns the host and port to dial and
// whether TLS starts at once. The scheme is http, https, irc, ircs, smtp or smtps,
// and only the first two take a path. An error never quotes the URL.
func Address(pinURL string) (hostPort string, usesTLS bool, err error) {
	p, err := parsePin(pinURL)
	if err != nil {
		return "", false, err
	}
	return p.address(), p.tls, nil
}

func parsePin(raw string) (pin, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return pin{}, errors.New("the URL is malformed; write it like https://example.org:8443/api")
	}
	scheme, known := schemes[u.Scheme]
	switch {
	case !known || u.Opaque != "":
		return pin{}, errors.New("the URL must start with http://, https://, irc://, ircs://, smtp:// or smtps://")
	case u.User != nil:
		return pin{}, errors.New("the URL holds a user name or password; name an environment variable in `secret` instead")
	case strings.ContainsAny(raw, "?#"):
		return pin{}, errors.New("the URL has a query or a fragment; end it before the ? or #")
	case !validHost(u.Hostname()):
		return pin{}, errors.New("the URL's host must be an IP address or a name in ASCII (the xn-- form of an international one)")
	case !validPort(cmp.Or(u.Port(), scheme.defaultPort)):
		return pin{}, errors.New("the URL's port must be between 1 and 65535")
	case scheme.protocol != web && strings.Trim(u.Path, "/") != "":
		return pin{}, fmt.Errorf("an %s URL takes no path; end it after the host and port", u.Scheme)
	}
	if err := checkPath(u.EscapedPath()); err != nil {
		return pin{}, err
	}
	return pin{scheme, u}, nil
}

func validHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Zone() == ""
	}
	return hostPattern.MatchString(host)
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

func (p pin) address() string {
	return net.JoinHostPort(p.url.Hostname(), cmp.Or(p.url.Port(), p.defaultPort))
}

func (p pin) loopback() bool {
	ip, err := netip.ParseAddr(p.url.Hostname())
	return p.url.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

// CheckModelHost accepts an HTTP URL whose host is loopback or is listed in
// trustedHosts, the value of TRUSTED_LLM_HOSTS. Commas or spaces separate the
// entries, and each is an exact host, or a host and port.
func CheckModelHost(modelURL, trustedHosts string) error {
	p, err := parsePin(modelURL)
	if err != nil {
		return err
	}
	if p.protocol != web {
		return errors.New("a model's URL must start with http:// or https://")
	}
	host := p.url.Hostname()
	listed := strings.FieldsFunc(trustedHosts, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	names := func(entry string) bool { return entry == host || entry == "["+host+"]" || entry == p.address() }
	if p.loopback() || slices.ContainsFunc(listed, names) {
		return nil
	}
	return fmt.Errorf("the model host %[1]s is not loopback; to send it your agents' text, add %[1]s to TRUSTED_LLM_HOSTS", host)
}

// CheckModelName accepts names such as qwen3:8b and meta-llama/Llama-3.1-8B.
func CheckModelName(name string) error {
	if len(name) > maxModelName || !modelNamePattern.MatchString(name) || strings.Contains(name, "..") || strings.Contains(name, "//") {
		return fmt.Errorf("a model's name has 1 to %d letters, digits and . _ : / @ + -, starts with a letter, a digit or @, and holds no .. or //", maxModelName)
	}
	return nil
}
