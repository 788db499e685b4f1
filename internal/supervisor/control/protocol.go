// Package control carries the operator's commands to a fleet.
//
// A running supervisor listens on a unix socket in its data directory, and serves
// only its own user and root, as the kernel names them. It refuses its own
// descendants, so an agent that shares the user cannot use it; confinement already
// keeps an agent from connecting at all. When no supervisor runs, a [Client] does
// the same work in the command's own process.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/bulkhead/bulkhead/internal/supervisor/daemon"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	version = 1
	// MaxMessage is the most bytes of one request or response.
	MaxMessage = wire.MaxBody + 1<<20
)

// The supervisor's own calls.
const (
	callAgents wire.Method[wire.None, []string]      = "agents"
	callHosts  wire.Method[wire.None, daemon.Hosts]  = "hosts"
	callStatus wire.Method[wire.None, daemon.Status] = "status"
	callReload wire.Method[string, daemon.Reloaded]  = "reload"
	callAct    wire.Method[order, wire.None]         = "act"
)

type order struct {
	Agent  string        `json:"agent"`
	Action daemon.Action `json:"action"`
}

// request is all that a client sends on one connection. Hanging up cancels it.
type request struct {
	Version int             `json:"version"`
	Agent   string          `json:"agent,omitempty"` // empty for a call to the supervisor
	Method  string          `json:"method"`
	Body    json.RawMessage `json:"body"`
}

type response struct {
	Body     json.RawMessage `json:"body,omitempty"`
	Error    string          `json:"error,omitempty"`
	Refusal  *wire.Refusal   `json:"refusal,omitempty"`
	Problems []fleet.Problem `json:"problems,omitempty"`
}

func respond(body []byte, err error) response {
	if err == nil && !json.Valid(body) {
		err = errors.New("the agent's reply is malformed")
	}
	if err == nil {
		return response{Body: body}
	}
	r := response{Error: err.Error()}
	r.Refusal, _ = errors.AsType[*wire.Refusal](err)
	if bad, is := errors.AsType[*fleet.Error](err); is {
		r.Problems = bad.Problems
	}
	return r
}

func (r response) result() ([]byte, error) {
	switch {
	case r.Refusal != nil:
		return nil, r.Refusal
	case len(r.Problems) > 0:
		return nil, &fleet.Error{Problems: r.Problems}
	case r.Error != "":
		return nil, errors.New(r.Error)
	}
	return r.Body, nil
}

// answer carries out a request of the user uid.
func answer(ctx context.Context, d *daemon.Daemon, r request, uid int) ([]byte, error) {
	if r.Version != version {
		return nil, errors.New("this command and the running supervisor are of different releases; restart the supervisor")
	}
	if r.Agent != "" {
		return d.Call(ctx, r.Agent, r.Method, signed(r.Body, uid))
	}
	mux := wire.Mux{}
	callAgents.Handle(mux, func(context.Context, wire.None) ([]string, error) { return d.Names(), nil })
	callHosts.Handle(mux, func(context.Context, wire.None) (daemon.Hosts, error) { return d.Hosts(), nil })
	callStatus.Handle(mux, func(ctx context.Context, _ wire.None) (daemon.Status, error) { return d.Status(ctx), nil })
	callAct.Handle(mux, func(ctx context.Context, o order) (wire.None, error) {
		return wire.None{}, d.Act(ctx, o.Agent, o.Action)
	})
	callReload.Handle(mux, func(ctx context.Context, file string) (daemon.Reloaded, error) {
		if !sameFile(file, d.File()) {
			return daemon.Reloaded{}, fmt.Errorf("the supervisor of this data directory runs %s; reload that file", d.File())
		}
		return d.Reload(ctx)
	})
	return mux.Call(ctx, r.Method, r.Body)
}

// signed sets the field "uid" of a body that has one, whatever the client put there.
func signed(body json.RawMessage, uid int) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields["uid"] == nil {
		return body
	}
	fields["uid"] = fmt.Append(nil, uid)
	out, _ := json.Marshal(fields) // every value has just been parsed
	return out
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
