package http_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	adapter "github.com/bulkhead/bulkhead/adapters/http"
	"github.com/bulkhead/bulkhead/internal/strict"
)

func configure(table string) (adapters.Adapter, error) {
	return adapter.New(adaptertest.Fixture{Pin: "https://git.example.org/api", Secret: token, Table: table}.Settings())
}

func TestDescription(t *testing.T) {
	a, err := configure(`[poll]
		[operations.find]
		about = "Search"
		call = "GET /issues"
		params.state = ["open", "closed"]
		params.q = { about = "Words", optional = true, max_length = 9, pattern = '\w+' }
		[operations.close]
		call = "DELETE /issues/{number}"
		params.number = "integer"
		[operations.pay]
		call = "POST /payments"
		idempotency = "Idempotency-Key"`)
	if err != nil {
		t.Fatal(err)
	}
	want := adapters.Description{Events: true, Operations: []adapters.Operation{
		{Name: "close", About: "DELETE /issues/{number}", Changes: true, Params: []adapters.Param{{Name: "number", Type: adapters.Integer}}},
		{Name: "find", About: "Search", Params: []adapters.Param{
			{Name: "q", About: "Words", Type: adapters.Text, Optional: true, MaxLength: 9, Pattern: `\w+`},
			{Name: "state", Type: adapters.Text, OneOf: []string{"open", "closed"}},
		}},
		{Name: "pay", About: "POST /payments", Changes: true, Repeatable: true},
	}}
	if diff := cmp.Diff(want, a.Describe()); diff != "" {
		t.Error(diff)
	}
}

func TestBadSettings(t *testing.T) {
	const get, post = "[operations.op]\ncall = 'GET /a?x=1'\n", "[operations.op]\ncall = 'POST /a'\n"
	for _, test := range []struct{ table, key, says string }{
		{`auth = "Bearer ` + token + `"`, "auth", "where the secret goes"},
		{`headers.Authorization = "` + token + `"`, "headers.Authorization", "write auth"},
		{`headers.host = "other.example"`, "headers.host", "remove it"},
		{`headers.X = "a\r\nY: b"`, "headers.X", "one line"},
		{`operations.Get.call = "GET /a"`, "operations.Get", "lower-case"},
		{`operations.op.about = "x"`, "operations.op.call", "must start with GET"},
		{`operations.op.call = "GET https://other.example/"`, "operations.op.call", "added to the pin"},
		{`operations.op.call = "GET /a/%2e%2e/b"`, "operations.op.call", "below the pin"},
		{`operations.op.call = "GET /a/{id"`, "operations.op.call", "stray brace"},
		{`operations.op.call = "GET /a/{id}"`, "operations.op.call", "params.id"},
		{`operations.op.call = "GET /a?{key}=1"`, "operations.op.call", "query key"},
		{`operations.op.call = "GET /a?key={secret}"`, "operations.op.call", "write auth"},
		{`operations.op = { call = "GET /a/%{n}", params.n = "text" }`, "operations.op.call", "per cent"},
		{`operations.op = { call = "GET /a/%{n}e", params.n = "text" }`, "operations.op.call", "per cent"},
		{`operations.op = { call = "GET /{n}", params.n.optional = true }`, "operations.op.params.n", "remove optional"},
		{`operations.op = { call = "GET /a?q={n}+mine", params.n.optional = true }`, "operations.op.params.n", "remove optional"},
		{`operations.op = { call = "GET /{n}", params.n = ["a/b"] }`, "operations.op.params.n", "one part of a path"},
		{get + `params.n = "string"`, "operations.op.params.n", `"text"`},
		{get + `params.n = []`, "operations.op.params.n", "one or more"},
		{get + `params.n = 5`, "operations.op.params.n", "goes in fixed"},
		{get + `params.n.maxlength = 5`, "operations.op.params.n.maxlength", "max_length"},
		{get + `params.n.pattern = "("`, "operations.op.params.n.pattern", "RE2"},
		{get + `params.n = { type = "integer", max_length = 5 }`, "operations.op.params.n", "only text"},
		{get + `params.x = "text"`, "operations.op.params.x", "set twice"},
		{"auth = '?key={secret}'\n" + get + `params.key = "text"`, "operations.op.params.key", "set twice"},
		{post + "params.Draft = 'boolean'\nfixed.draft = true", "operations.op.params.Draft", "set twice"},
		{post + "params.fields = 'text'\nfixed.fields.project = 1", "operations.op.params.fields", "set twice"},
		{get + `fixed.filter.state = "open"`, "operations.op.fixed", "nested"},
		{get + `body = "form"`, "operations.op.body", "no body"},
		{post + `body = "xml"`, "operations.op.body", `"form"`},
		{get + `idempotency = "Key"`, "operations.op.idempotency", "remove"},
		{get + `limit = 0`, "operations.op.limit", "at least 1"},
		{get + `fields = ["labels[0]"]`, "operations.op.fields", "joined by dots"},
		{`poll.call = "POST /a"`, "poll.call", "must be a GET"},
		{`poll.call = "GET /{n}"`, "poll.call", "no parameters"},
		{`poll.every = "5"`, "poll.every", "with its unit"},
		{`poll.pages = 101`, "poll.pages", "between"},
		{`poll.evry = "5m"`, "poll.evry", "every"},
	} {
		_, err := configure(test.table)
		faults := strict.SettingErrors(err)
		if len(faults) != 1 || strings.Join(faults[0].Key, ".") != "adapter."+test.key ||
			!strings.Contains(faults[0].Problem, test.says) || strings.Contains(faults[0].Problem, token) {
			t.Errorf("%s\ngot %+v, want %s: %q", test.table, faults, test.key, test.says)
		}
	}
}

func TestAllBadSettingsAreReported(t *testing.T) {
	_, err := adapter.New(adaptertest.Fixture{Pin: "./notes", Table: "auth = 'X: {secret}'\npoll.every = 'soon'"}.Settings())
	if faults := strict.SettingErrors(err); len(faults) != 3 {
		t.Errorf("got %+v, want the pin, auth and every", faults)
	}
}

func TestDocumentedTablesAreAccepted(t *testing.T) {
	page, err := os.ReadFile("../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```toml\n.*?(\\[agents\\.\\w+\\.adapter.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		table := regexp.MustCompile(`\[agents\.\w+\.adapter\]`).ReplaceAllString(example[1], "")
		if _, err := configure(regexp.MustCompile(`agents\.\w+\.adapter\.`).ReplaceAllString(table, "")); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}
