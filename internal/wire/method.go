// Package wire is the protocol between the supervisor and an agent's process.
//
// An agent built against one release must run under every later supervisor, so
// calls and fields are only ever added. Bodies are JSON, and unknown fields are
// ignored.
package wire

import (
	"context"
	"encoding/json"
	"fmt"
)

// Method is a named call with the types of its argument and result.
type Method[In, Out any] string

// Caller carries calls to whatever answers them.
type Caller interface {
	Call(ctx context.Context, method string, body []byte) ([]byte, error)
}

// Call makes the call.
func (m Method[In, Out]) Call(ctx context.Context, to Caller, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, fmt.Errorf("encode %s: %w", m, err)
	}
	body, err = to.Call(ctx, string(m), body)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(body, &out); err != nil {
		return out, fmt.Errorf("the reply to %s is malformed", m)
	}
	return out, nil
}

// Handle makes handler answer the call on mux.
func (m Method[In, Out]) Handle(mux Mux, handler func(context.Context, In) (Out, error)) {
	mux[string(m)] = func(ctx context.Context, body []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(body, &in); err != nil {
			return nil, fmt.Errorf("decode %s: %w", m, err)
		}
		out, err := handler(ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
}

// Mux is a Caller that answers calls in this process.
type Mux map[string]func(context.Context, []byte) ([]byte, error)

// Call runs the method's handler.
func (mux Mux) Call(ctx context.Context, method string, body []byte) ([]byte, error) {
	handler, known := mux[method]
	if !known {
		return nil, fmt.Errorf("the call %q is unknown; rebuild this binary against the current release", method)
	}
	return handler(ctx, body)
}
