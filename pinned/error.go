package pinned

import (
	"fmt"
	"net/http"
	"time"
)

// Fault says how a request to an endpoint failed.
type Fault string

// The ways in which a request fails.
const (
	Refused     Fault = "refused"     // it broke the pin or a size limit, and was not sent
	Unreachable Fault = "unreachable" // no connection; nothing was sent
	BadTLS      Fault = "tls"         // the server's certificate was not accepted; nothing was sent
	Lost        Fault = "lost"        // it may have been sent, and no whole response came in time
	TooLarge    Fault = "too_large"   // the response passed the size limit
	BadStatus   Fault = "status"      // the response's status is a redirect or an error
)

// Error is a failed request. It never holds the secret or the URL.
type Error struct {
	Fault      Fault
	Status     int           // for BadStatus
	RetryAfter time.Duration // the delay that the server asked for, if any
	Header     http.Header   // for BadStatus
	Body       []byte        // for BadStatus: the response, which is outside text
	Err        error         // the underlying cause, if any
}

func (e *Error) Error() string {
	switch {
	case e.Fault == BadStatus && e.Err == nil:
		return fmt.Sprintf("status %d", e.Status)
	case e.Fault == BadStatus:
		return fmt.Sprintf("status %d: %v", e.Status, e.Err)
	case e.Err == nil:
		return string(e.Fault)
	default:
		return fmt.Sprintf("%s: %v", e.Fault, e.Err)
	}
}

func (e *Error) Unwrap() error { return e.Err }
