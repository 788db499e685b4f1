// Package compat opens the data directories and fleet files that releases have written.
//
// Each archive in testdata is one release's, and is never changed once that release is
// out. To write this release's:
//
//	go test ./tests/compat -write NAME
package compat

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var (
	must     = fleettest.Must
	contains = fleettest.Contains
)

const (
	// address is fixed because an agent's cursor belongs to its pin. It is above the
	// ports that porttest hands out, and below the kernel's.
	address = "127.0.0.1:28417"
	// storedModel stands in the archives for the URL of the model, whose port varies.
	storedModel = "http://" + address + "/v1"
)

// scene is a fleet's folder, and the servers that its fleet file names.
type scene struct {
	*fleettest.Fleet
	telegram *faketelegram.Server
	model    *modeltest.Server

	mu     sync.Mutex
	issues []string // as JSON
	posts  []string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	var listener net.Listener
	fleettest.Eventually(t, address+" to be free", func() bool {
		var err error
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	mux := http.NewServeMux()
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	t.Cleanup(server.Close) // after the fake has ended its long polls
	s := &scene{telegram: faketelegram.New(t), model: modeltest.Start(t, script), issues: []string{`{"id":1,"title":"The old issue"}`}}
	s.telegram.Unlimited()
	mux.Handle("/", s.telegram)
	mux.HandleFunc("/api/", s.serveAPI)
	server.Start()
	s.Fleet = fleettest.New(t, "", "TELEGRAM_TOKEN="+faketelegram.Token)
	return s
}

func (s *scene) serveAPI(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one fails the test's comparison
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost {
		s.posts = append(s.posts, strings.TrimSpace(string(body)))
	}
	fmt.Fprintf(w, "[%s]", strings.Join(s.issues, ","))
}

func (s *scene) posted() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.posts, "\n")
}

func (s *scene) ask(text string) {
	s.telegram.Say(42, text)
	s.telegram.WaitText("re: " + text)
}

func (s *scene) rest() {
	for _, name := range []string{"notes", "tracker", "desk"} {
		s.Await(name, "the rest", func(agent fleettest.Agent) bool { return agent.Backlog == 0 })
	}
}

// script is the model. A message's first word says what it does.
func script(_ context.Context, request modeltest.Request) modeltest.Reply {
	verb, rest, _ := strings.Cut(request.Message, " ")
	offered := func(tool string) bool { return slices.Contains(request.Tools, tool) }
	switch {
	case offered("keep") && verb == "Remember":
		return modeltest.Calling("keep", "text", rest)
	case offered("keep") && verb == "Be":
		return modeltest.Calling("revise", "document", "identity", "text", request.Message)
	case offered("keep") || len(request.Results) > 0:
	case verb == "remind":
		return modeltest.Calling("remind", "at", "100h", "text", rest)
	case offered(verb) && verb == "append":
		return modeltest.Calling(verb, "path", "inbox/log.md", "text", rest)
	case offered(verb):
		return modeltest.Calling(verb, "text", rest)
	case offered("publish_" + verb):
		return modeltest.Calling("publish_"+verb, "text", request.Message)
	}
	return modeltest.Text("re: " + request.Message)
}

type approval struct {
	ID, Agent, Operation string
	Args                 map[string]string
}

func (s *scene) approvals() []approval {
	return fleettest.JSON[[]approval](s.Fleet, "approvals", "--raw")
}
