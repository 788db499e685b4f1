package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

// issueTracker is the far side of the triage recipe.
type issueTracker interface {
	OpenIssue(t testing.TB, title, body string) int
	Comments(t testing.TB, number int) []string
}

// gateway stands in front of a tracker. It counts polls, and can lose a response.
type gateway struct {
	url      string
	polls    atomic.Int64
	loseNext atomic.Bool // the response to the next POST
}

func newGateway(t testing.TB, origin string) *gateway {
	target, err := url.Parse(origin)
	must(t, err)
	g, proxy := &gateway{}, httputil.NewSingleHostReverseProxy(target)
	g.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && g.loseNext.Swap(false) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		if strings.HasSuffix(r.URL.Path, "/issues") && !r.URL.Query().Has("page") {
			g.polls.Add(1)
		}
		proxy.ServeHTTP(w, r)
	})
	return g
}

// awaitPolls waits until n more polls have begun and ended.
func (g *gateway) awaitPolls(t testing.TB, n int64) {
	t.Helper()
	want := g.polls.Load() + n + 1
	fleettest.Eventually(t, "polls", func() bool { return g.polls.Load() >= want })
}

func newTriage(t testing.TB, script modeltest.Script, origin, token string) (b bot, g *gateway, printed string) {
	g = newGateway(t, origin)
	b, printed = newRecipe(t, script, "triage", "--tracker", g.url+"/acme/shop")
	b.Env = append(b.Env, "FORGE_TOKEN="+token)
	b.Edit(`every = "1m"`, `every = "200ms"`)
	return b, g, printed
}

// triager does as the recipe's roles say.
func triager(_ context.Context, request modeltest.Request) modeltest.Reply {
	step := len(request.Results)
	if offers(request, "search") {
		return lookUp(context.Background(), request)
	}
	issue := regexp.MustCompile(`number: (\d+)\ntitle: (.*)`).FindStringSubmatch(request.Message)
	switch {
	case issue == nil:
		return modeltest.Text("This is no issue: " + request.Message)
	case step == 0:
		return modeltest.Calling("publish_runbook", "text", issue[2])
	case step == 1:
		body, _ := json.Marshal("Grüße & thanks <3\n\n" + lastResult(request)) // a string always marshals
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "comment", Args: fmt.Sprintf(`{"number":%s,"body":%s}`, issue[1], body)}}}
	}
	return modeltest.Text("Issue " + issue[1] + ": " + issue[2])
}

func TestTriagePostsTheApprovedTextOnce(t *testing.T) {
	t.Parallel()
	tracker := newForge(t)
	testTriage(t, tracker, tracker.url, forgeToken)
}

func testTriage(t *testing.T, tracker issueTracker, origin, token string) {
	for range 4 {
		tracker.OpenIssue(t, "A bug report from before the first start", "")
	}
	b, g, _ := newTriage(t, triager, origin, token)
	b.Start()
	g.awaitPolls(t, 5)
	fleettest.Equal(t, "model calls for unchanged polls", len(b.model.Requests()), 0)

	first := tracker.OpenIssue(t, "A bug without steps", "It broke.")
	draft := awaitApproval(t, b)
	contains(t, draft.Args["body"], "Ask for the version")
	contains(t, b.telegram.WaitText("waiting for approval "+draft.ID).Text, "A bug without steps")
	fleettest.Equal(t, "comments before the approval", len(tracker.Comments(t, first)), 0)
	b.Do("approve", draft.ID)
	b.telegram.WaitText("tracker: comment done")

	second := tracker.OpenIssue(t, "A request for a feature", "A dark theme, please.")
	lost := awaitApproval(t, b)
	contains(t, lost.Args["body"], "Promise no date")
	g.loseNext.Store(true)
	b.Do("approve", lost.ID)
	b.telegram.WaitText("tracker: comment is uncertain")

	calls := len(b.model.Requests())
	b.Kill()
	b.Start()
	g.awaitPolls(t, 3)
	stuck := b.rest("tracker").Stuck
	fleettest.Equal(t, "uncertain actions", len(stuck), 1)
	contains(t, b.Do("status"), stuck[0].ID, "uncertain")
	fleettest.Equal(t, "model calls after the drafts", len(b.model.Requests()), calls)
	for number, approved := range map[int]approval{first: draft, second: lost} {
		fleettest.Equal(t, "comments", fmt.Sprintf("%q", tracker.Comments(t, number)), fmt.Sprintf("[%q]", approved.Args["body"]))
	}
	lacks(t, b.Stored("data")+b.Log(), token)
}

func TestTriageWithKeywordPassesAnIssueOnAsText(t *testing.T) {
	t.Parallel()
	tracker := newForge(t)
	b, g, printed := newTriage(t, nil, tracker.url, forgeToken)
	contains(t, printed, "keyword model cannot draft a reply")
	b.Start()
	g.awaitPolls(t, 1)
	tracker.OpenIssue(t, noisyTitle, "It broke.")
	checkQuiet(t, b.telegram.WaitText("It broke."))
	fleettest.Equal(t, "approvals", len(b.approvals()), 0)
}
