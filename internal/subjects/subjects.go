// Package subjects spells the NATS subjects, streams and consumers of the bus, so
// that the client and the server's configuration cannot disagree.
package subjects

import (
	"strings"
	"time"
)

// The limits that the client and the server share.
const (
	// MaxName is the most bytes in the name of an agent or a topic.
	MaxName = 64
	// MaxPayload holds the largest valid envelope with every character escaped.
	MaxPayload = 2 << 20
	// Window is the most messages that a reader holds without acknowledging them.
	Window = 256
	// PullPeriod is the life of one request for messages. The server keeps a route for
	// each request that long, even one that it refused, so a longer one would let a
	// flood of them take more memory.
	PullPeriod = time.Minute
)

// Answers is the topic that has one subject for each asker.
const Answers = "answers"

// ValidName reports whether name can be one token of a subject.
func ValidName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= MaxName && strings.Trim(name, allowed) == ""
}

// Out is the subject on which agent publishes topic.
func Out(agent, topic string) string { return "out." + agent + "." + topic }

// Feed is one topic of one agent, as one reader reads it. Its stream is named From.
type Feed struct{ Reader, From, Topic string }

// Valid reports whether all three names are valid.
func (f Feed) Valid() bool { return ValidName(f.Reader) && ValidName(f.From) && ValidName(f.Topic) }

// Subject is the one subject that the feed carries.
func (f Feed) Subject() string {
	if f.Topic == Answers {
		return Out(f.From, Answers+"."+f.Reader)
	}
	return Out(f.From, f.Topic)
}

// Consumer names the feed's durable consumer. No name holds the separator.
func (f Feed) Consumer() string { return f.Reader + "=" + f.Topic }

// Path is the stream and the consumer, as JetStream's subjects name them.
func (f Feed) Path() string { return f.From + "." + f.Consumer() }

// Next is where the reader asks for messages. It is not under $JS.API, where the
// server itself would answer that the reader's account has no JetStream.
func (f Feed) Next() string { return "bus.next." + f.Path() }

// Rewind is where the reader goes back to the first message it has not acknowledged.
func (f Feed) Rewind() string { return "bus.rewind." + f.Path() }

// Acks matches the subjects on which the reader acknowledges.
func (f Feed) Acks() string { return "$JS.ACK." + f.Path() + ".*.*.*.*.*" }

// ReaderOf returns the agent to which a consumer belongs.
func ReaderOf(consumer string) string {
	reader, _, _ := strings.Cut(consumer, "=")
	return reader
}
