package adapters

import (
	"errors"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/pinned"
)

// Outcome is what an error says about the effect that was attempted.
type Outcome string

// The outcomes of a failed attempt.
const (
	Rejected Outcome = "rejected"  // nothing happened, and trying again will not help
	TryAgain Outcome = "try_again" // nothing happened; the runtime tries again
	Unknown  Outcome = "unknown"   // it may have happened
)

// Error is an error with its outcome.
type Error struct {
	Outcome Outcome
	After   time.Duration // for TryAgain: the least delay
	Err     error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Reject marks err as final. The model is shown its text.
func Reject(err error) error { return &Error{Outcome: Rejected, Err: err} }

// Retry marks err as one after which the attempt can safely be made again.
func Retry(err error, after time.Duration) error {
	return &Error{Outcome: TryAgain, After: after, Err: err}
}

// OutcomeOf returns the outcome of err, and the least delay before another attempt.
// An [Error] states it, a [pinned.Error] implies it, and any other is [Unknown].
func OutcomeOf(err error) (Outcome, time.Duration) {
	if stated, ok := errors.AsType[*Error](err); ok {
		return stated.Outcome, stated.After
	}
	failed, ok := errors.AsType[*pinned.Error](err)
	if !ok {
		return Unknown, 0
	}
	switch failed.Fault {
	case pinned.Refused:
		return Rejected, 0
	case pinned.Unreachable, pinned.BadTLS:
		return TryAgain, 0
	case pinned.BadStatus:
		return outcomeOfStatus(failed.Status), failed.RetryAfter
	default:
		return Unknown, 0
	}
}

func outcomeOfStatus(status int) Outcome {
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status == http.StatusServiceUnavailable:
		return TryAgain
	case status >= http.StatusInternalServerError, status == http.StatusSeeOther, status == http.StatusFound:
		// A gateway may fail, and a form may redirect, after the change was made.
		return Unknown
	default:
		return Rejected
	}
}
