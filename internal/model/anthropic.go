package model

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/bulkhead/bulkhead/pinned"
)

const (
	// anthropicVersion is the one that compatible servers and gateways speak too.
	anthropicVersion = "2023-06-01"
	// anthropicMaxTokens serves a request that sets no limit, since the API needs one.
	anthropicMaxTokens = 4096
)

// anthropic speaks the Messages API.
type anthropic struct {
	remote remote
	name   string
}

func newAnthropic(name string, endpoint *pinned.Endpoint) (Model, error) {
	r, err := newRemote(endpoint, "/v1", "/messages", "X-Api-Key: {secret}")
	r.header.Set("Anthropic-Version", anthropicVersion)
	return anthropic{r, name}, err
}

type anthropicRequest struct {
	Model      string             `json:"model"`
	Tools      []anthropicTool    `json:"tools,omitempty"`
	System     []anthropicBlock   `json:"system,omitempty"`
	Messages   []anthropicMessage `json:"messages"`
	ToolChoice anthropicType      `json:"tool_choice,omitzero"`
	MaxTokens  int                `json:"max_tokens"`
}

type anthropicType struct {
	Type string `json:"type"`
}

type anthropicTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	InputSchema schema `json:"input_schema"`
}

type anthropicMessage struct {
	Role    string           `json:"role"`
	Content []anthropicBlock `json:"content"`
}

// anthropicBlock is a text, tool_use or tool_result block.
type anthropicBlock struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      string          `json:"content,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	CacheControl anthropicType   `json:"cache_control,omitzero"`
}

func (c anthropic) Complete(ctx context.Context, request Request) (Reply, error) {
	body := anthropicRequest{
		Model:     c.name,
		Messages:  []anthropicMessage{{"user", []anthropicBlock{{Type: "text", Text: request.userText()}}}},
		MaxTokens: cmp.Or(request.MaxTokens, anthropicMaxTokens),
	}
	for _, operation := range request.Tools {
		body.Tools = append(body.Tools, anthropicTool{operation.Name, operation.About, schemaOf(operation.Params)})
	}
	if system := request.System.String(); system != "" {
		// The cached prefix runs through the tools to here, and is the same in every turn.
		body.System = []anthropicBlock{{Type: "text", Text: system, CacheControl: anthropicType{"ephemeral"}}}
	}
	if request.Final && len(body.Tools) > 0 {
		body.ToolChoice = anthropicType{"none"}
	}
	for _, step := range request.Steps {
		calls, results := make([]anthropicBlock, len(step)), make([]anthropicBlock, len(step))
		for i, exchange := range step {
			calls[i] = anthropicBlock{Type: "tool_use", ID: exchange.ID, Name: exchange.Name, Input: exchange.arguments()}
			results[i] = anthropicBlock{Type: "tool_result", ToolUseID: exchange.ID, Content: exchange.Result.String(), IsError: exchange.Failed}
		}
		body.Messages = append(body.Messages, anthropicMessage{"assistant", calls}, anthropicMessage{"user", results})
	}
	return complete(ctx, c.remote, body, &anthropicResponse{})
}

type anthropicResponse struct {
	StopReason string `json:"stop_reason"`
	Content    []struct {
		Type, Text, Name string
		Input            json.RawMessage
	} `json:"content"`
	Usage struct {
		Input      int `json:"input_tokens"`
		CacheWrite int `json:"cache_creation_input_tokens"`
		CacheRead  int `json:"cache_read_input_tokens"`
		Output     int `json:"output_tokens"`
	} `json:"usage"`
}

func (r *anthropicResponse) answer() answer {
	a := answer{tokens: sum(r.Usage.Input, r.Usage.CacheWrite, r.Usage.CacheRead, r.Usage.Output)}
	for _, block := range r.Content {
		switch block.Type {
		case "text":
			a.text += block.Text
		case "tool_use":
			a.calls = append(a.calls, newCall(block.Name, block.Input))
		case "thinking", "redacted_thinking":
			a.reasoned = true
		}
	}
	switch r.StopReason {
	case "refusal":
		a.err = ErrRefused
	case "model_context_window_exceeded":
		a.err = ErrOverflow
	case "max_tokens", "pause_turn":
		a.err = errCut
	case "":
		a.err = errMalformed
	}
	return a
}
