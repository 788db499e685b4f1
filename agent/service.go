package agent

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// service answers the supervisor's calls.
type service struct {
	newAdapter adapters.New
	outside    outside
	running    atomic.Pointer[runtime]
}

func newService(newAdapter adapters.New, outside outside) *service {
	return &service{newAdapter: newAdapter, outside: outside}
}

func (s *service) mux() wire.Mux {
	mux := wire.Mux{}
	wire.Describe.Handle(mux, s.describe)
	wire.Probe.Handle(mux, s.probe)
	wire.Start.Handle(mux, s.start)
	wire.Watch.Handle(mux, started(s, (*runtime).watch))
	wire.Status.Handle(mux, started(s, (*runtime).status))
	wire.Stop.Handle(mux, started(s, (*runtime).stop))
	wire.Approvals.Handle(mux, logged(s, (*runtime).approvals))
	wire.Decide.Handle(mux, logged(s, (*runtime).decide))
	wire.Resolve.Handle(mux, logged(s, (*runtime).resolve))
	wire.Hops.Handle(mux, logged(s, (*runtime).hops))
	wire.Lessons.Handle(mux, started(s, (*runtime).listLessons))
	wire.Search.Handle(mux, started(s, (*runtime).searchLessons))
	wire.Why.Handle(mux, started(s, (*runtime).why))
	wire.HeldLessons.Handle(mux, started(s, (*runtime).heldLessons))
	wire.Import.Handle(mux, started(s, (*runtime).importLessons))
	wire.Versions.Handle(mux, started(s, (*runtime).versions))
	wire.Rollback.Handle(mux, started(s, (*runtime).rollback))
	wire.Retract.Handle(mux, started(s, (*runtime).retract))
	wire.Distill.Handle(mux, logged(s, (*runtime).distillNow))
	wire.Forget.Handle(mux, logged(s, (*runtime).forget))
	return mux
}

// call is a method of the runtime that answers the supervisor.
type call[In, Out any] func(*runtime, context.Context, In) (Out, error)

// started makes a handler for a call that needs Start to have come first.
func started[In, Out any](s *service, method call[In, Out]) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		r := s.running.Load()
		if r == nil {
			return out, errors.New("the agent is still starting; try again in a moment")
		}
		return method(r, ctx, in)
	}
}

// logged makes a handler for a call that also needs the episode log to be whole.
func logged[In, Out any](s *service, method call[In, Out]) func(context.Context, In) (Out, error) {
	return started(s, func(r *runtime, ctx context.Context, in In) (out Out, err error) {
		if r.journal == nil {
			damage := wire.Problem{Code: wire.LogDamaged}
			return out, errors.New(damage.Cause() + "; " + damage.Remedy())
		}
		return method(r, ctx, in)
	})
}

func (s *service) start(ctx context.Context, config wire.Config) (wire.Health, error) {
	if s.running.Load() != nil {
		return wire.Health{}, errors.New("the agent has already been started")
	}
	adapter, err := s.configure(config)
	if err != nil {
		return wire.Health{}, err
	}
	r, err := newRuntime(config, adapter, s.outside)
	if err != nil {
		return wire.Health{}, err
	}
	if err := r.start(ctx); err != nil {
		return wire.Health{}, errors.New(r.secrets.mask(err.Error()))
	}
	s.running.Store(r)
	return r.health(), nil
}

func (s *service) describe(_ context.Context, config wire.Config) (wire.Described, error) {
	adapter, err := s.configure(config)
	if err != nil {
		return wire.Described{Errors: strict.SettingErrors(err)}, nil
	}
	return wire.Described{Description: adapter.Describe()}, nil
}

// configure makes the adapter, and checks that it is what it says it is.
func (s *service) configure(config wire.Config) (adapters.Adapter, error) {
	decoded := false
	adapter, err := s.newAdapter(adapters.Settings{
		Pin: config.Pin, PinKind: config.PinKind, HasSecret: config.HasSecret,
		Writable: config.Writable, SendsPerSecond: config.Limits.SendsPerSecond,
		Decode: func(into any) error {
			decoded = true
			return strict.Decode([]byte(config.Adapter), into)
		},
	})
	if err == nil && !decoded {
		// An adapter with no settings accepts none.
		err = strict.Decode([]byte(config.Adapter), &struct{}{})
	}
	if err != nil {
		return nil, err
	}
	description := adapter.Describe()
	if _, is := adapter.(adapters.Source); description.Events && !is {
		return nil, brokenAdapter("it describes events but has no Next method")
	}
	if _, is := adapter.(adapters.Replier); description.Chat != nil && !is {
		return nil, brokenAdapter("it describes a chat but is no Replier")
	}
	if _, err := newToolbox(config, description); err != nil {
		return nil, brokenAdapter(err.Error())
	}
	return adapter, nil
}

func brokenAdapter(how string) error {
	return &adapters.SettingError{Key: []string{"run"}, Problem: "this binary's adapter is broken: " + how}
}
