package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/pinned"
)

// openAI speaks the Chat Completions API.
type openAI struct {
	remote remote
	name   string
	// newLimit is set once the server has refused max_tokens, as OpenAI's reasoning
	// models do. The old name goes first because other servers ignore the new one in
	// silence, which would leave a reply unlimited.
	newLimit atomic.Bool
}

func newOpenAI(name string, endpoint *pinned.Endpoint) (Model, error) {
	prefix := ""
	if basePath(endpoint) == "" {
		prefix = "/v1"
	}
	r, err := newRemote(endpoint, prefix, "/chat/completions", bearer)
	return &openAI{remote: r, name: name}, err
}

// openAIRequest puts first what is the same from turn to turn.
type openAIRequest struct {
	Model               string          `json:"model"`
	Tools               []functionTool  `json:"tools,omitempty"`
	Messages            []openAIMessage `json:"messages"`
	ToolChoice          string          `json:"tool_choice,omitempty"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
}

type openAIMessage struct {
	Role       string       `json:"role"`
	Content    string       `json:"content"`
	ToolCalls  []openAICall `json:"tool_calls,omitempty"`
	ToolCallID string       `json:"tool_call_id,omitempty"`
}

type openAICall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (c *openAI) Complete(ctx context.Context, request Request) (Reply, error) {
	body := openAIRequest{Model: c.name, Tools: functionTools(request.Tools), Messages: openAIMessages(request)}
	if request.Final && len(body.Tools) > 0 {
		body.ToolChoice = "none"
	}
	if !c.newLimit.Load() {
		body.MaxTokens = request.MaxTokens
		reply, err := complete(ctx, c.remote, body, &openAIResponse{})
		failed, ok := errors.AsType[*pinned.Error](err)
		if !ok || failed.Status != http.StatusBadRequest || !bytes.Contains(failed.Body, []byte("max_completion_tokens")) {
			return reply, err
		}
		c.newLimit.Store(true)
	}
	body.MaxTokens, body.MaxCompletionTokens = 0, request.MaxTokens
	return complete(ctx, c.remote, body, &openAIResponse{})
}

func openAIMessages(request Request) []openAIMessage {
	messages := []openAIMessage{{Role: "system", Content: request.System.String()}, {Role: "user", Content: request.userText()}}
	for _, step := range request.Steps {
		calls, results := make([]openAICall, len(step)), make([]openAIMessage, len(step))
		for i, exchange := range step {
			calls[i] = openAICall{ID: exchange.ID, Type: "function"}
			calls[i].Function.Name, calls[i].Function.Arguments = exchange.Name, string(exchange.arguments())
			results[i] = openAIMessage{Role: "tool", Content: exchange.Result.String(), ToolCallID: exchange.ID}
		}
		messages = append(append(messages, openAIMessage{Role: "assistant", ToolCalls: calls}), results...)
	}
	return messages
}

type openAIResponse struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      struct {
			Content          content        `json:"content"`
			Refusal          string         `json:"refusal"`
			Reasoning        content        `json:"reasoning"`
			ReasoningContent content        `json:"reasoning_content"`
			ToolCalls        []functionCall `json:"tool_calls"`
		} `json:"message"`
	} `json:"choices"`
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Total      int `json:"total_tokens"` // some servers count reasoning only here
	} `json:"usage"`
}

// functionCall is a tool call as the openai and ollama APIs return it.
type functionCall struct {
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

func callsOf(made []functionCall) (calls []Call) {
	for _, call := range made {
		calls = append(calls, newCall(call.Function.Name, call.Function.Arguments))
	}
	return calls
}

// content is a string, or the text among a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*c = content(text.String())
	return err
}

func (r *openAIResponse) answer() answer {
	a := answer{tokens: max(sum(r.Usage.Prompt, r.Usage.Completion), sum(r.Usage.Total))}
	if len(r.Choices) == 0 {
		a.err = errMalformed
		return a
	}
	reason, message := r.Choices[0].FinishReason, r.Choices[0].Message
	switch {
	case message.Refusal != "", strings.HasPrefix(reason, "content_filter"):
		a.err = ErrRefused
	case reason == "length", reason == "model_length":
		a.err = errCut
	case reason == "error", reason == "tool_calls" && len(message.ToolCalls) == 0:
		a.err = errMalformed
	}
	a.text, a.calls = string(message.Content), callsOf(message.ToolCalls)
	a.reasoned = strings.TrimSpace(string(message.Reasoning+message.ReasoningContent)) != ""
	return a
}
