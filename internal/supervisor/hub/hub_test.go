package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/internal/subjects"
)

const patience = time.Minute

// trio is a desk that asks a library, and a third agent that only reads the desk's news.
func trio() []Member {
	return []Member{
		{Name: "desk", Bytes: 64 << 20, Rate: 100_000, Reads: []Read{{"library", bus.Answers}}},
		{Name: "library", Bytes: 64 << 20, Rate: 100_000, Reads: []Read{{"desk", "ask"}}},
		{Name: "third", Bytes: 64 << 20, Rate: 100_000, Reads: []Read{{"desk", bus.News}, {"library", bus.Answers}}},
	}
}

func open(t testing.TB, dir string, members []Member) *Hub {
	t.Helper()
	h, err := Open(dir, func(string) {})
	must(t, err)
	t.Cleanup(h.Close)
	must(t, h.Apply(t.Context(), members))
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func join(t testing.TB, h *Hub, name string) *bus.Conn {
	t.Helper()
	conn, err := bus.Connect(t.Context(), name, func(ctx context.Context) (net.Conn, error) { return h.Dial(ctx, name) })
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func id(n int) string { return fmt.Sprintf("%032x", n) }

func envelope(n int) bus.Envelope { return bus.Envelope{ID: id(n), Trace: id(0), Hops: n} }

func publish(t testing.TB, conn *bus.Conn, topic string, numbers ...int) {
	t.Helper()
	for _, n := range numbers {
		must(t, conn.Publish(t.Context(), topic, envelope(n)))
	}
}

var errCrash = errors.New("crash")

// peek returns the desk's next n questions. It leaves the last batch unacknowledged.
func peek(t testing.TB, conn *bus.Conn, n int) []bus.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var got []bus.Message
	err := conn.Read(ctx, "desk", "ask", func(batch []bus.Message) error {
		if got = append(got, batch...); len(got) >= n {
			return errCrash
		}
		return nil
	})
	if !errors.Is(err, errCrash) {
		t.Fatalf("after %d of %d messages: %v", len(got), n, err)
	}
	return got
}

// follow reads in the background until the returned function is called.
func follow(t testing.TB, conn *bus.Conn, from, topic string) (<-chan bus.Message, func()) {
	ctx, cancel := context.WithCancel(t.Context())
	messages, done := make(chan bus.Message, 10_000), make(chan struct{})
	go func() {
		defer close(done)
		_ = conn.Read(ctx, from, topic, func(batch []bus.Message) error {
			for _, m := range batch {
				messages <- m
			}
			return nil
		})
	}()
	return messages, func() { cancel(); <-done }
}

func expect(t testing.TB, messages <-chan bus.Message, numbers ...int) {
	t.Helper()
	for _, want := range numbers {
		select {
		case m := <-messages:
			if m.Err != nil || m.Envelope.Hops != want {
				t.Fatalf("got message %d (%v), want %d", m.Envelope.Hops, m.Err, want)
			}
		case <-time.After(patience):
			t.Fatalf("message %d never came", want)
		}
	}
}

func awaitUnread(t testing.TB, h *Hub, agent string, want int) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		unread, err := h.Unread(t.Context())
		must(t, err)
		if unread[agent] == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s has %d unread, want %d", agent, unread[agent], want)
		}
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk := join(t, h, "desk")
	numbers := upTo(2*subjects.Window + 10)
	publish(t, desk, "ask", numbers[:subjects.Window+5]...)
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, desk, "ask", 1)
	publish(t, desk, "ask", numbers[subjects.Window+5:]...)
	expect(t, messages, numbers...)
	awaitUnread(t, h, "library", 0)
}

func TestAnAnswerReachesOnlyItsAsker(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	library := join(t, h, "library")
	publish(t, library, bus.AnswersTo("desk"), 1)
	publish(t, library, bus.AnswersTo("third"), 2)
	for asker, want := range map[string]int{"desk": 1, "third": 2} {
		answers, _ := follow(t, join(t, h, asker), "library", bus.Answers)
		if got := <-answers; got.Envelope.Hops != want || got.From != "library" || got.Topic != bus.Answers {
			t.Errorf("%s read %+v", asker, got)
		}
	}
}

func TestACrashedReaderResumesAtOnceInOrder(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk, library := join(t, h, "desk"), join(t, h, "library")
	messages, stop := follow(t, library, "desk", "ask")
	publish(t, desk, "ask", 1)
	expect(t, messages, 1)
	awaitUnread(t, h, "library", 0)
	stop()
	publish(t, desk, "ask", 2, 3)
	peek(t, library, 1)
	library.Close()
	publish(t, desk, "ask", 4)
	messages, _ = follow(t, join(t, h, "library"), "desk", "ask")
	expect(t, messages, 2, 3, 4)
}

