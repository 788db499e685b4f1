package model

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/pinned"
)

// maxSilentTokens is the most that a model spends on saying nothing. Ollama drops a
// call to an unknown tool, and what is left is an empty reply that took longer.
const maxSilentTokens = 8

// ollama speaks Ollama's own API, since its /v1 cannot set the context size and cuts
// a long prompt in silence.
type ollama struct {
	remote remote
	name   string
}

func newOllama(name string, endpoint *pinned.Endpoint) (Model, error) {
	if strings.HasSuffix(basePath(endpoint), "/v1") {
		return nil, errors.New("the ollama API is not under /v1; remove that from the model's url")
	}
	r, err := newRemote(endpoint, "/api", "/chat", bearer)
	return ollama{r, name}, err
}

// ollamaRequest has no "think", which a model that cannot think refuses.
type ollamaRequest struct {
	Model    string          `json:"model"`
	Tools    []functionTool  `json:"tools,omitempty"`
	Messages []ollamaMessage `json:"messages"`
	Stream   bool            `json:"stream"`
	// Both are sent as false: the server must drop no part of the prompt, before the
	// reply or during it.
	Truncate bool          `json:"truncate"`
	Shift    bool          `json:"shift"`
	Options  ollamaOptions `json:"options"`
}

type ollamaOptions struct {
	Context int `json:"num_ctx,omitempty"`
	Predict int `json:"num_predict,omitempty"`
}

type ollamaMessage struct {
	Role      string         `json:"role"`
	Content   string         `json:"content"`
	Thinking  string         `json:"thinking,omitempty"`
	ToolCalls []functionCall `json:"tool_calls,omitempty"`
	ToolName  string         `json:"tool_name,omitempty"`
}

func (c ollama) Complete(ctx context.Context, request Request) (Reply, error) {
	body := ollamaRequest{
		Model:    c.name,
		Messages: []ollamaMessage{{Role: "system", Content: request.System.String()}, {Role: "user", Content: request.userText()}},
		Options:  ollamaOptions{Context: request.ContextTokens, Predict: request.MaxTokens},
	}
	// Ollama ignores tool_choice, so the only way to ask for text is to offer no tools.
	if !request.Final {
		body.Tools = functionTools(request.Tools)
	}
	for _, step := range request.Steps {
		calls, results := make([]functionCall, len(step)), make([]ollamaMessage, len(step))
		for i, exchange := range step {
			calls[i].Function.Name, calls[i].Function.Arguments = exchange.Name, exchange.arguments()
			results[i] = ollamaMessage{Role: "tool", Content: exchange.Result.String(), ToolName: exchange.Name}
		}
		body.Messages = append(append(body.Messages, ollamaMessage{Role: "assistant", ToolCalls: calls}), results...)
	}
	return complete(ctx, c.remote, body, &ollamaResponse{})
}

type ollamaResponse struct {
	Message    *ollamaMessage `json:"message"`
	Done       bool           `json:"done"`
	DoneReason string         `json:"done_reason"`
	Prompt     int            `json:"prompt_eval_count"`
	Completion int            `json:"eval_count"`
}

func (r *ollamaResponse) answer() answer {
	a := answer{tokens: sum(r.Prompt, r.Completion)}
	if r.Message == nil {
		a.err = errMalformed
		return a
	}
	a.text, a.calls, a.reasoned = r.Message.Content, callsOf(r.Message.ToolCalls), strings.TrimSpace(r.Message.Thinking) != ""
	switch {
	case !r.Done, r.DoneReason == "length":
		a.err = errCut
	case a.text == "" && len(a.calls) == 0 && !a.reasoned && r.Completion > maxSilentTokens:
		a.err = fmt.Errorf("%w: the server dropped it, as it does a call to an unknown tool", ErrUnusable)
	}
	return a
}
