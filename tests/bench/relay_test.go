//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bulkhead/bulkhead/internal/faketelegram"
	"github.com/bulkhead/bulkhead/internal/fleettest"
)

// BenchmarkRelay has one agent with no model pass a backlog of chat messages over the
// bus to another, which prints them. The floor has no source and no sink: it is
// JetStream in this process, with SyncAlways and one synced append at each end.
func BenchmarkRelay(b *testing.B) {
	const messages = 3000
	var fleet, floor []float64
	for b.Loop() {
		for range 3 {
			fleet = append(fleet, messages/relayThroughFleet(b, messages).Seconds())
			floor = append(floor, messages/relayBare(b, messages).Seconds())
		}
	}
	b.ReportMetric(median(fleet), "messages/s")
	b.ReportMetric(median(floor), "bare/s")
	b.ReportMetric(100*median(fleet)/median(floor), "%bare")
}

func relayThroughFleet(b *testing.B, messages int) time.Duration {
	telegram := faketelegram.Start(b)
	f := fleettest.New(b, fmt.Sprintf(`version = 1
[agents.source]
run = "agent-chat"
pin = %q
secret = "TOKEN"
adapter = { service = "telegram", users = ["42"] }
limits = { bus_messages_per_second = 1_000_000 }
[agents.sink]
run = "agent-chat"
pin = "terminal"
reads = ["source.news"]
`, telegram.URL), "TOKEN="+faketelegram.Token).Start()
	defer f.Stop()
	processes(b, f)
	telegram.WaitCalls("getUpdates", 1)
	began := time.Now()
	for n := range messages {
		telegram.Say(42, fmt.Sprintf("message %d.", n))
	}
	last := fmt.Sprintf("message %d.", messages-1)
	for !strings.Contains(f.Output(), last) {
		if time.Sleep(10 * time.Millisecond); time.Since(began) > fleettest.Patience {
			b.Fatal("the last message never came")
		}
	}
	took := time.Since(began)
	fleettest.Equal(b, "messages", strings.Count(f.Output(), "message "), messages)
	return took
}

func relayBare(b *testing.B, messages int) time.Duration {
	dir := b.TempDir()
	hub, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, SyncAlways: true, NoSigs: true})
	must(b, err)
	hub.Start()
	defer hub.Shutdown()
	fleettest.Equal(b, "the server is ready", hub.ReadyForConnections(fleettest.Patience), true)
	end := func(name string) (jetstream.JetStream, *os.File) {
		conn, err := nats.Connect("", nats.InProcessServer(hub), nats.NoReconnect())
		must(b, err)
		js, err := jetstream.New(conn)
		must(b, err)
		log, err := os.Create(filepath.Join(dir, name))
		must(b, err)
		b.Cleanup(func() { log.Close() })
		return js, log
	}
	source, sourceLog := end("source")
	sink, sinkLog := end("sink")
	_, err = source.CreateStream(b.Context(), jetstream.StreamConfig{Name: "news", Subjects: []string{"news"}})
	must(b, err)
	consumer, err := sink.CreateConsumer(b.Context(), "news", jetstream.ConsumerConfig{Durable: "sink"})
	must(b, err)
	stored := make(chan error, messages)
	reading, err := consumer.Consume(func(message jetstream.Msg) {
		if err := appendSynced(sinkLog); err != nil {
			stored <- err
			return
		}
		stored <- message.Ack()
	})
	must(b, err)
	defer reading.Stop()

	began := time.Now()
	for range messages {
		must(b, appendSynced(sourceLog))
		_, err := source.Publish(b.Context(), "news", line)
		must(b, err)
	}
	for range messages {
		must(b, <-stored)
	}
	return time.Since(began)
}
