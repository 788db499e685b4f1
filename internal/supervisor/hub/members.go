package hub

import (
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

const (
	nextAPI  = "$JS.API.CONSUMER.MSG.NEXT."
	resetAPI = "$JS.API.CONSUMER.RESET."
)

// member is an agent's account and its one connection.
type member struct {
	account   *server.Account
	allowance allowance // outlives a connection, so reconnecting earns nothing

	mu   sync.Mutex
	conn *admitted
}

// disconnect needs m.mu.
func (m *member) disconnect() {
	if m.conn != nil {
		m.conn.Close()
		m.conn = nil
	}
}

// export offers the hub's services. Only this package can import them for an account.
func (h *Hub) export() error {
	return errors.Join(
		h.account.AddServiceExport(subjects.Out("*", ">"), nil),
		h.account.AddServiceExport(resetAPI+">", nil),
		h.account.AddServiceExport("$JS.ACK.>", nil),
		h.account.AddServiceExportWithResponse(nextAPI+">", server.Streamed, nil),
		// The route for a pull's replies must outlast the pull.
		h.account.SetServiceExportResponseThreshold(nextAPI+">", subjects.PullPeriod*3/2),
	)
}

// enrol gives the agent an account that can reach its own subjects and consumers.
// An import outlives its consumer, but then leads nowhere.
func (h *Hub) enrol(m Member) (*server.Account, error) {
	account, isNew := h.server.LookupOrRegisterAccount(agentPrefix + m.Name)
	if isNew {
		own := subjects.Out(m.Name, ">")
		if err := account.AddServiceImport(h.account, own, own); err != nil {
			return nil, fmt.Errorf("let %s publish: %w", m.Name, err)
		}
	}
	for _, feed := range m.feeds() {
		if h.imported[feed] {
			continue
		}
		err := errors.Join(
			account.AddServiceImport(h.account, feed.Next(), nextAPI+feed.Path()),
			account.AddServiceImport(h.account, feed.Rewind(), resetAPI+feed.Path()),
			account.AddServiceImport(h.account, feed.Acks(), feed.Acks()),
		)
		if err != nil {
			return nil, fmt.Errorf("let %s read %s.%s: %w", m.Name, feed.From, feed.Topic, err)
		}
		h.imported[feed] = true
	}
	return account, nil
}

// seat makes members the only agents that can connect.
func (h *Hub) seat(members []Member) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	seated := make(map[string]*member, len(members))
	for _, m := range members {
		account, err := h.enrol(m)
		if err != nil {
			return err
		}
		if seated[m.Name] = h.members[m.Name]; seated[m.Name] == nil {
			seated[m.Name] = &member{account: account, allowance: newAllowance(m.Rate)}
		}
		seated[m.Name].allowance.set(m.Rate)
	}
	for name, gone := range h.members {
		if seated[name] == nil {
			gone.mu.Lock()
			gone.disconnect()
			gone.mu.Unlock()
		}
	}
	h.members = seated
	return nil
}

func (m Member) feeds() []subjects.Feed {
	feeds := make([]subjects.Feed, len(m.Reads))
	for i, read := range m.Reads {
		feeds[i] = subjects.Feed{Reader: m.Name, From: read.Agent, Topic: read.Topic}
	}
	return feeds
}
