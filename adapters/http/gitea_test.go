//go:build real

package http_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	adapter "github.com/bulkhead/bulkhead/adapters/http"
	"github.com/bulkhead/bulkhead/internal/giteatest"
)

const giteaTable = `auth = "Authorization: token {secret}"
[poll]
call = "GET /issues?state=open"
every = "100ms"
id = "number"
fields = ["number", "title"]
[operations]
get = { call = "GET /issues/{number}", params.number = "integer", fields = ["title", "state", "user.login"] }
create = { call = "POST /issues", params.title = "text" }
comment = { call = "POST /issues/{number}/comments", params = { number = "integer", body = "text" } }
close = { call = "PATCH /issues/{number}", params.number = "integer", fixed.state = "closed" }
remove = { call = "DELETE /issues/{number}", params.number = "integer" }
`

func TestRealGitea(t *testing.T) {
	gitea := giteatest.Start(t)
	gitea.OpenIssue(t, "Before the baseline", "")
	fixture := adaptertest.Fixture{Pin: gitea.API + giteatest.Repo, Secret: gitea.Token, Table: giteaTable}
	w := watch(t, fixture)
	perform := func(operation string, given args) (string, error) {
		result, err := w.adapter.Perform(t.Context(), adapters.Call{Operation: operation, Args: given})
		return result.Text, err
	}
	must := func(operation string, given args) string {
		t.Helper()
		text, err := perform(operation, given)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}

	// These fill three pages, whose links name a host that is not the pin.
	titles := []string{"One", "Two", "Three", "Four", "Five", "Six", "Café ☕"}
	for _, title := range titles {
		gitea.OpenIssue(t, title, "")
	}
	w.expect(titles...)

	must("create", args{"title": "The agent's own"})
	w.restart()
	gitea.OpenIssue(t, "After a restart", "")
	w.expect("After a restart")

	const reply = "Try \"this\" & <that>\n\n```\n東京\n```"
	must("comment", args{"number": "2", "body": reply})
	if got := gitea.Comments(t, 2); !slices.Equal(got, []string{reply}) {
		t.Errorf("the comments are %q", got)
	}
	must("close", args{"number": "2"})
	if got := must("get", args{"number": "2"}); !strings.HasSuffix(got, "/issues/2\ntitle: One\nstate: closed\nuser.login: acme") {
		t.Errorf("got %q", got)
	}
	must("remove", args{"number": "2"})
	_, err := perform("get", args{"number": "2"})
	if outcome, _ := adapters.OutcomeOf(err); outcome != adapters.Rejected {
		t.Errorf("a deleted issue gave %s: %v", outcome, err)
	}
	if _, err := perform("create", args{"title": ""}); err == nil || !strings.Contains(err.Error(), "Required") {
		t.Errorf("an empty title gave %v", err)
	}

	if err := w.adapter.(adapters.Prober).Probe(t.Context()); err != nil {
		t.Error(err)
	}
	fixture.Secret = strings.Repeat("0", 40)
	if err := fixture.Open(t, adapter.New).(adapters.Prober).Probe(t.Context()); err == nil || !strings.Contains(err.Error(), "secret") {
		t.Errorf("a wrong token gave %v", err)
	}
}
