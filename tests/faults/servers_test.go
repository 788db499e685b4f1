package faults

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
)

var misdeeds = []string{"hang", "drip", "garbage", "bomb"}

func misbehave(w http.ResponseWriter, r *http.Request, misdeed string) {
	w.Header().Set("Content-Type", "application/json")
	switch misdeed {
	case "hang":
		<-r.Context().Done()
	case "drip":
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
			pause(r.Context(), 100*time.Millisecond)
		}
	case "garbage":
		_, _ = io.CopyN(w, rand.NewChaCha8([32]byte{}), 100_000)
	case "bomb":
		// Gzip members may follow each other, so this is 16 GiB unless the client leaves.
		var member bytes.Buffer
		packer := gzip.NewWriter(&member)
		_, _ = packer.Write(bytes.Repeat([]byte(" "), 1<<20))
		_ = packer.Close()
		w.Header().Set("Content-Encoding", "gzip")
		for n := 0; n < 16<<10 && r.Context().Err() == nil; n++ {
			_, _ = w.Write(member.Bytes())
		}
	}
}

// misbehaving commits each misdeed once, on the first request in which it is named.
func misbehaving(done *sync.Map, names func(r *http.Request, body, misdeed string) bool) front {
	return func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // the server notices a short one
			r.Body = io.NopCloser(bytes.NewReader(body))
			for _, misdeed := range misdeeds {
				if !names(r, string(body), misdeed) {
					continue
				}
				if _, again := done.LoadOrStore(misdeed, true); !again {
					misbehave(w, r, misdeed)
					return
				}
			}
			server.ServeHTTP(w, r)
		})
	}
}

// unharmed checks that every misdeed was committed, and that no agent died of one.
func (o *office) unharmed(done *sync.Map) {
	o.t.Helper()
	for _, misdeed := range misdeeds {
		_, committed := done.Load(misdeed)
		fleettest.Equal(o.t, misdeed+" was committed", committed, true)
	}
	contains(o.t, o.ask(1, "order afterwards"), "order done")
	o.rest()
	for _, agent := range o.Agents() {
		fleettest.Equal(o.t, "restarts of "+agent.Name, agent.Restarts, 0)
		fleettest.Equal(o.t, "the state of "+agent.Name, agent.State, "running")
	}
	o.verify()
}

func TestAModelThatMisbehavesIsAskedAgain(t *testing.T) {
	t.Parallel()
	var done sync.Map
	o := newOffice(t, clerk, direct)
	model, err := url.Parse(strings.TrimSuffix(o.model.URL, "/v1"))
	must(t, err)
	proxy := httptest.NewServer(misbehaving(&done, func(_ *http.Request, body, misdeed string) bool {
		return strings.Contains(body, "model-"+misdeed)
	})(httputil.NewSingleHostReverseProxy(model)))
	t.Cleanup(proxy.Close)
	o.Edit(o.model.URL+`"`, proxy.URL+"/v1\"\ntimeout = \"5s\"")
	o.Start()
	for at, misdeed := range misdeeds {
		o.telegram.Say(int64(at+1), "model-"+misdeed)
	}
	for _, misdeed := range misdeeds {
		o.telegram.WaitText("re: model-" + misdeed)
	}
	fleettest.Equal(t, "answers", len(o.answers()), len(misdeeds))
	o.unharmed(&done)
}

func TestAServiceThatMisbehavesHoldsUpOnlyItsOwnQuestion(t *testing.T) {
	t.Parallel()
	var done sync.Map
	o := newOffice(t, clerk, misbehaving(&done, func(r *http.Request, _, misdeed string) bool {
		return r.URL.Query().Get("text") == "fetch "+misdeed
	}))
	o.Start()
	for at, misdeed := range misdeeds {
		o.telegram.Say(int64(at+1), "fetch "+misdeed)
	}
	for _, misdeed := range misdeeds {
		o.telegram.WaitText("re: fetch " + misdeed)
	}
	shown := map[string]string{}
	for _, request := range o.model.Requests() {
		if len(request.Results) > 0 && request.Results[0].Name == "fetch" {
			shown[request.Message] = request.Results[0].Text
		}
	}
	contains(t, shown["fetch hang"], "fine")
	contains(t, shown["fetch drip"], "fine")
	contains(t, shown["fetch garbage"], "Failed", "not text")
	contains(t, shown["fetch bomb"], "Failed", "passes the limit")
	o.unharmed(&done)
}
