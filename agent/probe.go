package agent

import (
	"context"
	"errors"
	"os"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/journal"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

// probe tries the pin and the model, for `check --connect`.
func (s *service) probe(ctx context.Context, config wire.Config) (wire.Probed, error) {
	var probed wire.Probed
	adapter, err := s.configure(config)
	if err != nil {
		return probed, err
	}
	own, err := readSecrets(config)
	if err != nil {
		return probed, err
	}
	if prober, can := adapter.(adapters.Prober); can {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := s.outside.openAdapter(ctx, config, adapter, own.pin)
		if err == nil {
			err = prober.Probe(ctx)
		}
		probed.Pin = trial(wire.PinFailing, err, own)
	}
	if config.Model != nil {
		client, err := s.outside.model(*config.Model, own.model)
		if err == nil {
			// Offering the agent's tools shows whether the model can take them.
			tools, _ := newToolbox(config, adapter.Describe()) // checked by configure
			_, err = ping(ctx, client, config, tools.offered)
		}
		probed.Model = trial(wire.ModelFailing, err, own)
	}
	return probed, nil
}

func trial(code wire.Code, err error, own secrets) wire.Trial {
	if err == nil {
		return wire.Trial{Tried: true}
	}
	problem := problemOf(code, err)
	detail := err.Error()
	if failed, is := errors.AsType[*pinned.Error](err); is && failed.Err == nil {
		detail += " " + string(failed.Body)
	}
	return wire.Trial{Tried: true, Problem: &problem, Detail: journal.Shorten(own.mask(detail), 1000)}
}

// ping makes the smallest request that shows the model to be answering at all.
func ping(ctx context.Context, client model.Model, config wire.Config, tools []adapters.Operation) (tokens int, err error) {
	reply, err := client.Complete(ctx, model.Request{
		System: pingSystem, Event: pingEvent, Tools: tools, MaxTokens: 16, ContextTokens: config.Limits.ContextTokens,
	})
	if errors.Is(err, model.ErrUnusable) && reply.Tokens > 0 || errors.Is(err, model.ErrRefused) {
		err = nil
	}
	return reply.Tokens, err
}

// openAdapter hands the adapter its surface and its private folder.
func (o outside) openAdapter(ctx context.Context, config wire.Config, adapter adapters.Adapter, secret pinned.Secret) error {
	surface, err := o.surface(config, secret)
	if err != nil {
		return err
	}
	if surface.Private, err = o.private(); err != nil {
		return err
	}
	return adapter.Open(ctx, surface)
}

func (o outside) private() (*os.Root, error) {
	home, err := o.home()
	if err != nil {
		return nil, err
	}
	defer home.Close()
	if err := home.MkdirAll("adapter", 0o700); err != nil {
		return nil, err
	}
	return home.OpenRoot("adapter")
}
