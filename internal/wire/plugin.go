package wire

import (
	"net"
	"net/rpc"
	"strings"

	"github.com/hashicorp/go-plugin"
)

// go-plugin runs over a socket pair that the agent inherits. So an agent listens
// nowhere, and its handshake has no address for the supervisor to dial.
const (
	pluginName = "bulkhead-agent/1"
	// callStream is the brokered stream that carries the calls. They do not use the
	// dispensed net/rpc client, because gob cannot bound what a hostile peer sends.
	callStream = 1 << 16
)

type agentPlugin struct {
	mux  Mux
	link *link
}

// dispensed is the net/rpc service that go-plugin requires of a plugin.
type dispensed struct{}

// Version reports the agent's build.
func (dispensed) Version(_ bool, out *string) error {
	*out = Version()
	return nil
}

func (p agentPlugin) Server(broker *plugin.MuxBroker) (any, error) {
	go func() {
		defer p.link.Close()
		if stream, err := broker.Accept(callStream); err == nil {
			answer(stream, p.mux)
		}
	}()
	return dispensed{}, nil
}

func (agentPlugin) Client(broker *plugin.MuxBroker, _ *rpc.Client) (any, error) {
	return broker.Dial(callStream)
}

// ServeConn answers calls on conn until it ends.
func ServeConn(conn net.Conn, mux Mux) {
	link := newLink(conn, false)
	defer link.Close()
	server := plugin.RPCServer{
		Plugins: plugin.PluginSet{pluginName: agentPlugin{mux, link}},
		Stdout:  strings.NewReader(""),
		Stderr:  strings.NewReader(""),
	}
	server.ServeConn(link)
}

// handshake returns the stream for calls. Its error may hold the agent's text.
func handshake(link *link) (net.Conn, error) {
	client, err := plugin.NewRPCClient(link, plugin.PluginSet{pluginName: agentPlugin{}})
	if err != nil {
		return nil, err
	}
	stream, err := client.Dispense(pluginName)
	if err != nil {
		return nil, err
	}
	return stream.(net.Conn), nil
}
