package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-plugin"
	"pgregory.net/rapid"
)

func connectTo(t testing.TB, serve func(net.Conn)) *Client {
	t.Helper()
	host, agent := net.Pipe()
	go serve(agent)
	client, err := Connect(context.Background(), host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func serving(mux Mux) func(net.Conn) { return func(conn net.Conn) { ServeConn(conn, mux) } }

var echo = Mux{"echo": func(_ context.Context, body []byte) ([]byte, error) { return body, nil }}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	client := connectTo(t, serving(echo))
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() {
			body := bytes.Repeat([]byte{byte(i)}, i*i*i*8) // from nothing to several windows
			if got, err := client.Call(t.Context(), "echo", body); err != nil || !bytes.Equal(got, body) {
				t.Errorf("call %d: %d bytes, %v", i, len(got), err)
			}
		})
	}
	calls.Wait()
}

func TestCancellingACallCancelsItsHandler(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	released := make(chan struct{})
	client := connectTo(t, serving(Mux{"echo": echo["echo"], "wait": func(ctx context.Context, body []byte) ([]byte, error) {
		cancel()
		<-ctx.Done()
		<-released
		return body, ctx.Err()
	}}))
	if _, err := client.Call(ctx, "wait", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	released <- struct{}{}
	if _, err := client.Call(t.Context(), "echo", nil); err != nil {
		t.Errorf("the next call failed: %v", err)
	}
}

func TestRefusalKeepsTheAgentsTextOutOfItsError(t *testing.T) {
	client := connectTo(t, serving(Mux{
		"fail": func(_ context.Context, body []byte) ([]byte, error) {
			return body, errors.New(strings.Repeat("planted ", 1000))
		},
		"huge": func(context.Context, []byte) ([]byte, error) { return make([]byte, MaxBody+1), nil },
	}))
	for method, want := range map[string]string{"fail": "planted", "huge": "ask for less", "other": "unknown"} {
		_, err := client.Call(t.Context(), method, nil)
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok || !strings.Contains(refusal.Text, want) || len(refusal.Text) > maxRefusal || strings.Contains(err.Error(), want) {
			t.Errorf("%s: %#v", method, err)
		}
	}
}

func TestKeepAliveIsAnsweredWithoutWakingThePeer(t *testing.T) {
	host, peer := net.Pipe() // unbuffered, and nobody reads the peer's end
	defer peer.Close()
	link := newLink(host, true)
	_, _ = link.Write(muxFrame(muxPing, muxSYN, 0, 7))
	if got, _ := io.ReadAll(io.LimitReader(link, muxHeaderSize)); !bytes.Equal(got, muxFrame(muxPing, muxACK, 0, 7)) {
		t.Errorf("got %x", got)
	}
}

func TestUnansweredCallsAreBounded(t *testing.T) {
	hung, cancels := make(chan struct{}), make(chan context.CancelFunc, 1)
	defer close(hung)
	client := connectTo(t, serving(Mux{"hang": func(ctx context.Context, body []byte) ([]byte, error) {
		(<-cancels)()
		<-hung
		return body, ctx.Err()
	}}))
	for i := range MaxCalls + 1 {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		if _, err := client.Call(ctx, "hang", nil); err == nil || errors.Is(err, context.Canceled) != (i < MaxCalls) {
			t.Fatalf("call %d: %v", i, err)
		}
	}
}

// rogue shakes hands properly, waits for a call, and then does as it likes.
type rogue struct {
	agentPlugin
	act func(stream net.Conn)
}

func (r rogue) Server(broker *plugin.MuxBroker) (any, error) {
	go func() {
		if stream, err := broker.Accept(callStream); err == nil {
			_, _ = readFrame(stream)
			r.act(stream)
		}
	}()
	return dispensed{}, nil
}

func muxFrame(kind byte, flags uint16, stream, length uint32) []byte {
	header := binary.BigEndian.AppendUint16([]byte{0, kind}, flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(header, stream), length)
}

func TestBreakingTheProtocolEndsTheConnection(t *testing.T) {
	oversized := frame{kind: frameResult, id: 1}.encode()
	binary.BigEndian.PutUint32(oversized[10:], MaxBody+1)
	for name, send := range map[string]struct{ onStream, onSocket []byte }{
		"an oversized reply":     {onStream: oversized},
		"a reply to no call":     {onStream: frame{kind: frameResult, id: 7}.encode()},
		"a stream of its own":    {onSocket: muxFrame(muxWindowUpdate, muxSYN, 2, 0)},
		"an unopened stream":     {onSocket: muxFrame(muxData, 0, 11, 1)},
		"more than its window":   {onSocket: muxFrame(muxData, 0, muxCalls, muxWindow+1)},
		"a long control message": {onSocket: muxFrame(muxData, 0, 1, maxHandshake)},
		"a ping":                 {onSocket: muxFrame(muxPing, muxSYN, 0, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			client := connectTo(t, func(conn net.Conn) {
				act := func(stream net.Conn) {
					_, _ = conn.Write(send.onSocket)
					_, _ = stream.Write(send.onStream)
				}
				nothing := io.LimitReader(nil, 0)
				server := plugin.RPCServer{Plugins: plugin.PluginSet{pluginName: rogue{act: act}}, Stdout: nothing, Stderr: nothing}
				server.ServeConn(newLink(conn, false))
			})
			if _, err := client.Call(t.Context(), "any", nil); !errors.Is(err, ErrProtocol) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func FuzzHandshake(f *testing.F) {
	f.Add([]byte("1|1|tcp|127.0.0.1:1|netrpc\n"))
	f.Add(append(muxFrame(muxData, muxACK, 1, 4), "\x03\xff\x82\x00"...))
	f.Fuzz(func(t *testing.T, sent []byte) {
		host, agent := net.Pipe()
		go func() {
			defer agent.Close()
			_, _ = io.CopyN(io.Discard, agent, 3*muxHeaderSize)
			go func() { _, _ = io.Copy(io.Discard, agent) }()
			_, _ = agent.Write(sent)
		}()
		client, err := Connect(t.Context(), host)
		if err == nil {
			<-client.Done()
		} else if err.Error() != ErrGone.Error() && err.Error() != ErrProtocol.Error() {
			t.Errorf("the error is not a fixed one: %v", err)
		}
	})
}

func TestFramesSurviveAndCutOnesAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := frame{
			rapid.Byte().Draw(t, "kind"), rapid.Uint64().Draw(t, "id"),
			rapid.StringN(0, -1, 255).Draw(t, "method"), rapid.SliceOf(rapid.Byte()).Draw(t, "body"),
		}.encode()
		if got, err := readFrame(bytes.NewReader(sent)); err != nil || !bytes.Equal(got.encode(), sent) {
			t.Fatalf("got %v, %v", got, err)
		}
		if _, err := readFrame(bytes.NewReader(sent[:rapid.IntRange(0, len(sent)-1).Draw(t, "cut")])); err == nil {
			t.Fatal("a cut frame was accepted")
		}
	})
}

func TestRunByHand(t *testing.T) {
	for arg, want := range map[string]struct {
		status int
		text   string
	}{"--version": {0, "agent-chat " + Version()}, "--help": {0, "supervisor run"}, "hello": {2, "supervisor run"}} {
		var out bytes.Buffer
		if status := explain([]string{"bin/agent-chat", arg}, &out, &out); status != want.status || !strings.Contains(out.String(), want.text) {
			t.Errorf("%s: status %d, %q", arg, status, &out)
		}
	}
}
