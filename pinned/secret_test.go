package pinned

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func everyAuth(t *testing.T) map[string]Auth {
	header, err := HeaderAuth("Authorization: token {secret}")
	if err != nil {
		t.Fatal(err)
	}
	return map[string]Auth{"header": header, "query": QueryAuth("key"), "basic": BasicAuth("me"), "path": PathAuth("/bot{secret}")}
}

func TestSecretIsSentAndItsEchoMasked(t *testing.T) {
	for name, auth := range everyAuth(t) {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "h2", Config{Secret: NewSecret(token)}, func(w http.ResponseWriter, r *http.Request) {
				_, password, _ := r.BasicAuth()
				if got := map[string]string{
					"header": strings.TrimPrefix(r.Header.Get("Authorization"), "token "),
					"query":  strings.Join(r.URL.Query()["key"], ","),
					"basic":  password,
					"path":   strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/api/bot"), "/x"),
				}[name]; got != token {
					t.Errorf("the server got %q", got)
				}
				echo := r.RequestURI + " " + r.Header.Get("Authorization")
				w.Header().Set("X-Echo", echo)
				if r.Method == http.MethodPost {
					w.WriteHeader(http.StatusUnauthorized)
				}
				_ = json.NewEncoder(w).Encode(echo)
			})
			request := Request{Path: "/x", Query: url.Values{"key": {"other"}}, Header: http.Header{}, Auth: auth}
			response := s.must(t, request)
			request.Method = http.MethodPost
			_, err := s.Do(t.Context(), request)
			failed := wantFault(t, err, BadStatus)
			for _, echo := range []string{string(response.Body), response.Header.Get("X-Echo"), string(failed.Body), failed.Header.Get("X-Echo")} {
				if wantNoToken(t, echo); !strings.Contains(echo, masked) {
					t.Errorf("nothing is masked in %q", echo)
				}
			}
			wantNoToken(t, request)
		})
	}
}

func TestSecretIsNotInTransportErrors(t *testing.T) {
	for _, reply := range []string{"", "HTTP/1.1 %s\r\n\r\n", "HTTP/1.1 200 OK\r\n%s\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n%s", "HTTP/1.1 101 Go\r\nUpgrade: %s\r\nConnection: upgrade\r\n\r\n"} {
		s := serve(t, "plain", Config{Secret: NewSecret(token)}, func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, strings.ReplaceAll(reply, "%s", r.RequestURI))
			_ = conn.Close()
		})
		_, err := s.Do(t.Context(), Request{Query: url.Values{}, Auth: QueryAuth("key")})
		for _ = wantFault(t, err, Lost); err != nil; err = errors.Unwrap(err) {
			wantNoToken(t, err)
		}
	}
}

func TestSecretCannotBePrinted(t *testing.T) {
	config := Config{URL: "https://service.example", Secret: NewSecret(token)}
	wantNoToken(t, config)
	wantNoToken(t, struct{ hidden Secret }{config.Secret})
	wantNoToken(t, endpointOf(t, config))
	if encoded, err := json.Marshal(config.Secret); err != nil || string(encoded) != `"[masked]"` {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestSecretFromEnv(t *testing.T) {
	t.Setenv("SOME_KEY", "\uFEFFabcdef\r\n")
	if secret, err := SecretFromEnv("SOME_KEY"); err != nil || secret.reveal() != "abcdef" {
		t.Errorf("got another value, or %v", err)
	}
	for _, value := range []string{"", " \n", "12345:a\nb"} {
		t.Setenv("SOME_KEY", value)
		_, err := SecretFromEnv("SOME_KEY")
		if wantNoToken(t, err); err == nil || !strings.Contains(err.Error(), "SOME_KEY") {
			t.Errorf("%q gave %v", value, err)
		}
	}
}

func TestNoSecretSendsNoCredential(t *testing.T) {
	s := serve(t, "plain", Config{}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, r.Header.Get("Authorization"))
	})
	for name, auth := range everyAuth(t) {
		if got := s.must(t, Request{Auth: auth}); string(got.Body) != "/api" {
			t.Errorf("%s: got %q", name, got.Body)
		}
	}
}

func TestBadHeaderTemplates(t *testing.T) {
	for _, template := range []string{"", "Bearer {secret}", "X: abc", "X: {secret}{secret}", "Host: {secret}", "X: {secret}\r\nY: z"} {
		if _, err := HeaderAuth(template); err == nil {
			t.Errorf("%q was accepted", template)
		}
	}
}

func TestMaskShortAndNestedSecrets(t *testing.T) {
	if got := Mask(`{"text":"key x."}`, NewSecret("x"), NewSecret("")); got != `{"text":"key [masked]."}` {
		t.Errorf("got %s", got)
	}
	if got := Mask("abcd-efgh", NewSecret("abcd"), NewSecret("abcd-efgh")); got != masked {
		t.Errorf("got %s", got)
	}
}

func TestMaskFindsEveryEncoding(t *testing.T) {
	encodings := []func(string) string{
		strings.Clone, url.QueryEscape, url.PathEscape, html.EscapeString,
		func(s string) string { encoded, _ := json.Marshal(s); return string(encoded) },
		func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	}
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringMatching(`[!-~é]{8,40}`).Draw(r, "secret")
		around := rapid.StringMatching(`[ -~]{0,8}`)
		text := rapid.SampledFrom(encodings).Draw(r, "encoding")(around.Draw(r, "before") + value + around.Draw(r, "after"))
		if got := Mask(text, NewSecret(value)); !strings.Contains(got, masked) || strings.Contains(got, value) {
			r.Fatalf("%q became %q", text, got)
		}
	})
}
