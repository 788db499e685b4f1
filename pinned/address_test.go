package pinned

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAddress(t *testing.T) {
	for pin, want := range map[string]string{
		"https://api.example.org/v1/": "api.example.org:443 true",
		"http://[::1]:8080":           "[::1]:8080 false",
		"http://my_service":           "my_service:80 false",
		"ircs://irc.example.org/":     "irc.example.org:6697 true",
		"smtp://mail.example.org":     "mail.example.org:587 false",
	} {
		if address, secure, err := Address(pin); err != nil || fmt.Sprint(address, " ", secure) != want {
			t.Errorf("%s gave %s, %v, %v", pin, address, secure, err)
		}
	}
	for pin, want := range map[string]string{
		"example.org":                     "must start with",
		"localhost:8080":                  "must start with",
		"file:///notes":                   "must start with",
		"https://":                        "host",
		"https://bücher.example":          "xn--",
		"http://[fe80::1%25eth0]":         "host",
		"https://me:12345:x@example.org":  "`secret`",
		"https://example.org/?k=12345:x":  "query",
		"https://example.org:12345:x":     "malformed",
		"https://example.org:70000":       "port",
		"https://example.org/a/../b":      "segment",
		"ircs://irc.example.org/somechan": "no path",
	} {
		_, _, err := Address(pin)
		if wantNoToken(t, err); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", pin, err, want)
		}
	}
}

func TestCheckModelHost(t *testing.T) {
	const trusted = "api.example.org, 192.0.2.7 gpu.example:8443,[2001:db8::1]"
	for model, want := range map[string]bool{
		"http://localhost:8080/v1": true, "http://127.0.0.2": true, "http://[::1]": true,
		"https://api.example.org/v1": true, "http://192.0.2.7:11434": true, "https://gpu.example:8443": true, "http://[2001:db8::1]": true,
		"https://gpu.example": false, "https://API.example.org": false, "https://x.api.example.org": false, "https://example.org": false,
		"http://localhost.example": false, "http://127.0.0.1.example": false, "http://2130706433": false, "http://0.0.0.0": false,
		"http://192.0.2.8": false, "http://localhost@other.example": false, "irc://localhost": false,
	} {
		if err := CheckModelHost(model, trusted); (err == nil) != want {
			t.Errorf("%s gave %v", model, err)
		}
	}
}

func TestCheckModelName(t *testing.T) {
	for name, want := range map[string]bool{
		"qwen3:8b": true, "hf.co/org/Model-GGUF:Q4_K_M": true, "@cf/meta/llama": true,
		"": false, "-x": false, "a b": false, "a/../b": false, "http://x": false, "a\n": false, `a"`: false, strings.Repeat("a", 201): false,
	} {
		if err := CheckModelName(name); (err == nil) != want {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestWithin(t *testing.T) {
	endpoint := endpointOf(t, Config{URL: "https://git.example/api/v1/"})
	for link, want := range map[string]string{
		"https://git.example/api/v1/issues?page=2": "/issues page=2",
		"https://git.example:443/api/v1/a%2Fb":     "/a%2Fb ",
		"/api/v1?page=2":                           " page=2",
		"https://git.example/api/v10":              "", "https://git.example/api/v1/../admin": "",
		"https://GIT.example/api/v1/x": "", "http://git.example/api/v1/x": "", "https://git.example:444/api/v1/x": "",
		"//other.example/api/v1/x": "", "https://me@git.example/api/v1/x": "", "issues": "",
	} {
		path, query, ok := endpoint.Within(link)
		if ok != (want != "") || ok && path+" "+query.Encode() != want {
			t.Errorf("%s gave %q, %v, %v", link, path, query, ok)
		}
	}
}

func TestTrailingSlashOfThePin(t *testing.T) {
	endpoint := endpointOf(t, Config{URL: "https://blog.example/feed/"})
	for below, want := range map[string]string{"": "/feed/", "/atom": "/feed/atom", "/a..b/": "/feed/a..b/"} {
		if got, err := endpoint.pin.below(below); err != nil || got.RequestURI() != want {
			t.Errorf("%q gave %v, %v", below, got, err)
		}
	}
}

func TestNoPathLeavesThePin(t *testing.T) {
	endpoint := endpointOf(t, Config{URL: "https://service.example/api"})
	pieces := rapid.SampledFrom([]string{"/", "/", ".", "..", "%2e", "%2E", "%252e", "%2f", "%252F", "%5c", `\`, "%", "%25", "a", "é", "?", "#", "@", ":", " "})
	rapid.Check(t, func(t *rapid.T) {
		asked := rapid.SampledFrom([]string{"/", "/", ""}).Draw(t, "start") + strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "path"), "")
		built, err := endpoint.pin.below(asked)
		if err != nil {
			return
		}
		sent, err := url.Parse(built.String())
		if err != nil || sent.Host != "service.example" || sent.RawQuery != "" || sent.Fragment != "" {
			t.Fatalf("%q became %v, %v", asked, built, err)
		}
		if strings.Count(sent.EscapedPath(), "/") != strings.Count(asked, "/")+1 {
			t.Fatalf("%q gained a segment: %v", asked, built)
		}
		seen := sent.EscapedPath()
		for layer := 0; layer < 4 && err == nil; layer++ {
			if resolved := path.Clean(strings.ReplaceAll(seen, `\`, "/")); !strings.HasPrefix(resolved+"/", "/api/") {
				t.Fatalf("%q resolves to %q", asked, resolved)
			}
			seen, err = url.PathUnescape(seen)
		}
	})
}
