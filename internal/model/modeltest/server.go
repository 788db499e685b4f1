// Package modeltest is a scripted model server for tests.
//
// It listens on loopback, speaks the openai API and records every request. Like a
// real server it refuses a request whose calls and results do not pair up. It says
// nothing of how a real model would answer.
package modeltest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Script answers one request, and runs concurrently for several. To block, it waits
// on ctx, which ends when the client gives up or the test ends.
type Script func(ctx context.Context, request Request) Reply

// Reply is a scripted response. The zero value is an empty text.
type Reply struct {
	Text  string
	Calls []Call
	// Finish replaces the finish reason: "length" is a cut reply.
	Finish string
	// Tokens is the usage to report. Zero means one for every four bytes exchanged.
	Tokens int

	// With a Status or a Body, those are sent in place of a completion.
	Status     int
	Body       string
	RetryAfter time.Duration
	// Drop closes the connection without a response.
	Drop bool
}

// Call is a tool call. Args is meant to be a JSON object, and is sent as it is.
type Call struct{ Name, Args string }

// Text is a reply that says text.
func Text(text string) Reply { return Reply{Text: text} }

// Calling is a reply that calls one tool with text arguments, given as names and
// values by turns.
func Calling(tool string, pairs ...string) Reply {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	encoded, _ := json.Marshal(args) // strings always marshal
	return Reply{Calls: []Call{{tool, string(encoded)}}}
}

// Overflow is the response to a request that does not fit the context.
func Overflow() Reply {
	return Reply{Status: http.StatusBadRequest, Body: `{"error":{"code":"context_length_exceeded"}}`}
}

// Server is a running model server.
type Server struct {
	// URL is the model's url in a fleet file.
	URL string

	script   Script
	mu       sync.Mutex
	requests []Request
}

// Start runs a server until the test ends.
func Start(t testing.TB, script Script) *Server {
	t.Helper()
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(t.Context(), cancel)()
		if err := s.serve(ctx, w, r); err != nil {
			t.Errorf("the model server got a malformed request: %v", err)
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns the requests so far, in order of arrival. One is recorded before
// the script sees it.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the client has gone
	}
	request, err := decode(body)
	if err != nil {
		return err
	}
	request.Header = r.Header
	s.mu.Lock()
	request.Index = len(s.requests)
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	reply := s.script(ctx, request)
	if reply.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
	}
	if reply.Status == 0 && reply.Body == "" {
		reply.Body = encode(reply, request)
	}
	w.WriteHeader(max(reply.Status, http.StatusOK))
	_, _ = io.WriteString(w, reply.Body)
	return nil
}
