package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

// One pull brings at most this much, which bounds a reader's memory.
const (
	pullMessages = 16 * subjects.Window
	pullBytes    = 2 * subjects.MaxPayload
)

// Message is an envelope and where it came from.
type Message struct {
	From, Topic string
	Envelope    Envelope
	// Err says that the message was malformed, and holds none of its text. The
	// Envelope is then zero.
	Err error
}

// Read passes what the agent named from publishes on topic to store, in order and
// in batches. The topic [Answers] means the answers for this agent. A batch is
// acknowledged once store returns nil; store may block for as long as it likes.
//
// Read carries on across reconnections. It returns when ctx ends, store fails or
// the server refuses, and the next Read, in this process or another, starts at the
// first message that was not acknowledged. Run one Read at a time for each topic.
func (c *Conn) Read(ctx context.Context, from, topic string, store func([]Message) error) error {
	feed := subjects.Feed{Reader: c.agent, From: from, Topic: topic}
	if !feed.Valid() {
		return fmt.Errorf("read: %w", errName)
	}
	for {
		r := reading{conn: c, feed: feed, store: store, link: c.currentLink()}
		err := r.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !errors.Is(err, errInterrupted) {
			return fmt.Errorf("read %s.%s: %w", from, topic, err)
		}
	}
}

// reading is an unbroken run of deliveries.
type reading struct {
	conn      *Conn
	feed      subjects.Feed
	store     func([]Message) error
	link      context.Context
	delivered uint64 // the server counts deliveries from 1 after a rewind
}

func (r *reading) run(ctx context.Context) error {
	err := r.conn.request(ctx, r.link, &nats.Msg{Subject: r.feed.Rewind()})
	for err == nil {
		err = r.pull(ctx)
	}
	return err
}

// pull makes one long request and stores what it brings. Each has its own inbox,
// because dropping the inbox is what frees the server's route for the replies.
func (r *reading) pull(ctx context.Context) error {
	arrivals := make(chan *nats.Msg, subjects.Window+1)
	inbox, err := r.conn.nats.ChanSubscribe(nats.NewInbox(), arrivals)
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }() // fails only when the connection is closed
	ask := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, pullMessages, pullBytes, subjects.PullPeriod)
	if err := r.conn.nats.PublishRequest(r.feed.Next(), inbox.Subject, ask); err != nil {
		return err
	}
	overdue := time.NewTimer(subjects.PullPeriod + requestTimeout)
	defer overdue.Stop()
	for left := pullMessages; left > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.link.Done():
			return errInterrupted
		case <-overdue.C:
			return errInterrupted
		case first := <-arrivals:
			batch, end := gather(first, arrivals)
			if err := r.deliver(ctx, batch); err != nil {
				return err
			}
			if end != nil {
				return ending(end)
			}
			left -= len(batch)
		}
	}
	return nil
}

// gather returns the messages that have arrived, and the status that ended the pull, if any.
func gather(next *nats.Msg, arrivals <-chan *nats.Msg) (batch []*nats.Msg, end *nats.Msg) {
	// A publisher can forge a status header, but not the absence of an ack subject.
	for next.Reply != "" {
		batch = append(batch, next)
		select {
		case next = <-arrivals:
		default:
			return batch, nil
		}
	}
	return batch, next
}

// ending returns nil for a pull that merely ran out of time or bytes.
func ending(status *nats.Msg) error {
	code, why := status.Header.Get("Status"), status.Header.Get("Description")
	switch {
	case code == "408", why == "Message Size Exceeds MaxBytes", why == "Batch Completed":
		return nil
	case code == "503", why == "Consumer Deleted":
		return errNotAllowed
	case why == "Leadership Change":
		return errInterrupted
	}
	return fmt.Errorf("the server refused: %s %s", code, why)
}

func (r *reading) deliver(ctx context.Context, batch []*nats.Msg) error {
	if len(batch) == 0 {
		return nil
	}
	messages := make([]Message, len(batch))
	for i, raw := range batch {
		meta, err := raw.Metadata()
		if err != nil {
			return err
		}
		if r.delivered++; meta.Sequence.Consumer != r.delivered {
			return errInterrupted
		}
		messages[i] = Message{From: r.feed.From, Topic: r.feed.Topic}
		messages[i].Envelope, messages[i].Err = decode(raw.Data)
	}
	if err := r.store(messages); err != nil {
		return err
	}
	// Acknowledging the last acknowledges all before it.
	return r.conn.request(ctx, r.link, &nats.Msg{Subject: batch[len(batch)-1].Reply})
}
