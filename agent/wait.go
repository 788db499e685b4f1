package agent

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// forever is a delay that never passes.
const forever = time.Duration(1<<63 - 1)

// sleep waits for the delay. It fails if ctx ends first.
func sleep(ctx context.Context, delay time.Duration) error { return await(ctx, nil, delay) }

// await waits for the channel or the delay. It fails if ctx ends first.
func await(ctx context.Context, wake <-chan struct{}, delay time.Duration) error {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// delays returns growing, jittered delays.
func delays(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.2}
}

// signal wakes all who wait for it. Take next before looking at the condition.
type signal struct {
	mu   sync.Mutex
	wake chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}

// waiters is a signal for each key that somebody is waiting on.
type waiters struct {
	mu      sync.Mutex
	signals map[string]*signal
}

func (w *waiters) join(key string) (wake *signal, leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.signals == nil {
		w.signals = map[string]*signal{}
	}
	w.signals[key] = &signal{}
	return w.signals[key], func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.signals, key)
	}
}

func (w *waiters) raise(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wake := w.signals[key]; wake != nil {
		wake.raise()
	}
}

// locks is a mutex for each key.
type locks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// lock returns a function that unlocks, however often it is called.
func (l *locks) lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		unlock, released := l.try(key)
		if unlock != nil {
			return unlock, nil
		}
		if err := await(ctx, released, forever); err != nil {
			return nil, err
		}
	}
}

// try is lock without the wait. If the key is taken, unlock is nil, and released is
// closed once the key is free.
func (l *locks) try(key string) (unlock func(), released <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, taken := l.held[key]; taken {
		return nil, released
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.held[key])
		delete(l.held, key)
	}), nil
}
