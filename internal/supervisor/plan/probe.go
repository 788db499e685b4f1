package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/dial"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/launch"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

// pinTimeout is how long a pin may take to answer. A model has its own timeout besides.
const pinTimeout = 2 * time.Minute

// Trial is one attempt to reach an agent's pin or model.
type Trial struct {
	Agent  string `json:"agent"`
	Target string `json:"target"` // pin or model
	Result string `json:"result"` // ok, failed or untried
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	Detail string `json:"detail,omitempty"` // outside text
}

// The results of a trial.
const (
	Reached = "ok"
	Failed  = "failed"
	Untried = "untried"
)

// Probe tries the agent's pin, and its model, with their secrets. The agent runs
// confined and in a scratch directory, so a running fleet is not disturbed.
func (p *Plan) Probe(ctx context.Context, agent *fleet.Agent) []Trial {
	probed, err := p.probe(ctx, agent)
	if err != nil {
		trial := Trial{Agent: agent.Name, Target: "pin", Result: Failed, Cause: err.Error()}
		if refusal, is := errors.AsType[*wire.Refusal](err); is {
			trial.Detail = oneLine(refusal.Text, maxProblemBytes)
		}
		return []Trial{trial}
	}
	trials := []Trial{judge(agent, "pin", wire.PinFailing, probed.Pin)}
	if agent.Model != nil {
		trials = append(trials, judge(agent, "model", wire.ModelFailing, probed.Model))
	}
	return trials
}

func (p *Plan) probe(ctx context.Context, agent *fleet.Agent) (wire.Probed, error) {
	scratch, err := os.MkdirTemp("", "bulkhead-probe-")
	if err != nil {
		return wire.Probed{}, fmt.Errorf("make a scratch directory: %w", err)
	}
	defer os.RemoveAll(scratch)
	spec, err := p.probeSpec(agent, filepath.Join(scratch, "agent"))
	if err != nil {
		return wire.Probed{}, err
	}
	if agent.PinKind == adapters.PinTerminal {
		if spec.TerminalIn, spec.TerminalOut, err = os.Pipe(); err != nil {
			return wire.Probed{}, err
		}
		defer spec.TerminalIn.Close()
		defer spec.TerminalOut.Close()
	}
	process, err := launch.Start(ctx, spec)
	if err != nil {
		return wire.Probed{}, err
	}
	defer process.Kill()
	timeout := pinTimeout
	if agent.Model != nil {
		timeout += agent.Model.Timeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return wire.Probe.Call(ctx, process, agent.Config)
}

// probeSpec is what the agent would run with, but for the bus.
func (p *Plan) probeSpec(agent *fleet.Agent, dir string) (spec launch.Spec, err error) {
	spec = launch.Spec{Name: agent.Name, Binary: p.Binaries[agent.Name], Dir: dir, UID: p.UID, GID: p.GID, Memory: agent.Resources.MemoryBytes}
	var badPin, badModel error
	if agent.Secret != "" {
		spec.PinSecret, badPin = fleet.ReadSecret(agent.Secret)
	}
	if agent.ModelSecret != "" {
		spec.ModelSecret, badModel = fleet.ReadSecret(agent.ModelSecret)
	}
	if agent.PinKind == adapters.PinFolder {
		spec.Folder, spec.Writable = agent.Pin, agent.Writable
	} else if address, _, err := pinned.Address(agent.Pin); err == nil {
		spec.Routes.Pin, spec.Routes.PinRoots = dial.Pin(address), dial.Roots(agent.Roots)
	}
	if agent.Model != nil {
		if address, _, err := pinned.Address(agent.Model.URL); err == nil {
			spec.Routes.Model, spec.Routes.ModelRoots = dial.Model(address), dial.Roots(agent.Model.Roots)
		}
	}
	return spec, cmp.Or(badPin, badModel)
}

func judge(agent *fleet.Agent, target string, code wire.Code, tried wire.Trial) Trial {
	trial := Trial{Agent: agent.Name, Target: target, Result: Reached}
	switch {
	case !tried.Tried:
		trial.Result, trial.Cause = Untried, "this adapter has no way to try its "+target
	case tried.Problem != nil:
		// Only the fields whose text is the supervisor's own are taken over.
		problem := wire.Problem{Code: code, Fault: tried.Problem.Fault, Status: tried.Problem.Status}
		if tried.Problem.Code.Known() {
			problem.Code = tried.Problem.Code
		}
		trial.Result, trial.Cause, trial.Detail = Failed, problem.Cause(), oneLine(tried.Detail, maxProblemBytes)
		// The general remedy is to run this very check.
		if remedy := problem.Remedy(); remedy != (wire.Problem{Code: code}).Remedy() {
			trial.Remedy = remedy
		}
	}
	return trial
}
