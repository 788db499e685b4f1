package hub

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/bus"
	"github.com/bulkhead/bulkhead/episodes"
	"github.com/bulkhead/bulkhead/internal/subjects"
)

var relayText = strings.Repeat("A line of news. ", 12)

// BenchmarkRelay sends messages from one agent's episode log to another's, and the
// same through bare JetStream with a synced append at each end. Both readers store
// what has arrived in one sync. The two take turns, so that they meet the same disk.
func BenchmarkRelay(b *testing.B) {
	const round = 200
	relays := [2]relay{ourRelay(b), bareRelay(b)}
	var took [2]time.Duration
	rounds := 0
	for ; b.Loop(); rounds++ {
		for i, r := range relays {
			began := time.Now()
			for n := range round {
				must(b, r.send(rounds*round+n))
			}
			for got := 0; got < round; {
				got += <-r.stored
			}
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(rounds*round)/took[0].Seconds(), "msgs/s")
	b.ReportMetric(float64(rounds*round)/took[1].Seconds(), "floor-msgs/s")
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "of-floor")
}

type relay struct {
	send   func(n int) error
	stored chan int // the size of each batch that the reader has synced
}

func ourRelay(b *testing.B) relay {
	h := open(b, b.TempDir(), trio())
	desk, library, out, in := join(b, h, "desk"), join(b, h, "library"), episodeLog(b), episodeLog(b)
	stored := make(chan int, subjects.Window)
	background(b, func(ctx context.Context) error {
		return library.Read(ctx, "desk", "ask", func(batch []bus.Message) error {
			entries := make([]episodes.Entry, len(batch))
			for i, m := range batch {
				entries[i] = episodes.Entry{Kind: "received", Trace: m.Envelope.Trace, Text: m.Envelope.Text}
			}
			_, err := in.Append(entries...)
			stored <- len(batch)
			return err
		})
	})
	return relay{stored: stored, send: func(n int) error {
		_, err := out.Append(episodes.Entry{Kind: "decided", Trace: id(n), Text: relayText})
		return errors.Join(err, desk.Publish(b.Context(), "ask", bus.Envelope{ID: id(n), Trace: id(n), Text: relayText}))
	}}
}

func episodeLog(b *testing.B) *episodes.Log {
	root, err := os.OpenRoot(b.TempDir())
	must(b, err)
	log, err := episodes.Open(root)
	must(b, err)
	b.Cleanup(func() { log.Close(); root.Close() })
	return log
}

func bareRelay(b *testing.B) relay {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: b.TempDir()})
	must(b, err)
	s.Start()
	b.Cleanup(s.Shutdown)
	writer, reader, out, in := bareClient(b, s), bareClient(b, s), syncedFile(b), syncedFile(b)
	_, err = writer.CreateStream(b.Context(), jetstream.StreamConfig{Name: "bare", Subjects: []string{"bare"}})
	must(b, err)
	consumer, err := reader.CreateConsumer(b.Context(), "bare", jetstream.ConsumerConfig{Durable: "bare", AckPolicy: jetstream.AckAllPolicy})
	must(b, err)
	arrivals, stored := make(chan jetstream.Msg, subjects.Window), make(chan int, subjects.Window)
	consuming, err := consumer.Consume(func(m jetstream.Msg) { arrivals <- m })
	must(b, err)
	b.Cleanup(consuming.Stop)
	background(b, func(ctx context.Context) error { return storeBare(ctx, arrivals, in, stored) })
	data, err := json.Marshal(bus.Envelope{Version: bus.Version, ID: id(0), Trace: id(0), Text: relayText})
	must(b, err)
	return relay{stored: stored, send: func(int) error {
		if err := out(data); err != nil {
			return err
		}
		_, err := writer.Publish(b.Context(), "bare", data)
		return err
	}}
}

func storeBare(ctx context.Context, arrivals chan jetstream.Msg, store func([]byte) error, stored chan<- int) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case last := <-arrivals:
			data, count := last.Data(), 1
			for ; len(arrivals) > 0; count++ {
				last = <-arrivals
				data = append(data, last.Data()...)
			}
			if err := errors.Join(store(data), last.Ack()); err != nil {
				return err
			}
			stored <- count
		}
	}
}

func bareClient(b *testing.B, s *server.Server) jetstream.JetStream {
	conn, err := nats.Connect("", nats.InProcessServer(s))
	must(b, err)
	b.Cleanup(conn.Close)
	streams, err := jetstream.New(conn)
	must(b, err)
	return streams
}

func syncedFile(b *testing.B) func([]byte) error {
	file, err := os.OpenFile(b.TempDir()+"/log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(b, err)
	b.Cleanup(func() { file.Close() })
	return func(data []byte) error {
		_, err := file.Write(data)
		return errors.Join(err, file.Sync())
	}
}

// background runs work until the benchmark ends, which must be why it returns.
func background(b *testing.B, work func(context.Context) error) {
	var group errgroup.Group
	group.Go(func() error { return work(b.Context()) })
	b.Cleanup(func() {
		if err := group.Wait(); !errors.Is(err, context.Canceled) {
			b.Error(err)
		}
	})
}
