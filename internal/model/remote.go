package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/pinned"
	"github.com/bulkhead/bulkhead/untrusted"
)

const (
	bearer = "Authorization: Bearer {secret}"
	// bytesPerToken is for a server that gives no count. It errs towards more tokens.
	bytesPerToken = 3
	// maxCalls is the most tool calls in one reply. More is a model stuck in a loop.
	maxCalls = 32
	// maxCount is above any real count of tokens, and keeps a sum from overflowing.
	maxCount = 1 << 26
)

// remote is the one route of a model server that a client posts to.
type remote struct {
	endpoint *pinned.Endpoint
	path     string
	header   http.Header
	auth     pinned.Auth
}

// newRemote posts to prefix+route. Providers' docs give a base URL with the prefix
// and without it, so what the pin already ends in is not repeated.
func newRemote(endpoint *pinned.Endpoint, prefix, route, auth string) (remote, error) {
	r := remote{endpoint: endpoint, path: prefix + route, header: http.Header{"Content-Type": {"application/json"}}}
	if base := basePath(endpoint); strings.HasSuffix(base, r.path) {
		r.path = ""
	} else if strings.HasSuffix(base, prefix) {
		r.path = route
	}
	var err error
	r.auth, err = pinned.HeaderAuth(auth)
	return r, err
}

func basePath(endpoint *pinned.Endpoint) string {
	u, err := url.Parse(endpoint.URL())
	if err != nil {
		return ""
	}
	return strings.TrimRight(u.Path, "/")
}

// answer is a server's response, in terms common to every API.
type answer struct {
	text     string
	calls    []Call
	reasoned bool // reasoning came in a field of its own
	tokens   int
	err      error
}

// response is the JSON of one API's response.
type response interface{ answer() answer }

// complete posts body, and decodes the response into into.
func complete[Body openAIRequest | ollamaRequest | anthropicRequest](ctx context.Context, r remote, body Body, into response) (Reply, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return Reply{}, fmt.Errorf("encoding the request: %w", err)
	}
	got, err := r.endpoint.Do(ctx, pinned.Request{Method: http.MethodPost, Path: r.path, Header: r.header, Body: encoded.Bytes(), Auth: r.auth})
	estimate := encoded.Len()/bytesPerToken + 1
	if err != nil {
		if err = explain(err); errors.Is(err, ErrUnusable) {
			return Reply{Tokens: estimate}, err
		}
		return Reply{}, err
	}
	// A decoding error can quote the response, so it goes no further.
	a := answer{err: errMalformed}
	if json.Unmarshal(got.Body, into) == nil {
		a = into.answer()
	}
	if a.tokens <= 0 {
		a.tokens = estimate + len(got.Body)/bytesPerToken
	}
	return a.reply()
}

var (
	errMalformed = fmt.Errorf("%w: the response is not what this API returns", ErrUnusable)
	errCut       = fmt.Errorf("%w: it reached the token limit", ErrUnusable)
	errReasoning = fmt.Errorf("%w: it was all reasoning", ErrUnusable)
)

func (a answer) reply() (Reply, error) {
	failed := Reply{Tokens: a.tokens}
	text, reasoned := withoutReasoning(a.text)
	switch {
	case a.err != nil:
		return failed, a.err
	case len(a.calls) > maxCalls:
		return failed, fmt.Errorf("%w: it made more than %d calls", ErrUnusable, maxCalls)
	case text == "" && len(a.calls) == 0 && (reasoned || a.reasoned):
		return failed, errReasoning
	}
	return Reply{Text: untrusted.New(text), Calls: a.calls, Tokens: a.tokens}, nil
}

func sum(counts ...int) (total int) {
	for _, count := range counts {
		total += min(max(count, 0), maxCount)
	}
	return total
}

// complaints lists what servers say, in lower case, when the fault lies with one
// request or reply. They have no codes in common.
var complaints = []struct {
	err     error
	phrases []string
}{
	{ErrOverflow, []string{
		"context_length_exceeded", "exceed_context_size", "context length", "context size", "context window",
		"context limit", "prompt is too long", "input is too long", "maximum number of tokens allowed",
	}},
	{ErrRefused, []string{"content_filter", "content_policy_violation"}},
	{ErrUnusable, []string{"tool_use_failed", "error parsing tool call", "failed to parse tool call"}},
}

// explain turns an error that calls for something other than waiting into its sentinel.
func explain(err error) error {
	failed, ok := errors.AsType[*pinned.Error](err)
	if !ok {
		return err
	}
	switch failed.Status {
	case http.StatusRequestEntityTooLarge:
		return ErrOverflow
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		said := strings.ToLower(string(failed.Body))
		for _, complaint := range complaints {
			if slices.ContainsFunc(complaint.phrases, func(phrase string) bool { return strings.Contains(said, phrase) }) {
				return complaint.err
			}
		}
	}
	return err
}

// userText is the one user message of a request.
func (r Request) userText() string {
	return r.Knowledge.String() + r.History.String() + r.Event.String()
}

// arguments is never half an object: llama-server answers one with status 500.
func (e Exchange) arguments() json.RawMessage {
	if !bytes.HasPrefix(bytes.TrimSpace(e.Args), []byte("{")) || !json.Valid(e.Args) {
		return json.RawMessage("{}")
	}
	return e.Args
}

// newCall takes arguments as an object, or as a string that holds one.
func newCall(name string, arguments json.RawMessage) Call {
	var args string
	if json.Unmarshal(arguments, &args) != nil {
		args = string(arguments)
	}
	if strings.TrimSpace(args) == "" {
		args = "{}"
	}
	return Call{Name: untrusted.New(name), Args: untrusted.New(args)}
}
