package hub

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// door tells the server whose each connection is. It goes by the number that the
// server gave the connection, and ignores all that the client says about itself.
type door struct {
	accounts sync.Map // from a connection's number to its *server.Account
}

// Check implements [server.Authentication].
func (d *door) Check(client server.ClientAuthentication) bool {
	entry, _ := d.accounts.Load(client.GetID())
	account, admitted := entry.(*server.Account)
	if admitted {
		client.RegisterUser(&server.User{Account: account})
	}
	return admitted
}

// admit opens a connection to account. It learns the connection's number from the
// server's greeting, which the client then reads as usual.
func (d *door) admit(s *server.Server, account *server.Account) (*admitted, error) {
	conn, err := s.InProcessConn()
	if err != nil {
		return nil, err
	}
	// The server says nothing more until the client has spoken.
	greeting, err := bufio.NewReader(conn).ReadBytes('\n')
	var info server.Info
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(greeting, []byte("INFO")), &info)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("read the server's greeting: %w", err)
	}
	d.accounts.Store(info.CID, account)
	return &admitted{Conn: conn, in: io.MultiReader(bytes.NewReader(greeting), conn), door: d, server: s, id: info.CID}, nil
}

type admitted struct {
	net.Conn
	in     io.Reader
	door   *door
	server *server.Server
	id     uint64
}

func (a *admitted) Read(p []byte) (int, error) { return a.in.Read(p) }

// Close returns once the server has dropped the connection's subscriptions, so that
// no request of a dead reader takes messages from its successor.
func (a *admitted) Close() error {
	a.door.accounts.Delete(a.id)
	err := a.Conn.Close()
	_ = a.server.DisconnectClientByID(a.id) // fails only if the server noticed first
	return err
}
