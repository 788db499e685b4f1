package irc

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ergochat/irc-go/ircmsg"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
	"github.com/bulkhead/bulkhead/pinned"
)

const (
	// quietTimeout is the silence after which the server is pinged, and then given up.
	quietTimeout    = 2 * time.Minute
	exchangeTimeout = time.Minute
	// maxAnswers is how many replies to one command are kept.
	maxAnswers = 256
)

// session is one registered connection.
type session struct {
	conn    *pinned.Conn
	lines   *bufio.Reader
	config  service.Config
	offered map[string]bool // the capabilities in use
	botMode string
	nick    string      // after start, it belongs to the listener
	standIn atomic.Bool // nick is not the configured one

	life    context.Context // ends with the connection, and gives the cause
	end     context.CancelCauseFunc
	turn    chan struct{} // held for one exchange
	answers chan ircmsg.Message
	joined  sync.Map // the set of channels that the bot is in
}

func param(m ircmsg.Message, i int) string {
	if i < 0 || i >= len(m.Params) {
		return ""
	}
	return m.Params[i]
}

func last(m ircmsg.Message) string { return param(m, len(m.Params)-1) }

func (s *session) rename(nick string) {
	s.nick = nick
	s.standIn.Store(fold(nick) != fold(s.config.Nick))
}

func (s *session) write(command string, params ...string) error {
	return s.send(ircmsg.MakeMessage(nil, "", command, params...))
}

func (s *session) send(m ircmsg.Message) error {
	line, err := m.LineBytesStrict(true, 512)
	if err != nil {
		return adapters.Reject(err)
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(exchangeTimeout)) // a closed connection fails the write
	_, err = s.conn.Write(line)
	return err
}

// read returns the next message, and keeps the connection alive meanwhile.
func (s *session) read() (ircmsg.Message, error) {
	for pinged := false; ; {
		_ = s.conn.SetReadDeadline(time.Now().Add(quietTimeout)) // a closed connection fails the read
		line, err := s.lines.ReadString('\n')
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged {
			pinged = true
			_ = s.write("PING", "quiet") // if it is lost, the next silence ends the session
			continue
		}
		if err != nil {
			return ircmsg.Message{}, lost("%v", err)
		}
		pinged = false
		switch m, err := ircmsg.ParseLine(line); {
		case err != nil: // not a message, so nothing to act on
		case m.Command == "PING":
			_ = s.write("PONG", last(m)) // if it is lost, the server ends the session
		case m.Command == "ERROR":
			return m, lost("the server said %.200q", last(m))
		default:
			return m, nil
		}
	}
}

// lost describes a broken connection. It wraps no cause, because to the runtime an
// io.EOF means that no event will ever follow.
func lost(format string, args ...any) error {
	return &pinned.Error{Fault: pinned.Lost, Err: fmt.Errorf("the connection ended: "+format, args...)}
}

// start joins the channels and passes what is said to queue, until ctx or the
// connection ends.
func (s *session) start(ctx context.Context, queue *service.Queue) {
	s.life, s.end = context.WithCancelCause(ctx)
	s.turn, s.answers = make(chan struct{}, 1), make(chan ircmsg.Message, maxAnswers)
	context.AfterFunc(s.life, func() { _ = s.conn.Close() })
	go func() { s.end(s.listen(queue)) }()
	go s.stayJoined()
}

// stayJoined tries each minute for any channel that refused the bot or removed it,
// and for its own nick if that was taken.
func (s *session) stayJoined() {
	for {
		for _, room := range s.config.Rooms {
			if isChannel(room) {
				_ = s.join(s.life, room) // a send to that channel reports the refusal
			}
		}
		if service.Sleep(s.life, time.Minute) != nil {
			return
		}
		if s.standIn.Load() {
			_ = s.write("NICK", s.config.Nick) // the listener sees whether it worked
		}
	}
}

func (s *session) listen(queue *service.Queue) error {
	for {
		m, err := s.read()
		if err != nil {
			return err
		}
		switch own := fold(m.Nick()) == fold(s.nick); {
		case m.Command == "PRIVMSG":
			// Small talk is left out here, or each line would move the cursor. So is a
			// batch, in which a server replays a channel's history at every join.
			if message := s.translate(m); !m.HasTag("batch") && (message.Direct || message.Addressed) {
				queue.Add(s.life, message)
			}
		case m.Command == "NICK" && own:
			s.rename(param(m, 0))
		case m.Command == "JOIN" && own:
			s.joined.Store(fold(param(m, 0)), true)
		case m.Command == "PART" && own, m.Command == "KICK" && fold(param(m, 1)) == fold(s.nick):
			s.joined.Delete(fold(param(m, 0)))
		case m.Command == "PONG", m.Command == rplWhoisAccount, strings.IndexAny(m.Command, "457") == 0:
			select {
			case s.answers <- m:
			default: // nobody is waiting
			}
		}
	}
}

// exchange sends a command and then a PING. A server works in order, so what comes
// before the PONG is all that it has to say, and the command has been carried out.
func (s *session) exchange(ctx context.Context, command ircmsg.Message) ([]ircmsg.Message, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, adapters.Retry(ctx.Err(), 0)
	}
	for len(s.answers) > 0 {
		<-s.answers
	}
	token := rand.Text()
	if err := s.send(command); err != nil {
		return nil, err
	}
	overdue := time.AfterFunc(exchangeTimeout, func() { s.end(lost("the server stopped answering")) })
	defer overdue.Stop()
	_ = s.write("PING", token) // if it is lost, the answer is overdue
	var answers []ircmsg.Message
	for {
		select {
		case m := <-s.answers:
			if m.Command == "PONG" && last(m) == token {
				return answers, nil
			}
			answers = append(answers[:min(len(answers), maxAnswers)], m)
		case <-s.life.Done():
			return nil, context.Cause(s.life)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *session) join(ctx context.Context, channel string) error {
	if _, in := s.joined.Load(channel); in {
		return nil
	}
	answers, err := s.exchange(ctx, ircmsg.MakeMessage(nil, "", "JOIN", channel))
	if _, in := s.joined.Load(channel); in || err != nil {
		return err
	}
	return refusalOf(channel, answers)
}

// checkOwner makes sure that a nick still belongs to the account that a private message
// is meant for.
func (s *session) checkOwner(ctx context.Context, nick, account string) error {
	if s.config.TrustNicks || strings.HasPrefix(account, guest) {
		return nil
	}
	answers, err := s.exchange(ctx, ircmsg.MakeMessage(nil, "", "WHOIS", nick))
	owns := func(m ircmsg.Message) bool {
		return m.Command == rplWhoisAccount && fold(param(m, 1)) == fold(nick) && fold(param(m, 2)) == account
	}
	if err == nil && !slices.ContainsFunc(answers, owns) {
		return adapters.Reject(fmt.Errorf("%s is not logged in to the account %s", nick, account))
	}
	return err
}
