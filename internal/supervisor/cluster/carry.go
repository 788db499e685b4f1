package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bulkhead/bulkhead/bus"
)

const (
	firstRetry, lastRetry = 50 * time.Millisecond, 5 * time.Second
	// stalledAfter is how long a message is refused before that is reported.
	stalledAfter = 5 * time.Second
	pullPeriod   = 20 * time.Second
)

// send moves a lane's messages from this host's bus to the cluster, until ctx ends.
func (c *Courier) send(ctx context.Context, streams jetstream.JetStream, local *bus.Conn, l lane) error {
	err := local.Read(ctx, l.From, l.Topic, func(messages []bus.Message) error {
		for _, message := range messages {
			if message.Err != nil {
				c.drop(l.from, message.Err)
			} else if err := c.sendOne(ctx, streams, l, message.Envelope); err != nil {
				return err
			}
		}
		return nil
	})
	return fmt.Errorf("%w: %w", Local, err)
}

// sendOne returns once the cluster has stored e, or ctx has ended.
func (c *Courier) sendOne(ctx context.Context, streams jetstream.JetStream, l lane, e bus.Envelope) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return err
	}
	// The subject is part of the id, so that one agent cannot use up another's.
	id := jetstream.WithMsgID(l.subject() + "/" + e.ID)
	for began, delay := time.Now(), firstRetry; ; delay = min(2*delay, lastRetry) {
		brief, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := streams.Publish(brief, l.subject(), data.Bytes(), id)
		cancel()
		if err == nil || time.Since(began) > stalledAfter && ctx.Err() == nil {
			c.stall(l, err)
		}
		if err == nil || !pause(ctx, delay) {
			return err
		}
	}
}

// receive moves what one host has sent from the cluster to this host's bus, until
// that fails. The host is known by the stream, never by what a message says.
func (c *Courier) receive(ctx context.Context, host string, consumer jetstream.Consumer, locals map[string]*bus.Conn) error {
	lanes := map[string]lane{}
	for _, l := range c.layout.in {
		if l.from == host {
			lanes[l.subject()] = l
		}
	}
	messages, err := consumer.Messages(jetstream.PullExpiry(pullPeriod), jetstream.PullHeartbeat(pingPeriod))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("read from %s: %w", host, err)
		}
		var e bus.Envelope
		if l, listed := lanes[message.Subject()]; !listed {
			c.drop(host, errors.New("no agent here reads its subject"))
		} else if json.Unmarshal(message.Data(), &e) != nil || e.Version == 0 {
			c.drop(host, bus.ErrInvalid)
		} else if err := locals[l.From].Publish(ctx, l.topic(), e); errors.Is(err, bus.ErrInvalid) {
			c.drop(host, err)
		} else if err != nil {
			return fmt.Errorf("%w: %w", Local, err)
		}
		if err := message.Ack(); err != nil {
			return err
		}
	}
}
