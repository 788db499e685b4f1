package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
	"github.com/bulkhead/bulkhead/tests/compat/redate"
)

// withholding lets the server act on the first exchange that holds the text, and then
// keeps back the response until the client has gone.
func withholding(text string, held *atomic.Bool) front {
	return func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var request bytes.Buffer
			response := httptest.NewRecorder()
			r.Body = io.NopCloser(io.TeeReader(r.Body, &request))
			server.ServeHTTP(response, r)
			if strings.Contains(request.String()+response.Body.String(), text) && held.CompareAndSwap(false, true) {
				pause(r.Context(), fleettest.Patience)
				return
			}
			maps.Copy(w.Header(), response.Header())
			w.WriteHeader(response.Code)
			_, _ = response.Body.WriteTo(w) // the client may have been killed
		})
	}
}

func (o *office) kinds(agent string) string {
	var kinds []string
	for _, record := range o.Episodes(agent) {
		if record.Kind != "cursor" {
			kinds = append(kinds, record.Kind)
		}
	}
	return strings.Join(kinds, " ")
}

func TestAKillBeforeAnyRecordFetchesTheMessageAgain(t *testing.T) {
	t.Parallel()
	var held atomic.Bool
	o := newOffice(t, clerk, withholding("hello", &held))
	o.Start()
	o.telegram.Say(1, "hello")
	fleettest.Eventually(t, "the fetch", held.Load)
	fleettest.Equal(t, "records", o.kinds("desk"), "")
	o.KillAgent("desk")
	o.rest()
	fleettest.Equal(t, "answers", fmt.Sprint(o.answers()), "[hello]")
	o.verify()
}

// One decision has three changes. At the kill the first is settled, the second attempted
// and the third only decided.
func TestAKillWithChangesSettledAttemptedAndDecided(t *testing.T) {
	t.Parallel()
	for operation, uncertain := range map[string]int{"comment": 1, "order": 0} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			var held atomic.Bool
			var decisions atomic.Int32
			o := newOffice(t, func(ctx context.Context, request modeltest.Request) (reply modeltest.Reply) {
				if !slices.Contains(request.Tools, operation) || len(request.Results) > 0 {
					return clerk(ctx, request)
				}
				decisions.Add(1)
				for _, text := range []string{"first", "second", "third"} {
					reply.Calls = append(reply.Calls, modeltest.Calling(operation, "text", text).Calls...)
				}
				return reply
			}, withholding("second", &held))
			o.Start()
			o.telegram.Say(1, operation+" thrice")
			fleettest.Eventually(t, "the second change", held.Load)
			fleettest.Equal(t, "records", o.kinds("tracker"), "received decided attempted settled attempted")
			o.KillAgent("tracker")
			reply := o.telegram.WaitText("re: ").Text
			o.rest()
			fleettest.Equal(t, "changes", fmt.Sprint(o.tracker.posted()), "[first second third]")
			fleettest.Equal(t, "decisions", decisions.Load(), 1)
			stuck := o.Agent("tracker").Stuck
			fleettest.Equal(t, "uncertain changes", len(stuck), uncertain)
			for _, change := range stuck {
				contains(t, reply, change.ID)
			}
			o.verify()
		})
	}
}

func (o *office) lastPrompt() string {
	requests := o.model.Requests()
	return requests[len(requests)-1].User
}

func TestDeletedCheckpointsAndADeletedBusLoseNoQuestion(t *testing.T) {
	t.Parallel()
	o := newOffice(t, clerk, direct)
	o.Start()
	o.ask(1, "append one")
	o.Do("stop", "notes")
	o.telegram.Say(2, "append unread")
	fleettest.Eventually(t, "the question", func() bool { return strings.Contains(o.Stored("data/bus"), "append unread") })
	o.Stop()
	for _, agent := range agents[:2] {
		must(t, os.Remove(o.Path("data/agents/"+agent+"/checkpoint.json")))
	}
	must(t, os.RemoveAll(o.Path("data/bus")))

	o.Start()
	contains(t, o.ask(1, "append two"), "append done")
	// The turn that waits for an answer publishes its question again.
	contains(t, o.telegram.WaitText("re: append unread").Text, "append done")
	o.rest()
	fleettest.Equal(t, "notes", fmt.Sprint(counted(o.noted())), "map[append one:1 append two:1 append unread:1]")
	fleettest.Equal(t, "answers", len(o.answers()), 3)
	o.ask(1, "what was there?")
	contains(t, o.lastPrompt(), "re: append one")
	o.verify()
}

// To a fleet, a clock that was set back while it was stopped is a log from the future.
func TestAClockThatWentBackAYearLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	o := newOffice(t, clerk, direct)
	o.Start()
	o.ask(1, "append before")
	o.rest()
	o.Stop()
	future := time.Now().UTC().AddDate(1, 0, 0).Format(time.DateOnly)
	dates := regexp.MustCompile(`\d{4}-\d\d-\d\dT`)
	for _, agent := range agents[:2] {
		redate.Log(t, o.Fleet, agent, future, func(line string) string { return dates.ReplaceAllString(line, future+"T") })
	}

	o.Start()
	o.ask(1, "append after")
	o.rest()
	o.Kill()
	o.Start()
	o.ask(1, "what was there?")
	_, later, _ := strings.Cut(o.lastPrompt(), "re: append before")
	contains(t, later, "re: append after")
	fleettest.Equal(t, "notes", fmt.Sprint(o.noted()), "[append before append after]")
	fleettest.Equal(t, "answers", len(o.answers()), 3)
	o.verify()
	records := o.Episodes("desk")
	if first, last := records[0], records[len(records)-1]; !last.At.Before(first.At) {
		t.Fatalf("the log's clock did not go back: from %s to %s", first.At, last.At)
	}
}
