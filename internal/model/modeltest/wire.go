package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// Request is a decoded request.
type Request struct {
	Index        int // how many came before it
	Model        string
	System, User string
	// Message is the last wrapped text of User: the message in hand.
	Message string
	Tools   []string // their names
	// Results holds the earlier calls of this turn, in order.
	Results   []Result
	Final     bool // the model may call no tool
	MaxTokens int
	Header    http.Header
	Body      []byte
}

// Result is an earlier call and what it gave.
type Result struct {
	Call
	Text string // as the model sees it; see [Wrapped]
}

var wrapper = regexp.MustCompile(`(?s)<untrusted_content>\n(.*?)\n</untrusted_content>`)

// Wrapped returns what stands inside each wrapper of a prompt.
func Wrapped(prompt string) (texts []string) {
	for _, match := range wrapper.FindAllStringSubmatch(prompt, -1) {
		texts = append(texts, match[1])
	}
	return texts
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func decode(body []byte) (Request, error) {
	var sent struct {
		Model      string
		Messages   []message
		Tools      []toolCall
		ToolChoice string `json:"tool_choice"`
		MaxTokens  int    `json:"max_tokens"`
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	request := Request{Model: sent.Model, Final: sent.ToolChoice == "none", MaxTokens: sent.MaxTokens, Body: body}
	for _, tool := range sent.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	var open []toolCall
	for _, m := range sent.Messages {
		switch m.Role {
		case "system":
			request.System += m.Content
		case "user":
			request.User += m.Content
		case "assistant":
			open = append(open, m.ToolCalls...)
		case "tool":
			i := slices.IndexFunc(open, func(c toolCall) bool { return c.ID == m.ToolCallID })
			if i < 0 || !json.Valid([]byte(open[i].Function.Arguments)) {
				return Request{}, fmt.Errorf("result %q follows no call with whole arguments", m.ToolCallID)
			}
			request.Results = append(request.Results, Result{Call{open[i].Function.Name, open[i].Function.Arguments}, m.Content})
			open = slices.Delete(open, i, i+1)
		}
	}
	if len(open) > 0 {
		return Request{}, fmt.Errorf("call %q has no result", open[0].ID)
	}
	if texts := Wrapped(request.User); len(texts) > 0 {
		request.Message = texts[len(texts)-1]
	}
	return request, nil
}

func encode(reply Reply, request Request) string {
	said, finish := message{Role: "assistant", Content: reply.Text}, "stop"
	for i, call := range reply.Calls {
		said.ToolCalls = append(said.ToolCalls, toolCall{fmt.Sprintf("call_%d_%d", request.Index, i), "function", function{call.Name, call.Args}})
		finish = "tool_calls"
	}
	encoded, _ := json.Marshal(said) // strings always marshal
	tokens := cmp.Or(reply.Tokens, (len(request.Body)+len(encoded))/4)
	return fmt.Sprintf(`{"choices":[{"index":0,"message":%s,"finish_reason":%q}],"usage":{"total_tokens":%d}}`,
		encoded, cmp.Or(reply.Finish, finish), tokens)
}
