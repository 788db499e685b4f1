package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/model"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/pinned"
)

// outside is everything that an agent's process can reach.
type outside struct {
	home    func() (*os.Root, error)
	surface func(wire.Config, pinned.Secret) (adapters.Surface, error)
	model   func(wire.Model, pinned.Secret) (model.Model, error)
	bus     func(ctx context.Context, name string) (messenger, error)
}

// messenger is a *bus.Conn.
type messenger interface {
	Publish(ctx context.Context, topic string, envelope bus.Envelope) error
	Read(ctx context.Context, from, topic string, store func([]bus.Message) error) error
	Close() error
}

// secrets are the agent's own.
type secrets struct{ pin, model pinned.Secret }

func readSecrets(config wire.Config) (own secrets, err error) {
	if config.Offline {
		// Only distillation needs the secret, and says so if it is missing.
		own.model, _ = pinned.SecretFromEnv(wire.ModelSecretEnv)
		return own, nil
	}
	if config.HasSecret {
		if own.pin, err = pinned.SecretFromEnv(wire.PinSecretEnv); err != nil {
			return own, err
		}
	}
	if config.Model != nil && config.Model.HasSecret {
		own.model, err = pinned.SecretFromEnv(wire.ModelSecretEnv)
	}
	return own, err
}

func (s secrets) mask(text string) string { return pinned.Mask(text, s.pin, s.model) }

func openSurface(config wire.Config, secret pinned.Secret) (surface adapters.Surface, err error) {
	switch config.PinKind {
	case adapters.PinFolder:
		surface.Folder, surface.FolderPath, err = wire.Folder()
	case adapters.PinTerminal:
		surface.TerminalIn, surface.TerminalOut, err = wire.Terminal()
	case adapters.PinURL:
		surface.Endpoint, err = pinned.New(pinned.Config{
			URL: config.Pin, Secret: secret, FetchRoots: roots(wire.RoutePinRoots), Dial: dialer(wire.RoutePin),
		})
	}
	return surface, err
}

// roots fetches the certificates to trust from the supervisor. It has none if the host
// has no bundle; an answer that is empty must not pass for that.
func roots(route wire.Route) func(context.Context) ([]byte, error) {
	return func(ctx context.Context) ([]byte, error) {
		conn, err := wire.Dial(ctx, route)
		if errors.Is(err, wire.DialNoRoute) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		pem, err := io.ReadAll(conn)
		if err == nil && len(pem) == 0 {
			err = wire.DialFailed
		}
		return pem, err
	}
}

func openModel(config wire.Model, secret pinned.Secret) (model.Model, error) {
	if config.URL == "" {
		return model.New(config.API, config.Name, nil)
	}
	if err := pinned.CheckModelHost(config.URL, config.TrustedHosts); err != nil {
		return nil, err
	}
	const maxRequest = 16 << 20
	endpoint, err := pinned.New(pinned.Config{
		URL: config.URL, Secret: secret, FetchRoots: roots(wire.RouteModelRoots), Timeout: config.Timeout, MaxRequest: maxRequest,
		Dial: func(ctx context.Context) (net.Conn, error) {
			if err := pinned.CheckModelHost(config.URL, config.TrustedHosts); err != nil {
				return nil, err
			}
			return wire.Dial(ctx, wire.RouteModel)
		},
	})
	if err != nil {
		return nil, err
	}
	return model.New(config.API, config.Name, endpoint)
}
