package pinned

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"
)

// maxRetryAfter keeps one odd response from silencing an agent for good.
const maxRetryAfter = 24 * time.Hour

// Response is a whole, decompressed response, with the secret masked.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// exchange sends a request once, on one connection.
func (e *Endpoint) exchange(line *line, request *http.Request) (*Response, *Error) {
	ctx := request.Context()
	var begun atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { begun.Store(true) }}
	incoming, err := line.conn.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		// Only once a connection is dead is it certain that nothing more will be written.
		if line.conn.Err() != nil && !begun.Load() {
			return nil, e.fail(Unreachable, cmp.Or(ctx.Err(), err))
		}
		return nil, e.fail(Lost, cmp.Or(ctx.Err(), err))
	}
	defer incoming.Body.Close()

	status, header := incoming.StatusCode, e.maskHeader(incoming.Header)
	if status < http.StatusOK {
		// After a 101 the body is the bare connection, on which no time limit holds.
		return nil, &Error{Fault: Lost, Err: fmt.Errorf("the server switched protocols (status %d)", status)}
	}
	body, failed := e.readBody(incoming.Body, request)
	if status >= http.StatusMultipleChoices && status != http.StatusNotModified {
		return nil, &Error{Fault: BadStatus, Status: status, RetryAfter: retryAfter(incoming.Header), Header: header, Body: body}
	}
	if failed != nil {
		return nil, failed
	}
	return &Response{Status: status, Header: header, Body: body}, nil
}

// readBody returns all of a body or none of it, since a cut could split the secret
// and hide it from the mask.
func (e *Endpoint) readBody(r io.Reader, request *http.Request) ([]byte, *Error) {
	body, err := io.ReadAll(io.LimitReader(r, e.maxResponse+1))
	switch {
	case int64(len(body)) > e.maxResponse:
		return nil, &Error{Fault: TooLarge, Err: fmt.Errorf("the response passes the limit of %d bytes", e.maxResponse)}
	case err != nil:
		return nil, e.fail(Lost, cmp.Or(request.Context().Err(), err))
	case e.HasSecret():
		return []byte(Mask(string(body), e.secret)), nil
	default:
		return body, nil
	}
}

func (e *Endpoint) maskHeader(header http.Header) http.Header {
	if !e.HasSecret() {
		return header
	}
	header = header.Clone()
	for _, values := range header {
		for i, value := range values {
			values[i] = Mask(value, e.secret)
		}
	}
	return header
}

// retryAfter reads a delay in seconds, or a date. A date is measured from the
// server's own clock where the response gives it.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}
