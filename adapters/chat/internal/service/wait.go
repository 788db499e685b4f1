package service

import (
	"context"
	"sync/atomic"
	"time"
)

// Sleep waits for d, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// typingDelay spares the service a call when the reply comes at once.
const typingDelay = 300 * time.Millisecond

// KeepTyping calls show at intervals until ctx ends or it fails, and reports whether
// it was called at all.
func KeepTyping(ctx context.Context, every time.Duration, show func() error) bool {
	if Sleep(ctx, typingDelay) != nil {
		return false
	}
	for show() == nil {
		if Sleep(ctx, every) != nil {
			break
		}
	}
	return true
}

// Memo keeps the first value that was fetched without error.
type Memo[T any] struct{ value atomic.Pointer[T] }

// Get returns the value, which it fetches if there is none yet. Callers do not wait for
// each other, so each can be cancelled on its own.
func (m *Memo[T]) Get(fetch func(into *T) error) (T, error) {
	if known := m.value.Load(); known != nil {
		return *known, nil
	}
	var value T
	err := fetch(&value)
	if err == nil {
		m.value.Store(&value)
	}
	return value, err
}
