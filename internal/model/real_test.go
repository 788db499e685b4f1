//go:build real

package model

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

var parrots = []struct {
	name    string
	pieces  []string
	endless bool
	check   func(t *testing.T, client Model)
}{
	{"text", []string{"Hello", " there."}, false, checkText},
	{"reasoning", []string{"<think>", "Let me see.", "</think>", "Hello there."}, false, checkText},
	{"call", callPieces("search"), false, checkCall},
	{"endless", []string{"and on "}, true, checkCut},
}

func callPieces(tool string) []string {
	return []string{"<tool_call>\n", `{"`, "name", `": "`, tool, `", "`, "arguments", `": {"`, "query", `": "holiday`, `"}}`, "\n</tool_call>"}
}

func realRequest() Request {
	request := sampleRequest()
	request.MaxTokens, request.ContextTokens = 32, realContext
	return request
}

func TestRealLlamaServer(t *testing.T) {
	for _, parrot := range parrots {
		t.Run(parrot.name, func(t *testing.T) {
			url := startLlama(t, writeParrot(t, parrot.pieces, parrot.endless))
			for _, api := range []string{"openai", "anthropic"} {
				t.Run(api, func(t *testing.T) {
					parrot.check(t, connect(t, api, url+"/v1", "parrot", testKey))
					_, err := connect(t, api, url, "parrot", "a-wrong-key").Complete(t.Context(), realRequest())
					wantStatus(t, err, http.StatusUnauthorized)
				})
			}
		})
	}
}

func TestRealOllama(t *testing.T) {
	url, create := startOllama(t)
	for _, parrot := range parrots {
		t.Run(parrot.name, func(t *testing.T) {
			create(t, parrot.name, writeParrot(t, parrot.pieces, parrot.endless))
			parrot.check(t, connect(t, "ollama", url, parrot.name, testKey))
		})
	}
	t.Run("unknown tool", func(t *testing.T) {
		create(t, "unknown", writeParrot(t, callPieces("other"), false))
		if reply, err := connect(t, "ollama", url, "unknown", testKey).Complete(t.Context(), realRequest()); !errors.Is(err, ErrUnusable) {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
	t.Run("missing model", func(t *testing.T) {
		_, err := connect(t, "ollama", url, "missing", testKey).Complete(t.Context(), realRequest())
		wantStatus(t, err, http.StatusNotFound)
	})
}

func checkText(t *testing.T, client Model) {
	request := realRequest()
	first, err := client.Complete(t.Context(), request)
	// The vocabulary has a token for each byte, so a real count passes the text's length.
	if err != nil || first.Text.Raw() != "Hello there." || first.Tokens < len(request.userText()) {
		t.Fatalf("got %+v, %v", first, err)
	}

	request.Steps, request.Final = sampleSteps(), true
	if last, err := client.Complete(t.Context(), request); err != nil || last.Text.Raw() != "Hello there." || last.Tokens <= first.Tokens {
		t.Errorf("after a step, got %+v, %v", last, err)
	}

	request.Event = untrusted.Wrap(untrusted.New(strings.Repeat("long ", realContext)), 5*realContext)
	if reply, err := client.Complete(t.Context(), request); !errors.Is(err, ErrOverflow) {
		t.Errorf("an oversized request gave %+v, %v", reply, err)
	}
}

func checkCall(t *testing.T, client Model) {
	request := realRequest()
	reply, err := client.Complete(t.Context(), request)
	if err != nil || len(reply.Calls) != 1 {
		t.Fatalf("got %+v, %v", reply, err)
	}
	var args struct{ Query string }
	if err := json.Unmarshal([]byte(reply.Calls[0].Args.Raw()), &args); err != nil || reply.Calls[0].Name.Raw() != "search" || args.Query != "holiday" {
		t.Errorf("got %+v, %v", reply, err)
	}

	request.MaxTokens = 10
	if reply, err := client.Complete(t.Context(), request); !errors.Is(err, ErrUnusable) || len(reply.Calls) > 0 {
		t.Errorf("half a call gave %+v, %v", reply, err)
	}
}

func checkCut(t *testing.T, client Model) {
	if reply, err := client.Complete(t.Context(), realRequest()); !errors.Is(err, ErrUnusable) || reply.Text.Raw() != "" || reply.Tokens == 0 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func wantStatus(t *testing.T, err error, status int) {
	t.Helper()
	if failed, ok := errors.AsType[*pinned.Error](err); !ok || failed.Status != status {
		t.Errorf("got %v, want status %d", err, status)
	}
}
