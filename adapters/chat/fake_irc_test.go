package chat_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

// ircFake is a server with SASL and account tags. Its clients are all the bot.
type ircFake struct {
	ledger
	capabilities string
	accounts     map[string]string // by nick
	out          chan string       // to the latest connection
	conn         net.Conn
	joined       chan struct{}
	lines        []string
	silent       bool
}

const ircTable = "nick = 'bot'\nusers = ['Alice']\nrooms = ['#Team']\n"

func serveIRC(t *testing.T, listener net.Listener) *ircFake {
	f := &ircFake{capabilities: "sasl=PLAIN account-tag message-tags", accounts: map[string]string{"ali": "alice"}, joined: make(chan struct{})}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go f.serve(t.Context(), conn)
		}
	}()
	return f
}

func (f *ircFake) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := make(chan string, 1024)
	go func() {
		for {
			select {
			case line := <-out:
				fmt.Fprint(conn, line+"\r\n")
			case <-ctx.Done():
				return
			}
		}
	}()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		f.Lock()
		f.lines = append(f.lines, lines.Text())
		if strings.HasPrefix(lines.Text(), "JOIN") {
			f.out, f.conn = out, conn
		}
		for _, line := range f.answer(lines.Text()) {
			out <- line
		}
		f.Unlock()
	}
}

func (f *ircFake) answer(line string) []string {
	command, rest, _ := strings.Cut(line, " ")
	first, text, _ := strings.Cut(rest, " ")
	text = strings.TrimPrefix(text, ":")
	switch {
	case f.silent:
	case line == "CAP LS 302":
		return []string{"CAP * LS * :batch", "CAP * LS :" + f.capabilities}
	case first == "REQ":
		return []string{"CAP * ACK :" + text}
	case line == "CAP END":
		return []string{"001 bot :Welcome", "005 bot BOT=B :are supported", "422 bot :No MOTD"}
	case line == "AUTHENTICATE PLAIN":
		return []string{"AUTHENTICATE +"}
	case line == "AUTHENTICATE "+base64.StdEncoding.EncodeToString([]byte("\x00bot\x00"+token)):
		return []string{"903 bot :Logged in"}
	case command == "AUTHENTICATE":
		return []string{"904 bot :SASL authentication failed"}
	case command == "QUIT":
		return []string{"ERROR :Goodbye"}
	case command == "PING":
		return []string{"PONG server " + first}
	case command == "JOIN":
		select {
		case <-f.joined:
		default:
			close(f.joined)
		}
		return []string{":bot!b@host JOIN " + first}
	case command == "WHOIS" && f.accounts[first] != "":
		return []string{"330 bot " + first + " " + f.accounts[first] + " :is logged in as"}
	case command == "PRIVMSG" && !f.allowPost("all", 6, 12*time.Second):
		return []string{"ERROR :Excess Flood"}
	case command == "PRIVMSG":
		f.accept(post{room: first, text: text})
	}
	return nil
}

// push sends lines to the bot, once it has joined its channel.
func (f *ircFake) push(lines ...string) {
	<-f.joined
	f.Lock()
	defer f.Unlock()
	for _, line := range lines {
		f.out <- line
	}
}

// change alters the fake between requests.
func (f *ircFake) change(alter func()) {
	f.Lock()
	defer f.Unlock()
	alter()
}
