package model

import (
	"context"
	"net"
	"testing"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

const testKey = "sk-test-0123456789"

var searchTool = adapters.Operation{Name: "search", About: "Search the folder", Params: []adapters.Param{{Name: "query", Type: adapters.Text}}}

func connect(t *testing.T, api, url, name, key string) Model {
	t.Helper()
	client, err := New(api, name, endpointOf(t, url, key))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func endpointOf(t *testing.T, url, key string) *pinned.Endpoint {
	t.Helper()
	address, _, err := pinned.Address(url)
	if err != nil {
		t.Fatal(err)
	}
	dial := func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
	endpoint, err := pinned.New(pinned.Config{URL: url, Secret: pinned.NewSecret(key), Dial: dial})
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func wrapped(texts ...string) untrusted.Prompt {
	parts := make([]untrusted.Prompt, len(texts))
	for i, text := range texts {
		parts[i] = untrusted.Wrap(untrusted.New(text), 20_000)
	}
	return untrusted.Join(parts...)
}

func sampleRequest() Request {
	return Request{
		System: untrusted.Const("Be brief."), Tools: []adapters.Operation{searchTool},
		Knowledge: wrapped("K"), History: wrapped("H"), Event: wrapped("How much holiday?"),
		MaxTokens: 100, ContextTokens: 4096,
	}
}

// sampleSteps is one step: a good call, and one that failed validation.
func sampleSteps() [][]Exchange {
	return [][]Exchange{{
		{ID: "aaaaaaaa1", Name: "search", Args: []byte(`{"query":"holiday"}`), Result: wrapped("25 days")},
		{ID: "aaaaaaaa2", Name: "unknown_tool", Result: untrusted.Const("No such tool."), Failed: true},
	}}
}
