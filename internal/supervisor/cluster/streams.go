package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bulkhead/bulkhead/internal/supervisor/hub"
)

const (
	replicas = 3
	// Depth is the most messages of one subject that wait in the cluster. The rest wait
	// on their own host, so a flood on one subject delays another by no more than these.
	Depth = 256

	streamPrefix = "from-"
	consumerName = "courier"
	// ackWait is how long a message that went astray holds up those behind it.
	ackWait = 5 * time.Second
)

// provide makes this host's streams, one for each host that it hears, take exactly the
// subjects of lanes. It returns each stream's consumer, by the host.
func provide(ctx context.Context, streams jetstream.JetStream, lanes []lane) (map[string]jetstream.Consumer, error) {
	wanted := map[string][]string{}
	for _, l := range lanes {
		wanted[l.from] = append(wanted[l.from], l.subject())
	}
	if err := prune(ctx, streams, wanted); err != nil {
		return nil, fmt.Errorf("remove the streams that nobody reads: %w", err)
	}
	consumers := map[string]jetstream.Consumer{}
	for host, subjects := range wanted {
		var err error
		if consumers[host], err = provideOne(ctx, streams, streamPrefix+host, subjects); err != nil {
			return nil, fmt.Errorf("set up the stream from %s: %w", host, err)
		}
	}
	return consumers, nil
}

func prune(ctx context.Context, streams jetstream.JetStream, wanted map[string][]string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var failures error
	names := streams.StreamNames(ctx)
	for name := range names.Name() {
		if host, ours := strings.CutPrefix(name, streamPrefix); ours && wanted[host] == nil {
			failures = errors.Join(failures, streams.DeleteStream(ctx, name))
		}
	}
	return errors.Join(failures, names.Err())
}

// provideOne changes only what differs, since a cluster that lacks a server may refuse changes.
func provideOne(ctx context.Context, streams jetstream.JetStream, name string, subjects []string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	slices.Sort(subjects)
	config := jetstream.StreamConfig{
		Name: name, Subjects: subjects, Storage: jetstream.FileStorage, Replicas: replicas,
		Retention: jetstream.WorkQueuePolicy, MaxAge: hub.MaxAge, Duplicates: hub.DuplicateWindow,
		MaxMsgsPerSubject: Depth, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	}
	stream, err := streams.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = streams.CreateStream(ctx, config)
	} else if err == nil && !slices.Equal(stream.CachedInfo().Config.Subjects, subjects) {
		stream, err = streams.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	consumer, err := stream.Consumer(ctx, consumerName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		// One message at a time keeps their order through any failure.
		return stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 1,
		})
	}
	return consumer, err
}