func TestReadCarriesOnAfterAReconnection(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk := join(t, h, "desk")
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, desk, "ask", 1)
	expect(t, messages, 1)
	awaitUnread(t, h, "library", 0)
	usurper, err := h.Dial(t.Context(), "library")
	must(t, err)
	usurper.Close()
	publish(t, desk, "ask", 2, 3)
	expect(t, messages, 2, 3)
}

func TestTheLargestMessagesCrossSeveralPulls(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk := join(t, h, "desk")
	for n := 1; n <= 6; n++ {
		e := envelope(n)
		e.Text = strings.Repeat("\x00", bus.MaxText)
		e.Senders = slices.Repeat([]string{strings.Repeat("\x00", 300)}, 64)
		e.Receipts = slices.Repeat([]bus.Receipt{{Agent: "a", State: bus.Done, Detail: e.Senders[0]}}, 64)
		must(t, desk.Publish(t.Context(), "ask", e))
	}
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	expect(t, messages, upTo(6)...)
}

func TestARestartKeepsMessagesAndPlaces(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir, trio())
	desk := join(t, h, "desk")
	messages, stop := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, desk, "ask", 1)
	expect(t, messages, 1)
	awaitUnread(t, h, "library", 0)
	stop()
	publish(t, desk, "ask", 2)
	publish(t, desk, bus.News, 3)
	h.Close()

	h = open(t, dir, trio())
	publish(t, join(t, h, "desk"), "ask", 2, 4)
	messages, _ = follow(t, join(t, h, "library"), "desk", "ask")
	expect(t, messages, 2, 4)
	messages, _ = follow(t, join(t, h, "third"), "desk", bus.News)
	expect(t, messages, 3)
}

func TestAStoreThatWasNeverClosedLosesNothing(t *testing.T) {
	dir := t.TempDir()
	desk := join(t, open(t, dir, trio()), "desk")
	publish(t, desk, "ask", 1, 2)
	// A copy taken now is what a killed supervisor leaves.
	left := t.TempDir()
	must(t, os.CopyFS(left, os.DirFS(dir)))
	messages, _ := follow(t, join(t, open(t, left, trio()), "library"), "desk", "ask")
	expect(t, messages, 1, 2)
}

func TestADeletedStoreIsMadeAgain(t *testing.T) {
	dir := t.TempDir() + "/bus"
	open(t, dir, trio()).Close()
	must(t, os.RemoveAll(dir))
	h := open(t, dir, trio())
	publish(t, join(t, h, "desk"), "ask", 1)
	peek(t, join(t, h, "library"), 1)
}

func TestAnUnusableStoreIsAnError(t *testing.T) {
	file := t.TempDir() + "/file"
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := Open(file, func(string) {}); err == nil || !strings.Contains(err.Error(), file) {
		t.Fatalf("got %v", err)
	}
}

func TestMembersChangeWhileOthersRun(t *testing.T) {
	h := open(t, t.TempDir(), trio())
	desk, third := join(t, h, "desk"), join(t, h, "third")
	steady, _ := follow(t, join(t, h, "library"), "desk", "ask")
	publish(t, desk, "ask", 1)

	members := append(trio(), Member{Name: "late", Bytes: 1 << 20, Rate: 100_000, Reads: []Read{{"desk", "ask"}}})
	members[0].Bytes = 32 << 20
	members[2].Reads = nil
	must(t, h.Apply(t.Context(), members))
	publish(t, desk, "ask", 2)
	late, _ := follow(t, join(t, h, "late"), "desk", "ask")
	expect(t, late, 2)
	publish(t, desk, bus.News, 9)
	awaitUnread(t, h, "third", 0)

	must(t, h.Apply(t.Context(), trio()))
	if _, err := h.Dial(t.Context(), "late"); err == nil {
		t.Error("a removed agent can connect")
	}
	publish(t, desk, bus.News, 3)
	news, _ := follow(t, third, "desk", bus.News)
	expect(t, news, 3)
	publish(t, desk, "ask", 4)
	expect(t, steady, 1, 2, 4)
}

func TestAFullStreamDropsItsOldest(t *testing.T) {
	members := trio()
	members[0].Bytes = 1 << 20
	h := open(t, t.TempDir(), members)
	desk := join(t, h, "desk")
	for n := 1; n <= 8; n++ {
		e := envelope(n)
		e.Text = strings.Repeat("x", bus.MaxText)
		must(t, desk.Publish(t.Context(), "ask", e))
	}
	messages, _ := follow(t, join(t, h, "library"), "desk", "ask")
	expect(t, messages, 6, 7, 8)
}

func TestNoPortIsOpened(t *testing.T) {
	s := open(t, t.TempDir(), nil).server
	if s.Addr() != nil || s.MonitorAddr() != nil || s.ClusterAddr() != nil {
		t.Errorf("it listens on %v, %v or %v", s.Addr(), s.MonitorAddr(), s.ClusterAddr())
	}
}
