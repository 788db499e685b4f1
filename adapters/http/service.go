package http

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/pinned"
)

// maxMessage is the most bytes of a service's error message that are passed on.
const maxMessage = 500

// service is what all requests to the pin share.
type service struct {
	pin      *url.URL
	auth     pinned.Auth
	authKey  string // the query key that carries the secret, if one does
	header   http.Header
	pace     *rate.Limiter
	endpoint *pinned.Endpoint
}

// do sends a request. Its error says what to check, and quotes no response.
func (s *service) do(ctx context.Context, request pinned.Request) (*pinned.Response, error) {
	if err := s.pace.Wait(ctx); err != nil {
		return nil, adapters.Retry(err, 0)
	}
	header := s.header.Clone()
	maps.Copy(header, request.Header)
	request.Header, request.Auth = header, s.auth
	response, err := s.endpoint.Do(ctx, request)
	if err != nil {
		return nil, explain(request.Method, err)
	}
	return response, nil
}

// path returns the whole escaped path of a request.
func (s *service) path(below string) string {
	if below == "" {
		return s.pin.EscapedPath()
	}
	return strings.TrimSuffix(s.pin.EscapedPath(), "/") + below
}

// address returns the URL of a request, without its query.
func (s *service) address(below string) string {
	return s.pin.Scheme + "://" + s.pin.Host + s.path(below)
}

// explain adds the remedy to a failure, and settles the outcome of a failed GET,
// which has no effect to be unsure of.
func explain(method string, err error) error {
	failed, ok := errors.AsType[*pinned.Error](err)
	if !ok {
		return err
	}
	if remedy := remedyFor(failed.Status); remedy != "" {
		err = fmt.Errorf("%w (%s)", err, remedy)
	}
	switch outcome, after := adapters.OutcomeOf(err); {
	case method != http.MethodGet || outcome != adapters.Unknown:
		return err
	case failed.Fault == pinned.TooLarge:
		return adapters.Reject(fmt.Errorf("%w (ask the service for fewer items)", err))
	case isRedirect(failed.Status):
		return adapters.Reject(err)
	default:
		return adapters.Retry(err, after)
	}
}

func isRedirect(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

func remedyFor(status int) string {
	switch {
	case isRedirect(status):
		return "redirects are never followed: pin the address that it leads to"
	case status == http.StatusUnauthorized:
		return "not authorised: check the agent's secret and auth"
	case status == http.StatusForbidden:
		return "forbidden: check what the agent's secret may do"
	case status == http.StatusNotFound:
		return "not found: there is no such item, or the pin or call is wrong"
	default:
		return ""
	}
}

// withMessage adds what the service said about a failure, which is outside text.
func withMessage(err error) error {
	failed, ok := errors.AsType[*pinned.Error](err)
	if !ok {
		return err
	}
	doc, unreadable := view{}.read(&pinned.Response{Header: failed.Header, Body: failed.Body}, "")
	if unreadable == nil && len(doc.items) > 0 {
		message := strings.Join(strings.Fields(doc.text(defaultLimit)), " ")
		return fmt.Errorf("%w; the service said: %s", err, shorten(message, maxMessage))
	}
	return err
}
