package agent

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/bus"
)

// memoryBus keeps messages until each reader has stored them. It drops no repeats,
// so that the readers must.
type memoryBus struct {
	mu       sync.Mutex
	subjects map[string][]bus.Envelope
	stored   map[string]int
	changed  signal
}

func newMemoryBus() *memoryBus {
	return &memoryBus{subjects: map[string][]bus.Envelope{}, stored: map[string]int{}}
}

func (b *memoryBus) put(subject string, envelope bus.Envelope) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subjects[subject] = append(b.subjects[subject], envelope)
	b.changed.raise()
}

func (b *memoryBus) on(subject string) []bus.Envelope {
	rest()
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.subjects[subject])
}

type busConn struct {
	*memoryBus
	agent string
}

func (c busConn) Close() error { return nil }

func (c busConn) Publish(_ context.Context, topic string, envelope bus.Envelope) error {
	c.put(c.agent+"."+topic, envelope)
	return nil
}

func (c busConn) Read(ctx context.Context, from, topic string, store func([]bus.Message) error) error {
	subject := from + "." + topic
	if topic == bus.Answers {
		subject += "." + c.agent
	}
	for {
		changed := c.changed.next()
		var batch []bus.Message
		c.mu.Lock()
		for _, envelope := range c.subjects[subject][c.stored[c.agent+" "+subject]:] {
			envelope.Senders, envelope.Receipts = slices.Clone(envelope.Senders), slices.Clone(envelope.Receipts)
			batch = append(batch, bus.Message{From: from, Topic: topic, Envelope: envelope})
		}
		c.mu.Unlock()
		if len(batch) > 0 {
			if err := store(batch); err != nil {
				return err
			}
			c.mu.Lock()
			c.stored[c.agent+" "+subject] += len(batch)
			c.mu.Unlock()
		}
		if err := await(ctx, changed, forever); err != nil {
			return err
		}
	}
}

// fakeService is what the fake adapters share: events after a cursor, and effects
// that can be scripted to fail.
type fakeService struct {
	repeatable bool

	mu      sync.Mutex
	events  []adapters.Event
	ended   bool
	faults  []fault
	effects []string
	keys    []string
	changed signal
}

// fault is one failed call, which may have taken effect all the same.
type fault struct {
	err   error
	acted bool
}

func (s *fakeService) Open(context.Context, adapters.Surface) error { return nil }

func (s *fakeService) raise(event adapters.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event.ID = strconv.Itoa(len(s.events))
	s.events = append(s.events, event)
	s.changed.raise()
}

func (s *fakeService) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.changed.raise()
}

func (s *fakeService) Next(ctx context.Context, cursor string) (adapters.Batch, error) {
	from, _ := strconv.Atoi(cursor)
	for {
		changed := s.changed.next()
		s.mu.Lock()
		events, ended := slices.Clone(s.events[from:]), s.ended
		s.mu.Unlock()
		if len(events) > 0 {
			return adapters.Batch{Events: events, Cursor: strconv.Itoa(from + len(events))}, nil
		}
		if ended {
			return adapters.Batch{}, io.EOF
		}
		if err := await(ctx, changed, forever); err != nil {
			return adapters.Batch{}, err
		}
	}
}

func (s *fakeService) fail(faults ...fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, faults...)
}

func (s *fakeService) nextFault() fault {
	if len(s.faults) == 0 {
		return fault{}
	}
	next := s.faults[0]
	s.faults = s.faults[1:]
	return next
}

func (s *fakeService) effect(key, text string, repeat bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.nextFault()
	known := s.repeatable && repeat && slices.Contains(s.keys, key)
	if (next.err == nil || next.acted) && !known {
		s.effects, s.keys = append(s.effects, text), append(s.keys, key)
	}
	return next.err
}

// done returns the effects so far.
func (s *fakeService) done() []string {
	rest()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.effects)
}

// fakeChat records each message as "room: text", and splits text at each "|".
type fakeChat struct{ fakeService }

func (c *fakeChat) say(user, text string) {
	c.raise(adapters.Event{Text: text, Sender: user, Room: user, Conversation: user, Direct: true})
}

func (c *fakeChat) sayInRoom(user, text string) {
	c.raise(adapters.Event{Text: text, Sender: user, Room: "room", Conversation: "room"})
}

func (c *fakeChat) Describe() adapters.Description {
	return adapters.Description{Events: true, Chat: &adapters.Chat{Service: "chat", Rooms: []string{"home"}, Repeatable: c.repeatable}}
}

func (c *fakeChat) Perform(context.Context, adapters.Call) (adapters.Result, error) {
	panic("a chat has no operations")
}

func (c *fakeChat) Split(text string) []string { return strings.Split(text, "|") }

func (c *fakeChat) Reply(_ context.Context, reply adapters.Reply) error {
	return c.effect(reply.Key, reply.Room+": "+reply.Text, reply.Repeat)
}

func (c *fakeChat) Working(context.Context, adapters.Event) {}

// fakeAPI has a read, `find`, and a change, `post`.
type fakeAPI struct{ fakeService }

func (a *fakeAPI) Describe() adapters.Description {
	text := []adapters.Param{{Name: "text", Type: adapters.Text}}
	return adapters.Description{Events: true, Operations: []adapters.Operation{
		{Name: "find", Params: text},
		{Name: "post", Params: text, Changes: true, Repeatable: a.repeatable},
		{Name: "dump", Params: []adapters.Param{{Name: "size", Type: adapters.Integer}}},
	}}
}

func (a *fakeAPI) Perform(_ context.Context, call adapters.Call) (adapters.Result, error) {
	switch text := call.Args["text"]; {
	case text == "panic":
		panic("a bug in the adapter")
	case call.Operation == "dump":
		size, err := strconv.Atoi(call.Args["size"])
		return adapters.Result{Text: strings.Repeat("x", size)}, err
	case call.Operation == "post":
		return adapters.Result{Text: "posted", Receipt: "item 1"}, a.effect(call.Key, text, call.Repeat)
	default:
		a.mu.Lock()
		defer a.mu.Unlock()
		return adapters.Result{Text: "found " + text}, a.nextFault().err
	}
}
