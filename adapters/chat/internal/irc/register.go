package irc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ergochat/irc-go/ircmsg"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/pinned"
)

// The numeric replies that are acted on.
const (
	rplWelcome        = "001"
	rplSupported      = "005"
	rplWhoisAccount   = "330"
	rplEndOfMOTD      = "376"
	errNoMOTD         = "422"
	errBadNick        = "432"
	errNickInUse      = "433"
	errNickHeld       = "437"
	errBadPassword    = "464"
	errBanned         = "465"
	errTargetUnlisted = "716"
	errNickLocked     = "902"
	rplSASLSuccess    = "903"
	errSASLFailed     = "904"
	errSASLTooLong    = "905"
)

const (
	registerTimeout = time.Minute
	quitTimeout     = 5 * time.Second
	// maxNickTries is how many nicks are tried. A lost connection can hold one for minutes.
	maxNickTries = 5
)

// handshake is a session that is being registered.
type handshake struct {
	*session
	loggedIn  bool
	nickTries int
}

// register connects and logs in. It fails if the server cannot check the password or
// name the senders' accounts, where the settings call for that.
func register(ctx context.Context, endpoint *pinned.Endpoint, config service.Config) (*session, error) {
	conn, err := endpoint.Conn(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &session{conn: conn, lines: bufio.NewReader(conn), config: config, nick: config.Nick, offered: map[string]bool{}}
	err = (&handshake{session: s}).run()
	if !keep() {
		err = &pinned.Error{Fault: pinned.Unreachable, Err: ctx.Err()}
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s, nil
}

func (h *handshake) run() error {
	err := errors.Join(h.write("CAP", "LS", "302"), h.write("NICK", h.nick), h.write("USER", "bulkhead", "0", "*", "Bulkhead agent"))
	for err == nil {
		var m ircmsg.Message
		if m, err = h.read(); err != nil {
			break
		}
		if m.Command == rplEndOfMOTD || m.Command == errNoMOTD {
			return h.finish()
		}
		err = h.step(m)
	}
	return err
}

func (h *handshake) step(m ircmsg.Message) error {
	switch m.Command {
	case "CAP":
		return h.negotiate(m)
	case "AUTHENTICATE":
		return h.conn.SendPlain(h.config.Account)
	case rplSASLSuccess:
		h.loggedIn = true
		return h.write("CAP", "END")
	case errSASLFailed, errSASLTooLong, errNickLocked, errBadPassword:
		return refused("the server did not accept the login (%.200q); check `account` and the password that `secret` names", last(m))
	case errBadNick, errBanned:
		return refused("the server refused the nick or this host (%.200q); check `nick`", last(m))
	case errNickInUse, errNickHeld:
		if h.nickTries++; h.nickTries == maxNickTries {
			return adapters.Retry(errors.New("the nick and its variants are taken; choose another `nick`"), 0)
		}
		h.nick = fmt.Sprintf("%s%d", h.config.Nick, h.nickTries)
		return h.write("NICK", h.nick)
	case rplWelcome:
		h.rename(param(m, 0))
	case rplSupported:
		for _, token := range m.Params {
			if mode, ok := strings.CutPrefix(token, "BOT="); ok {
				h.botMode = mode
			}
		}
	}
	return nil
}

// negotiate holds back CAP END until any login has ended.
func (h *handshake) negotiate(m ircmsg.Message) error {
	switch param(m, 1) {
	case "LS":
		for capability := range strings.FieldsSeq(last(m)) {
			name, _, _ := strings.Cut(capability, "=")
			if name == "account-tag" || name == "batch" || name == "message-tags" || (name == "sasl" && h.config.HasSecret) {
				h.offered[name] = true
			}
		}
		if param(m, 2) == "*" {
			return nil // the list goes on
		}
		if len(h.offered) > 0 {
			return h.write("CAP", "REQ", strings.Join(slices.Sorted(maps.Keys(h.offered)), " "))
		}
	case "ACK":
		if h.offered["sasl"] {
			return h.write("AUTHENTICATE", "PLAIN")
		}
	case "NAK":
		clear(h.offered)
	default:
		return nil
	}
	return h.write("CAP", "END")
}

func (h *handshake) finish() error {
	switch {
	case h.config.HasSecret && !h.loggedIn:
		return refused("the server offers no SASL login; remove `secret`, or wait for its services to return")
	case !h.config.TrustNicks && !h.offered["account-tag"]:
		return refused("the server does not name senders' accounts; set `trust_nicks = true` if nobody else can take a listed nick")
	case h.botMode != "":
		return h.write("MODE", h.nick, "+"+h.botMode)
	default:
		return nil
	}
}

// refused is a failed login. Nothing was sent, and the operator or the network's
// services may yet put it right.
func refused(format string, args ...any) error {
	return adapters.Retry(fmt.Errorf(format, args...), time.Minute)
}
