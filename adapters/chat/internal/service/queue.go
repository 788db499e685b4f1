package service

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
)

// maxQueued is how many messages may wait before the one who adds them waits too.
const maxQueued = 256

// Queue holds, until they are acknowledged, the messages of a service that keeps no
// history. It gives them ids that no other run repeats.
type Queue struct {
	run   string
	room  chan struct{} // holds one token for each waiting message
	added chan struct{}

	mu      sync.Mutex
	waiting []Message
	taken   int // how many were acknowledged
}

type queueState struct {
	Run   string `json:"run"`
	Taken int    `json:"taken"`
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{run: rand.Text(), room: make(chan struct{}, maxQueued), added: make(chan struct{}, 1)}
}

// Add appends a message, unless ctx ends while the queue is full.
func (q *Queue) Add(ctx context.Context, message Message) {
	select {
	case q.room <- struct{}{}:
	case <-ctx.Done():
		return
	}
	q.mu.Lock()
	message.ID = q.run + "-" + strconv.Itoa(q.taken+len(q.waiting))
	q.waiting = append(q.waiting, message)
	q.mu.Unlock()
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// Fetch waits for the messages after a position. Once feed has ended and none is
// left, it returns the cause of that end.
func (q *Queue) Fetch(ctx, feed context.Context, from Position) (Page, error) {
	state, err := StateOf[queueState](from)
	if err != nil {
		return Page{}, err
	}
	for {
		ended := context.Cause(feed) // read first, so that a last message is not missed
		if messages, taken := q.after(state); len(messages) > 0 {
			return Page{Messages: messages}.At(queueState{Run: q.run, Taken: taken})
		}
		if ended != nil {
			return Page{}, ended
		}
		select {
		case <-q.added:
		case <-feed.Done():
		case <-ctx.Done():
			return Page{}, ctx.Err()
		}
	}
}

func (q *Queue) after(state queueState) (messages []Message, taken int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for state.Run == q.run && q.taken < state.Taken && len(q.waiting) > 0 {
		q.waiting = slices.Delete(q.waiting, 0, 1)
		q.taken++
		<-q.room
	}
	return slices.Clone(q.waiting), q.taken + len(q.waiting)
}
