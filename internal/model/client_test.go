package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/model/modeltest"
	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

type sent struct {
	path   string
	header http.Header
	body   []byte
}

// canned is a server that always gives one response.
func canned(t *testing.T, status int, body string) (url string, requests <-chan sent) {
	got := make(chan sent, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		got <- sent{r.URL.Path, r.Header, request}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, got
}

func record(t *testing.T, api, base string, request Request) sent {
	url, requests := canned(t, http.StatusOK, "{}")
	_, _ = connect(t, api, url+base, "m", testKey).Complete(t.Context(), request)
	return <-requests
}

func TestRequestOfEachAPI(t *testing.T) {
	const parameters = `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`
	want := map[string]string{
		"openai": `{"model":"m","max_tokens":100,"tool_choice":"none",
			"tools":[{"type":"function","function":{"name":"search","description":"Search the folder","parameters":` + parameters + `}}],
			"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":USER},
			{"role":"assistant","content":"","tool_calls":[
				{"id":"aaaaaaaa1","type":"function","function":{"name":"search","arguments":"{\"query\":\"holiday\"}"}},
				{"id":"aaaaaaaa2","type":"function","function":{"name":"unknown_tool","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"aaaaaaaa1","content":RESULT},{"role":"tool","tool_call_id":"aaaaaaaa2","content":"No such tool."}]}`,
		"ollama": `{"model":"m","stream":false,"truncate":false,"shift":false,"options":{"num_ctx":4096,"num_predict":100},
			"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":USER},
			{"role":"assistant","content":"","tool_calls":[
				{"function":{"name":"search","arguments":{"query":"holiday"}}},{"function":{"name":"unknown_tool","arguments":{}}}]},
			{"role":"tool","tool_name":"search","content":RESULT},{"role":"tool","tool_name":"unknown_tool","content":"No such tool."}]}`,
		"anthropic": `{"model":"m","max_tokens":100,"tool_choice":{"type":"none"},
			"tools":[{"name":"search","description":"Search the folder","input_schema":` + parameters + `}],
			"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],
			"messages":[{"role":"user","content":[{"type":"text","text":USER}]},
			{"role":"assistant","content":[
				{"type":"tool_use","id":"aaaaaaaa1","name":"search","input":{"query":"holiday"}},
				{"type":"tool_use","id":"aaaaaaaa2","name":"unknown_tool","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"aaaaaaaa1","content":RESULT},
				{"type":"tool_result","tool_use_id":"aaaaaaaa2","content":"No such tool.","is_error":true}]}]}`,
	}
	request := sampleRequest()
	request.Steps, request.Final = sampleSteps(), true
	texts := strings.NewReplacer("USER", fmt.Sprintf("%q", wrapped("K", "H", "How much holiday?")), "RESULT", fmt.Sprintf("%q", wrapped("25 days")))
	for api, body := range want {
		got := record(t, api, "", request)
		var have, wanted any
		if err := errors.Join(json.Unmarshal(got.body, &have), json.Unmarshal([]byte(texts.Replace(body)), &wanted)); err != nil || !reflect.DeepEqual(have, wanted) {
			t.Errorf("%s sent %s (%v)", api, got.body, err)
		}
		credentials, wantCredentials := got.header.Get("Authorization")+got.header.Get("X-Api-Key")+got.header.Get("Anthropic-Version"), "Bearer "+testKey
		if api == "anthropic" {
			wantCredentials = testKey + anthropicVersion
		}
		if credentials != wantCredentials {
			t.Errorf("%s sent %v", api, got.header)
		}
	}
}

func TestBaseURLsAsProvidersGiveThem(t *testing.T) {
	for _, c := range [][3]string{
		{"openai", "", "/v1/chat/completions"},
		{"openai", "/v1/", "/v1/chat/completions"},
		{"openai", "/v1beta/openai", "/v1beta/openai/chat/completions"},
		{"openai", "/v1/chat/completions", "/v1/chat/completions"},
		{"ollama", "/", "/api/chat"},
		{"ollama", "/api", "/api/chat"},
		{"anthropic", "/v1", "/v1/messages"},
		{"anthropic", "/gateway", "/gateway/v1/messages"},
	} {
		if got := record(t, c[0], c[1], sampleRequest()).path; got != c[2] {
			t.Errorf("%v went to %s", c, got)
		}
	}
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	endpoint := endpointOf(t, "http://localhost/v1", "")
	for _, c := range []struct {
		api, name string
		endpoint  *pinned.Endpoint
		want      string
	}{
		{"other", "m", endpoint, "use openai"}, {"openai", "m", nil, "needs a url"},
		{"openai", "a b", endpoint, "model's name"}, {"ollama", "m", endpoint, "/v1"},
	} {
		if _, err := New(c.api, c.name, c.endpoint); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestRequestsAreSmallAndShareAPrefix(t *testing.T) {
	request := Request{
		System: untrusted.Operator(strings.Repeat("Some words <a>.\n", 75) + "END"),
		Tools: []adapters.Operation{{Name: "remind", About: "Set a reminder for this conversation", Params: []adapters.Param{
			{Name: "at", Type: adapters.Text, About: "Local date and time"}, {Name: "text", Type: adapters.Text, MaxLength: 500},
		}}},
		MaxTokens: 1024, ContextTokens: 8192,
	}
	for api := range apis {
		request.Event = wrapped("hi")
		first := record(t, api, "", request).body
		request.Event = wrapped("something else")
		second := record(t, api, "", request).body
		prefix, _, _ := bytes.Cut(first, []byte("hi\\n"))
		if len(first) > 2000 || !bytes.HasPrefix(second, prefix) || !bytes.Contains(prefix, []byte("END")) || !bytes.Contains(prefix, []byte("remind")) {
			t.Errorf("%s sent %d bytes:\n%s\n%s", api, len(first), first, second)
		}
	}
}

func TestSchema(t *testing.T) {
	got, _ := json.Marshal([]schema{schemaOf(nil), schemaOf([]adapters.Param{
		{Name: "s", Type: adapters.Text, OneOf: []string{"a", "b"}},
		{Name: "n", Type: adapters.Integer, Optional: true},
		{Name: "id", Type: adapters.Text, About: "Key", MaxLength: 9, Pattern: "[A-Z]+"},
	})})
	want := `[{"type":"object","properties":{}},{"type":"object","properties":{` +
		`"id":{"type":"string","description":"Key (at most 9 characters) (must match [A-Z]+)"},` +
		`"n":{"type":"integer"},"s":{"type":"string","enum":["a","b"]}},"required":["s","id"]}]`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func choice(finish, message string) string {
	return `{"choices":[{"finish_reason":"` + finish + `","message":` + message + `}],"usage":{"prompt_tokens":7,"completion_tokens":2}}`
}

func stopped(reason, content string) string {
	return `{"stop_reason":"` + reason + `","content":[` + content + `],"usage":{"input_tokens":1,"cache_read_input_tokens":4,"cache_creation_input_tokens":2,"output_tokens":2}}`
}

func done(reason, message string) string {
	return `{"done":true,"done_reason":"` + reason + `","message":` + message + `,"prompt_eval_count":7,"eval_count":2}`
}

// Each of these responses reports nine tokens.
var responses = []struct {
	api, body, want string
	err             error
}{
	{"openai", choice("stop", `{"content":"<think>x</think>Hi"}`), "Hi", nil},
	{"openai", choice("stop", `{"content":"x</think>Hi"}`), "Hi", nil},
	{"openai", choice("stop", `{"content":"<think>x"}`), "", ErrUnusable},
	{"openai", choice("stop", `{"content":null}`), "", nil},
	{"openai", choice("stop", `{"content":"","reasoning_content":"x"}`), "", ErrUnusable},
	{"openai", choice("stop", `{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"Hi"}]}`), "Hi", nil},
	{"openai", choice("stop", `{"content":"key `+testKey+`"}`), "key [masked]", nil},
	{"openai", choice("stop", `{"content":null,"refusal":"No."}`), "", ErrRefused},
	{"openai", choice("content_filter", `{}`), "", ErrRefused},
	{"openai", choice("length", `{"content":"Ha","tool_calls":[{"function":{"name":"a","arguments":"{\"q"}}]}`), "", ErrUnusable},
	{"openai", choice("tool_calls", `{"tool_calls":[{"function":{"name":"a","arguments":"{bad"}},{"function":{"name":"b","arguments":{"n":1}}},{"function":{"name":"c","arguments":""}}]}`), `a{badb{"n":1}c{}`, nil},
	{"openai", choice("tool_calls", `{"tool_calls":[`+strings.Repeat(`{},`, maxCalls)+`{}]}`), "", ErrUnusable},
	{"ollama", done("stop", `{"content":"Hi","thinking":"x"}`), "Hi", nil},
	{"ollama", done("stop", `{"content":""}`), "", nil},
	{"ollama", done("stop", `{"content":"","thinking":"x"}`), "", ErrUnusable},
	{"ollama", done("stop", `{"thinking":"x","tool_calls":[{"function":{"name":"a","arguments":{"n":1}}}]}`), `a{"n":1}`, nil},
	{"ollama", done("length", `{"content":"Ha"}`), "", ErrUnusable},
	{"anthropic", stopped("tool_use", `{"type":"thinking"},{"type":"text","text":"Hi"},{"type":"tool_use","name":"a","input":{"n":1}}`), `Hia{"n":1}`, nil},
	{"anthropic", stopped("end_turn", ``), "", nil},
	{"anthropic", stopped("refusal", ``), "", ErrRefused},
	{"anthropic", stopped("max_tokens", `{"type":"text","text":"Ha"}`), "", ErrUnusable},
	{"anthropic", stopped("model_context_window_exceeded", ``), "", ErrOverflow},
}

func TestResponses(t *testing.T) {
	for _, c := range responses {
		url, _ := canned(t, http.StatusOK, c.body)
		reply, err := connect(t, c.api, url, "m", testKey).Complete(t.Context(), sampleRequest())
		got := reply.Text.Raw()
		for _, call := range reply.Calls {
			got += call.Name.Raw() + call.Args.Raw()
		}
		if got != c.want || !errors.Is(err, c.err) || reply.Tokens != 9 {
			t.Errorf("%s gave %q, %d tokens, %v", c.body, got, reply.Tokens, err)
		}
	}
}

func TestGarbageIsUnusableAndNotQuoted(t *testing.T) {
	for api := range apis {
		for _, body := range []string{"", "<html>outside</html>", "null", `{"error":"outside"}`, `{"usage":{"total_tokens":"outside"}}`} {
			url, _ := canned(t, http.StatusOK, body)
			reply, err := connect(t, api, url, "m", testKey).Complete(t.Context(), sampleRequest())
			if !errors.Is(err, ErrUnusable) || strings.Contains(err.Error(), "outside") || reply.Tokens <= 0 {
				t.Errorf("%s: %q gave %d tokens, %v", api, body, reply.Tokens, err)
			}
		}
	}
}

func TestErrorStatuses(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   error // nil for a plain *pinned.Error
	}{
		{400, modeltest.Overflow().Body, ErrOverflow},
		{400, `{"error":{"message":"Prompt is too long: 9 tokens > 8 maximum"}}`, ErrOverflow},
		{413, ``, ErrOverflow},
		{400, `{"error":{"code":"content_filter"}}`, ErrRefused},
		{500, `{"error":"error parsing tool call: raw='{'"}`, ErrUnusable},
		{400, `{"error":"m does not support tools"}`, nil},
		{429, `reduce the context length or wait`, nil},
		{529, `{"error":{"type":"overloaded_error"}}`, nil},
	} {
		url, requests := canned(t, c.status, c.body)
		_, err := connect(t, "openai", url, "m", testKey).Complete(t.Context(), sampleRequest())
		failed, plain := errors.AsType[*pinned.Error](err)
		if plain != (c.want == nil) || plain && failed.Status != c.status || !plain && !errors.Is(err, c.want) || len(requests) != 1 {
			t.Errorf("%d %s gave %v after %d requests", c.status, c.body, err, len(requests))
		}
	}
}

func TestRefusedMaxTokensIsRenamedOnce(t *testing.T) {
	server := modeltest.Start(t, func(_ context.Context, r modeltest.Request) modeltest.Reply {
		if r.MaxTokens != 0 || !bytes.Contains(r.Body, []byte(`"max_completion_tokens":100`)) {
			return modeltest.Reply{Status: 400, Body: `{"error":{"message":"Use 'max_completion_tokens' instead."}}`}
		}
		return modeltest.Text("Hi")
	})
	client := connect(t, "openai", server.URL, "m", testKey)
	for range 2 {
		if reply, err := client.Complete(t.Context(), sampleRequest()); err != nil || reply.Text.Raw() != "Hi" {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if n := len(server.Requests()); n != 3 {
		t.Errorf("%d requests", n)
	}
}

func TestScriptedServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	script := []modeltest.Reply{modeltest.Calling("search", "query", "x"), {Status: 429, RetryAfter: time.Minute}, {Drop: true}}
	server := modeltest.Start(t, func(blocked context.Context, r modeltest.Request) modeltest.Reply {
		if r.Index < len(script) {
			return script[r.Index]
		}
		cancel()
		<-blocked.Done()
		return modeltest.Reply{Drop: true}
	})
	client, request := connect(t, "openai", server.URL, "m", testKey), sampleRequest()
	request.Steps = sampleSteps()
	if reply, err := client.Complete(ctx, request); err != nil || len(reply.Calls) != 1 || reply.Calls[0].Args.Raw() != `{"query":"x"}` {
		t.Errorf("got %v, %v", reply, err)
	}
	for _, want := range []string{"status 1m0s false", "lost 0s false", "lost 0s true"} {
		_, err := client.Complete(ctx, request)
		if failed, ok := errors.AsType[*pinned.Error](err); !ok || fmt.Sprint(failed.Fault, " ", failed.RetryAfter, errors.Is(err, context.Canceled)) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	got := server.Requests()[0]
	if summary := fmt.Sprint(got.System, got.Message, got.Tools, got.Results[0].Call, modeltest.Wrapped(got.Results[0].Text)); summary != `Be brief.How much holiday?[search] {search {"query":"holiday"}} [25 days]` {
		t.Errorf("the server saw %s", summary)
	}
}

func FuzzResponse(f *testing.F) {
	for _, c := range responses {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, into := range []response{&openAIResponse{}, &ollamaResponse{}, &anthropicResponse{}} {
			if json.Unmarshal(body, into) != nil {
				continue
			}
			reply, err := into.answer().reply()
			if reply.Tokens < 0 || len(reply.Calls) > maxCalls || err != nil && (reply.Text.Raw() != "" || len(reply.Calls) > 0) {
				t.Errorf("got %+v, %v", reply, err)
			}
		}
	})
}
