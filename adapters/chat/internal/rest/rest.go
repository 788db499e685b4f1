// Package rest makes JSON calls to a pinned chat service.
//
// Every request goes through [pinned.Endpoint], so the secret never passes through
// here. A failed call still wraps its [pinned.Error].
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

// maxDelay bounds a delay that a refusal asks for, as Retry-After is bounded.
const maxDelay = 24 * time.Hour

// Client calls one service.
type Client struct {
	Endpoint *pinned.Endpoint
	Auth     pinned.Auth
	Base     string      // goes before every path
	Header   http.Header // goes with every request
	// Explain reads the service's reason, and any delay that it asks for, from a refusal.
	Explain func(refusal *pinned.Error) (reason string, delay time.Duration)

	skew atomic.Int64 // how far the server's clock is ahead, in nanoseconds
}

// Call is one request.
type Call struct {
	Method  string // GET if empty
	Path    string
	Query   url.Values
	Header  http.Header
	Body    any // sent as JSON unless nil
	Timeout time.Duration
}

// Authorization puts the secret in the Authorization header, after a scheme such as "Bearer".
func Authorization(scheme string) pinned.Auth {
	auth, err := pinned.HeaderAuth("Authorization: " + scheme + " {secret}")
	if err != nil {
		panic(err) // every caller passes a constant
	}
	return auth
}

// Base returns what is still missing of root, such as /api/v10, after the pin's own path.
func Base(pin, root string) string {
	pin = strings.TrimSuffix(pin, "/")
	for end := len(root); end > 0; end = strings.LastIndex(root[:end], "/") {
		if strings.HasSuffix(pin, root[:end]) {
			return root[end:]
		}
	}
	return root
}

// Do makes a call and decodes the response into result, unless that is nil.
func (c *Client) Do(ctx context.Context, call Call, result any) error {
	request := pinned.Request{
		Method: call.Method, Path: c.Base + call.Path, Query: call.Query,
		Header: http.Header{}, Auth: c.Auth, Timeout: call.Timeout,
	}
	maps.Copy(request.Header, c.Header)
	maps.Copy(request.Header, call.Header)
	if call.Body != nil {
		var err error
		if request.Body, err = json.Marshal(call.Body); err != nil {
			return adapters.Reject(err)
		}
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	response, err := c.Endpoint.Do(ctx, request)
	if err != nil {
		return c.explain(err)
	}
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew.Store(int64(time.Until(now)))
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(response.Body, result); err != nil {
		return fmt.Errorf("the response is not this service's; check `pin` and `service`: %w", err)
	}
	return nil
}

// DoDeduplicated makes a call that the service performs only once within a short
// window. If the response is lost, it asks once more while that window is open.
func (c *Client) DoDeduplicated(ctx context.Context, call Call) error {
	err := c.Do(ctx, call, nil)
	if outcome, _ := adapters.OutcomeOf(err); err == nil || outcome != adapters.Unknown {
		return err
	}
	if c.Do(ctx, call, nil) == nil {
		return nil
	}
	return err // the first attempt may still have taken effect
}

func (c *Client) explain(err error) error {
	failed, ok := errors.AsType[*pinned.Error](err)
	if !ok || failed.Fault != pinned.BadStatus {
		return err
	}
	reason, delay := c.Explain(failed)
	failed.RetryAfter = max(failed.RetryAfter, min(delay, maxDelay))
	if reason != "" {
		err = fmt.Errorf("%w: %.200q", err, reason)
	}
	if failed.Status == http.StatusUnauthorized {
		err = fmt.Errorf("%w; check the token that `secret` names", err)
	}
	return err
}

// Body decodes the body of a refusal. It is the zero T if that is not JSON, as when a
// proxy has answered.
func Body[T any](refusal *pinned.Error) T {
	var body T
	_ = json.Unmarshal(refusal.Body, &body)
	return body
}

// ServerTime converts a local time to the server's clock, as of the last response. It
// errs early, by up to a second.
func (c *Client) ServerTime(local time.Time) time.Time {
	return local.Add(time.Duration(c.skew.Load()))
}

// TooLarge reports whether a call failed because its response passed the size limit.
func TooLarge(err error) bool {
	failed, ok := errors.AsType[*pinned.Error](err)
	return ok && failed.Fault == pinned.TooLarge
}

// Status returns the HTTP status with which a call was refused, or zero.
func Status(err error) int {
	if failed, ok := errors.AsType[*pinned.Error](err); ok {
		return failed.Status
	}
	return 0
}
