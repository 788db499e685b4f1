package tests

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// newRecipe has `supervisor init` write a fleet for the Telegram user 42, and returns
// what it printed too. With no script, the model is keyword.
func newRecipe(t testing.TB, script modeltest.Script, args ...string) (b bot, printed string) {
	t.Helper()
	b = bot{telegram: faketelegram.Start(t), Fleet: fleettest.New(t, "", "TELEGRAM_TOKEN="+faketelegram.Token)}
	args = slices.Concat([]string{"init"}, args, []string{"--chat", "telegram", "--user", "42"})
	if script != nil {
		b.model = modeltest.Start(t, script)
		args = append(args, "--model", "llama", "--model-url", b.model.URL)
	}
	printed = b.Do(args...)
	b.Edit("https://api.telegram.org", b.telegram.URL)
	return b, printed
}

// serve runs a handler on loopback until the test ends, and returns its URL.
func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// today returns the date that the model was told.
func today(request modeltest.Request) string {
	return regexp.MustCompile(`\d{4}-\d\d-\d\d`).FindString(regexp.MustCompile(`Local time: .*`).FindString(request.User))
}

func offers(request modeltest.Request, tool string) bool { return slices.Contains(request.Tools, tool) }

func TestCheckConnectSaysWhatToFix(t *testing.T) {
	t.Parallel()
	tracker := newForge(t)
	b, _ := newRecipe(t, func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Text("OK") },
		"triage", "--tracker", tracker.url+"/acme/shop")
	b.Env = append(b.Env, "FORGE_TOKEN="+forgeToken)
	good := b.Do("check", "--connect")
	for _, tried := range []string{"desk's pin", "tracker's pin", "tracker's model", "runbook's pin", "runbook's model"} {
		matches(t, good, `ok +`+tried)
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	b.Edit(b.model.URL, closed.URL+"/v1")
	b.Edit(b.telegram.URL, serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, b.telegram.URL+r.URL.Path, http.StatusPermanentRedirect)
	}))
	b.Env = append(b.Env, "FORGE_TOKEN=a-token-that-was-revoked")
	heard := b.telegram.Calls("getMe")
	bad := b.Try("check", "--connect")
	fleettest.Equal(t, "exit status", bad.Status, 1)
	matches(t, bad.Stdout, `failed +tracker's pin: .*HTTP 401.*\n +to fix: check the secret`)
	matches(t, bad.Stdout, `failed +runbook's model: .*no connection.*\n +to fix: check that the server is running`)
	matches(t, bad.Stdout, `failed +desk's pin: .*HTTP 308.*\n +to fix: redirects are never followed`)
	matches(t, bad.Stdout, `ok +runbook's pin`)
	lacks(t, bad.Stdout+bad.Stderr, "a-token-that-was-revoked", faketelegram.Token)
	fleettest.Equal(t, "calls through the redirect", b.telegram.Calls("getMe"), heard)
}

// matches ends the test unless text matches, and returns the submatches.
func matches(t testing.TB, text, pattern string) []string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return found
}
