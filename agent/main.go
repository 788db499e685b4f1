// Package agent is the runtime of one agent. A whole agent binary is
//
//	func main() { agent.Main(myadapter.New) }
//
// The runtime logs each event before it acknowledges it, and each decision before it
// acts, so that a crash loses nothing and repeats nothing in silence. The model is
// offered only the adapter's operations and the agent's declared topics, and code
// decides where its text goes. That binds a hijacked model. It does not bind the
// adapter's own code, which only the supervisor's confinement does.
package agent

import (
	"context"
	"net"
	"os"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Main serves the supervisor that started this process, with the adapter that
// newAdapter makes. Run by hand, the process explains itself and exits.
func Main(newAdapter adapters.New) {
	wire.Serve(newService(newAdapter, outside{
		home:    func() (*os.Root, error) { return os.OpenRoot(".") },
		surface: openSurface,
		model:   openModel,
		bus: func(ctx context.Context, name string) (messenger, error) {
			return bus.Connect(ctx, name, dialer(wire.RouteBus))
		},
	}).mux())
}

func dialer(route wire.Route) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return wire.Dial(ctx, route) }
}
