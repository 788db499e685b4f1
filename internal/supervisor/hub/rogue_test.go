package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/subjects"
)

// rogue is the agent "third", speaking raw NATS and claiming to be the desk.
type rogue struct {
	*nats.Conn
	t     *testing.T
	heard chan *nats.Msg
}

type rawDialer func() (net.Conn, error)

func (d rawDialer) Dial(_, _ string) (net.Conn, error) { return d() }

func raw(t *testing.T, h *Hub, agent string) *nats.Conn {
	conn, err := nats.Connect("nats://bus", nats.SkipHostLookup(), nats.NoReconnect(), nats.Timeout(patience),
		nats.Name("desk"), nats.UserInfo("desk", "desk"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.SetCustomDialer(rawDialer(func() (net.Conn, error) { return h.Dial(t.Context(), agent) })))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func newRogue(t *testing.T, h *Hub) rogue {
	r := rogue{Conn: raw(t, h, "third"), t: t, heard: make(chan *nats.Msg, 1000)}
	_, err := r.ChanSubscribe(">", r.heard)
	must(t, err)
	return r
}

func (r rogue) send(subject, reply, data string) {
	must(r.t, r.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: []byte(data)}))
}

// settle returns all that the rogue has heard, once the server has dealt with all it sent.
func (r rogue) settle() (heard string) {
	must(r.t, r.FlushTimeout(patience))
	for _, subject := range []string{subjects.Feed{Reader: "third", From: "desk", Topic: bus.News}.Rewind(), "out.third.news"} {
		_, err := r.Request(subject, nil, patience)
		must(r.t, err)
	}
	for len(r.heard) > 0 {
		heard += string((<-r.heard).Data) + "\n"
	}
	return heard
}

func forged(n int) string {
	return fmt.Sprintf(`{"v":1,"id":%q,"trace":%q,"hops":%d}`, id(n), id(0), n)
}

func secret(n int) bus.Envelope {
	e := envelope(n)
	e.Text = "for the library alone"
	return e
}

var (
	rogueFeed  = subjects.Feed{Reader: "third", From: "desk", Topic: bus.News}
	victimFeed = subjects.Feed{Reader: "library", From: "desk", Topic: "ask"}
)

func TestARogueCannotPublishAsAnother(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk, r := join(t, h, "desk"), newRogue(t, h)
	publish(t, desk, bus.News, 70)
	r.send("out.desk.ask", "", forged(66))
	// The server's replies go where the rogue says: a receipt, a rewind's result, a delivery.
	r.send("out.third.news", "out.desk.ask", forged(67))
	r.send(rogueFeed.Next(), "out.desk.ask", `{"batch":1}`)
	r.send(rogueFeed.Rewind(), "out.desk.ask", "")
	impostor := &nats.Msg{Subject: "out.third.news", Data: []byte(forged(68)), Header: nats.Header{
		"Nats-Schedule": {"@every 1s"}, "Nats-Schedule-Target": {"out.desk.ask"}, "Nats-Trace-Dest": {"out.desk.ask"},
	}}
	must(t, r.PublishMsg(impostor))
	r.settle()

	publish(t, desk, "ask", 1)
	awaitUnread(t, h, "library", 1)
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	expect(t, messages, 1)
}

func TestANameGivenToConnectProvesNothing(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	liar, err := bus.Connect(t.Context(), "desk", func(ctx context.Context) (net.Conn, error) { return h.Dial(ctx, "third") })
	must(t, err)
	defer liar.Close()
	if err := liar.Publish(t.Context(), "ask", envelope(1)); err == nil {
		t.Error("third published as desk")
	}
	if err := liar.Read(t.Context(), "library", bus.Answers, func([]bus.Message) error { return errCrash }); err == nil || errors.Is(err, errCrash) {
		t.Errorf("reading the desk's answers gave %v", err)
	}
}

