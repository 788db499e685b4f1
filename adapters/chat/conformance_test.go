package chat_test

import (
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/adapters/adaptertest"
	"github.com/bulkhead/bulkhead/adapters/chat"
)

func counter(posts func() []post) func(string) int {
	return func(marker string) int {
		n := 0
		for _, p := range posts() {
			if strings.Contains(p.text, marker) {
				n++
			}
		}
		return n
	}
}

func (n network) fixture(t *testing.T) adaptertest.Fixture {
	f := n.new(t)
	f.unlimited()
	server := httptest.NewServer(f)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return adaptertest.Fixture{
		Pin: server.URL, Secret: token, Table: n.table(), Count: counter(f.posts),
		Emit: func(text string) { f.say(said{from: n.alice, room: n.group, text: text, addressed: true}) },
	}
}

func ircFixture(t *testing.T) adaptertest.Fixture {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	f := serveIRC(t, listener)
	f.unlimited()
	return adaptertest.Fixture{
		Pin: "irc://" + listener.Addr().String(), Secret: token, Table: ircTable, Count: counter(f.posts), NoHistory: true,
		Emit: func(text string) { f.push(fromAlice + "PRIVMSG #team :bot: " + text[:min(len(text), 400)]) },
	}
}

func terminalFixture(t *testing.T) adaptertest.Fixture {
	in, typed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	out := must(os.Create(t.TempDir() + "/out"))
	t.Cleanup(func() {
		typed.Close()
		in.Close()
		out.Close()
	})
	return adaptertest.Fixture{
		Pin: "terminal", TerminalIn: in, TerminalOut: out, NoHistory: true,
		Emit:  func(text string) { fmt.Fprintln(typed, text) },
		Count: func(marker string) int { return strings.Count(string(must(os.ReadFile(out.Name()))), marker) },
	}
}

func TestConformance(t *testing.T) {
	fixtures := map[string]func(*testing.T) adaptertest.Fixture{"irc": ircFixture, "terminal": terminalFixture}
	for _, n := range networks {
		fixtures[n.name] = n.fixture
	}
	for name, fixture := range fixtures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			adaptertest.Run(t, chat.New, fixture)
		})
	}
}
