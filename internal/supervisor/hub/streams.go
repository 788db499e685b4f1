package hub

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

const (
	// MaxAge is how long a stream keeps a message.
	MaxAge = 14 * 24 * time.Hour
	// DuplicateWindow is how long a stream remembers a message's id.
	DuplicateWindow = 10 * time.Minute

	// A reader that restarts rewinds, so nothing is ever redelivered by a timer.
	ackWait = 2 * MaxAge
	// maxPulls leaves room for the requests of readers that have just ended.
	maxPulls = 4
	parallel = 8
)

// Apply makes members the whole bus. What stays keeps its messages and its place in
// them; a new reader starts at the next message; what is left out is deleted.
func (h *Hub) Apply(ctx context.Context, members []Member) error {
	readers, err := readersOf(members)
	if err != nil {
		return err
	}
	h.applying.Lock()
	defer h.applying.Unlock()
	if err := h.seat(members); err != nil {
		return err
	}
	existing, err := h.survey()
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, m := range members {
		group.Go(func() error { return h.provide(ctx, m, readers[m.Name], existing[m.Name]) })
	}
	for name := range existing {
		if _, stays := readers[name]; !stays {
			group.Go(func() error { return h.streams.DeleteStream(ctx, name) })
		}
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("set up the bus: %w", err)
	}
	return nil
}

// readersOf has an entry for each member: the feeds that others take from it.
func readersOf(members []Member) (map[string][]subjects.Feed, error) {
	readers := make(map[string][]subjects.Feed, len(members))
	for _, m := range members {
		if !subjects.ValidName(m.Name) || m.Bytes <= 0 || m.Rate <= 0 {
			return nil, fmt.Errorf("the agent %q needs a plain name, a size for its stream and a rate", m.Name)
		}
		readers[m.Name] = nil
	}
	for _, m := range members {
		for _, feed := range m.feeds() {
			if _, known := readers[feed.From]; !known || !feed.Valid() {
				return nil, fmt.Errorf("%s reads %q of %q, which is not on the bus", m.Name, feed.Topic, feed.From)
			}
			readers[feed.From] = append(readers[feed.From], feed)
		}
	}
	return readers, nil
}

// survey returns the streams that exist, each with its consumers.
func (h *Hub) survey() (map[string]server.StreamDetail, error) {
	account, err := h.server.JszAccount(&server.JSzOptions{Account: hubAccount, Streams: true, Consumer: true, Config: true})
	if err != nil {
		return nil, fmt.Errorf("list the bus's streams: %w", err)
	}
	streams := make(map[string]server.StreamDetail, len(account.Streams))
	for _, stream := range account.Streams {
		streams[stream.Name] = stream
	}
	return streams, nil
}

// provide changes what differs between a member's stream as it is and as it should be.
func (h *Hub) provide(ctx context.Context, m Member, feeds []subjects.Feed, has server.StreamDetail) error {
	if has.Config == nil || has.Config.MaxBytes != m.Bytes {
		put := h.streams.UpdateStream
		if has.Config == nil {
			put = h.streams.CreateStream
		}
		if _, err := put(ctx, streamConfig(m)); err != nil {
			return fmt.Errorf("the stream of %s: %w", m.Name, err)
		}
	}
	wanted := make(map[string]subjects.Feed, len(feeds))
	for _, feed := range feeds {
		wanted[feed.Consumer()] = feed
	}
	for _, consumer := range has.Consumer {
		if _, stays := wanted[consumer.Name]; stays {
			delete(wanted, consumer.Name)
		} else if err := h.streams.DeleteConsumer(ctx, m.Name, consumer.Name); err != nil {
			return fmt.Errorf("remove a reader of %s: %w", m.Name, err)
		}
	}
	for _, feed := range wanted {
		if _, err := h.streams.CreateConsumer(ctx, m.Name, consumerConfig(feed)); err != nil {
			return fmt.Errorf("let %s read %s.%s: %w", feed.Reader, m.Name, feed.Topic, err)
		}
	}
	return nil
}

func streamConfig(m Member) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:       m.Name,
		Subjects:   []string{subjects.Out(m.Name, ">")},
		Storage:    jetstream.FileStorage,
		Discard:    jetstream.DiscardOld,
		MaxAge:     MaxAge,
		MaxBytes:   m.Bytes,
		Duplicates: DuplicateWindow,
	}
}

func consumerConfig(feed subjects.Feed) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable:       feed.Consumer(),
		FilterSubject: feed.Subject(),
		// This policy also makes the server refuse a rewind to any chosen message.
		DeliverPolicy:     jetstream.DeliverNewPolicy,
		AckPolicy:         jetstream.AckAllPolicy,
		AckWait:           ackWait,
		MaxAckPending:     subjects.Window,
		MaxWaiting:        maxPulls,
		MaxRequestExpires: subjects.PullPeriod,
	}
}

// Unread returns, for each agent, how many messages wait for it on the bus.
func (h *Hub) Unread(context.Context) (map[string]int, error) {
	streams, err := h.survey()
	if err != nil {
		return nil, err
	}
	unread := map[string]int{}
	for _, stream := range streams {
		for _, consumer := range stream.Consumer {
			unread[subjects.ReaderOf(consumer.Name)] += int(consumer.NumPending) + consumer.NumAckPending
		}
	}
	return unread, nil
}