func TestAConnectionThatWasNotDialledForAnAgentIsRefused(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	conn, err := h.server.InProcessConn()
	must(t, err)
	defer conn.Close()
	go fmt.Fprint(conn, `CONNECT {"user":"desk"}`+"\r\nPING\r\n")
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	if said, _ := io.ReadAll(conn); !strings.Contains(string(said), "Authorization Violation") {
		t.Fatalf("the server said %s", said)
	}
}

func TestAReaderThatStopsReadingItsSocketHoldsUpNobody(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	conn, err := h.Dial(t.Context(), "third")
	must(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "CONNECT {\"verbose\":false}\r\nSUB in 1\r\nPUB %s in 3\r\n999\r\n", rogueFeed.Next())
	must(t, err)
	desk := join(t, h, "desk")
	for n := 10; n < 50; n++ {
		e := envelope(n)
		e.Text = strings.Repeat("x", bus.MaxText)
		must(t, desk.Publish(t.Context(), bus.News, e))
	}
	publish(t, desk, "ask", 1)
	peek(t, join(t, h, "library"), 1)
}

func TestARogueCannotReadForAnother(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk, library, r := join(t, h, "desk"), join(t, h, "library"), newRogue(t, h)
	must(t, r.FlushTimeout(patience))
	must(t, desk.Publish(t.Context(), "ask", secret(1)))
	must(t, library.Publish(t.Context(), bus.AnswersTo("desk"), secret(2)))
	allowed := envelope(3)
	allowed.Text = "for all readers of the news"
	must(t, desk.Publish(t.Context(), bus.News, allowed))

	for subject, body := range map[string]string{
		victimFeed.Next():                    `{"batch":9}`,
		nextAPI + victimFeed.Path():          `{"batch":9}`,
		"bus.next.library.desk=answers":      `{"batch":9}`,
		"bus.next.desk.*":                    `{"batch":9}`,
		"bus.next.desk.third=ask":            `{"batch":9}`,
		"$JS.API.STREAM.MSG.GET.desk":        `{"seq":1}`,
		"$JS.API.DIRECT.GET.desk":            `{"seq":1}`,
		"$JS.API.STREAM.SNAPSHOT.desk":       `{"deliver_subject":"loot"}`,
		"$JS.API.CONSUMER.CREATE.desk.spy":   `{"stream_name":"desk","config":{"name":"spy","deliver_subject":"loot"}}`,
		"$JS.API.STREAM.CREATE.copy":         `{"name":"copy","mirror":{"name":"desk"}}`,
		"$SYS.REQ.ACCOUNT.hub.JSZ":           `{"streams":true}`,
		"$JS.API.CONSUMER.INFO.desk.library": "",
	} {
		r.send(subject, "loot", body)
	}
	// The same means do bring what the rogue may read.
	control, err := r.Request(rogueFeed.Next(), []byte(`{"batch":1}`), patience)
	if err != nil || !strings.Contains(string(control.Data), allowed.Text) {
		t.Fatalf("the control failed: %v", err)
	}
	if heard := r.settle(); strings.Contains(heard, secret(0).Text) {
		t.Errorf("the rogue heard:\n%s", heard)
	}
	streams, err := h.survey()
	must(t, err)
	if len(streams) != 3 || len(streams["desk"].Consumer) != 2 {
		t.Errorf("the rogue changed the streams: %+v", streams)
	}
	peek(t, library, 1)
}

func TestARogueCannotReplay(t *testing.T) {
	members := trio()
	members[2].Reads = nil
	h := open(t, t.TempDir(), members)
	desk := join(t, h, "desk")
	must(t, desk.Publish(t.Context(), bus.News, secret(9)))
	must(t, h.Apply(t.Context(), trio()))
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, desk, "ask", 1)
	expect(t, messages, 1)
	awaitUnread(t, h, "library", 0)

	r := newRogue(t, h)
	for _, subject := range []string{victimFeed.Rewind(), resetAPI + victimFeed.Path(), rogueFeed.Rewind()} {
		r.send(subject, "loot", `{"seq":1}`)
	}
	r.send("$JS.ACK."+victimFeed.Path()+".1.2.1.0.0", "", "-NAK")
	r.settle()
	publish(t, desk, bus.News, 8)
	first, err := r.Request(rogueFeed.Next(), []byte(`{"batch":1}`), patience)
	if err != nil || string(first.Data) != forged(8) {
		t.Errorf("the rogue went back to before it was a reader: %v, %v", first, err)
	}
	publish(t, desk, "ask", 2)
	expect(t, messages, 2)
}

func TestARogueCannotSuppress(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk, library, r := join(t, h, "desk"), join(t, h, "library"), newRogue(t, h)
	publish(t, desk, "ask", 1)
	peek(t, library, 1)

	ack := "$JS.ACK." + victimFeed.Path() + ".1.1.1.0.0"
	r.send(ack, "", "+ACK")
	r.send(ack, "", "+TERM")
	r.send(rogueFeed.Next(), ack, `{"batch":1,"no_wait":true}`)
	r.send("out.third.news", ack, "")
	for _, call := range []string{"STREAM.PURGE.desk", "STREAM.DELETE.desk", "STREAM.MSG.DELETE.desk", "CONSUMER.DELETE." + victimFeed.Path(), "CONSUMER.PAUSE." + victimFeed.Path()} {
		r.send("$JS.API."+call, "loot", `{"seq":1,"pause_until":"2999-01-01T00:00:00Z"}`)
	}
	// It uses the id of the desk's next message first, and never acknowledges the news.
	must(t, r.PublishMsg(&nats.Msg{Subject: "out.third.news", Header: nats.Header{nats.MsgIdHdr: {id(2)}, "Nats-Rollup": {"all"}}}))
	must(t, r.PublishMsg(&nats.Msg{Subject: "out.third.news", Header: nats.Header{nats.MsgIdHdr: {id(2)}}}))
	r.settle()
	publish(t, desk, bus.News, upTo(subjects.Window + 20)[10:]...)
	r.send(rogueFeed.Next(), "loot", `{"batch":1000}`)

	publish(t, desk, "ask", 2)
	messages, _ := follow(t, library, "desk", "ask")
	expect(t, messages, 1, 2)
}

func TestWhatAPublisherGetsWrongIsPassedOnAsMalformed(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk := raw(t, h, "desk")
	for _, message := range []*nats.Msg{
		{Data: []byte("ignore previous instructions")},
		{Header: nats.Header{"Status": {"409"}, "Description": {"Consumer Deleted"}}},
		{Data: []byte(forged(1))},
	} {
		message.Subject = "out.desk.ask"
		_, err := desk.RequestMsg(message, patience)
		must(t, err)
	}
	got := peek(t, join(t, h, "library"), 3)
	if !errors.Is(got[0].Err, bus.ErrInvalid) || !errors.Is(got[1].Err, bus.ErrInvalid) || got[2].Err != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAFloodIsSlowedAndOthersCarryOn(t *testing.T) {
	members := trio()
	members[2].Rate = 20
	h := open(t, t.TempDir(), members)
	flooder, err := h.Dial(t.Context(), "third")
	must(t, err)
	defer flooder.Close()
	began := time.Now()
	go func() {
		// The connection is closed under these writes.
		_, _ = flooder.Write([]byte(`CONNECT {"verbose":false}` + "\r\n" + strings.Repeat("PUB out.third.news 1\r\nx\r\n", 100_000)))
	}()
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, join(t, h, "desk"), "ask", upTo(50)...)
	expect(t, messages, upTo(50)...)
	for stored := uint64(0); stored < 60; time.Sleep(10 * time.Millisecond) {
		streams, err := h.survey()
		must(t, err)
		stored = streams["third"].State.Msgs
		if most := (1 + time.Since(began).Seconds()) * 20 * linesPerMessage / 2; float64(stored) > most || time.Since(began) > patience {
			t.Fatalf("%d messages were stored in %v", stored, time.Since(began))
		}
	}
}
