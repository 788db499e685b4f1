package pinned

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxURL    = 16 << 10
	maxHeader = 64 << 10 // all of them together, in a request or a response
)

var (
	readMethods   = []string{http.MethodGet, http.MethodHead, http.MethodOptions}
	changeMethods = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	// ownHeaders decide where a request goes, where it ends and how a response is
	// decompressed, so a caller may not set them.
	ownHeaders = []string{"Host", "Connection", "Upgrade", "Transfer-Encoding", "Content-Length", "Accept-Encoding"}
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

// Request is an HTTP request. It has no field for a scheme, host or port.
type Request struct {
	Method string // GET if empty
	// Path is escaped, and is appended to the pin's path. It is empty or starts with a
	// slash, and has no . or .. segment in any encoding.
	Path    string
	Query   url.Values
	Header  http.Header
	Body    []byte
	Auth    Auth
	Timeout time.Duration // in place of the endpoint's, as for a long poll
}

// Do makes a request and reads the whole response. Any status but 2xx and 304 is an
// error, and every error is an [*Error]. A request that may change something is
// sent at most once.
func (e *Endpoint) Do(ctx context.Context, request Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Timeout, e.timeout))
	defer cancel()
	request.Method = cmp.Or(request.Method, http.MethodGet)
	if err := e.check(request); err != nil {
		return nil, e.fail(Refused, err)
	}
	changes := !slices.Contains(readMethods, request.Method)
	maxIdle := maxIdleForRead
	if changes {
		maxIdle = maxIdleForChange
	}
	for {
		outgoing, err := e.build(ctx, request)
		if err != nil {
			return nil, e.fail(Refused, err)
		}
		line, reused, err := e.pool.take(ctx, maxIdle)
		if failed, ok := errors.AsType[*Error](err); ok {
			return nil, failed
		} else if err != nil {
			return nil, e.fail(Unreachable, err)
		}
		response, failed := e.exchange(line, outgoing)
		e.pool.give(line, failed == nil || failed.Fault == BadStatus)
		if failed == nil {
			return response, nil
		}
		// The server may have closed a kept connection just as it was used again.
		harmless := failed.Fault == Unreachable || failed.Fault == Lost && !changes
		if !reused || !harmless || ctx.Err() != nil {
			return nil, failed
		}
		maxIdle = 0
	}
}

func (e *Endpoint) check(request Request) error {
	switch {
	case e.pin.protocol != web:
		return errors.New("the pin is not an http or https URL")
	case !slices.Contains(readMethods, request.Method) && !slices.Contains(changeMethods, request.Method):
		return errors.New("the method must be GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE")
	case int64(len(request.Body)) > e.maxRequest:
		return fmt.Errorf("the request has %d bytes, and the limit is %d", len(request.Body), e.maxRequest)
	}
	if err := checkPath(request.Path); err != nil {
		return err
	}
	return checkHeader(request.Header)
}

func checkHeader(header http.Header) error {
	size := 0
	for name, values := range header {
		if !headerName.MatchString(name) {
			return errors.New("a header's name is empty or has a character that HTTP does not allow")
		}
		if slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			return fmt.Errorf("the %s header cannot be set", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
				return fmt.Errorf("the %s header has a line break or control character", name)
			}
			size += len(name) + len(value)
		}
	}
	if size > maxHeader {
		return fmt.Errorf("the headers pass the limit of %d bytes", maxHeader)
	}
	return nil
}

// build adds the secret to a copy of request, so the caller's maps never hold it.
func (e *Endpoint) build(ctx context.Context, request Request) (*http.Request, error) {
	header, query := http.Header{"User-Agent": {"Bulkhead"}}, url.Values{}
	for name, values := range request.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	maps.Copy(query, request.Query)
	request.Header, request.Query = header, query
	if request.Auth.apply != nil && e.HasSecret() {
		request.Auth.apply(&request, e.secret.reveal())
	}
	target, err := e.pin.below(request.Path)
	if err != nil {
		return nil, err
	}
	target.RawQuery = query.Encode()
	if len(target.RequestURI()) > maxURL {
		return nil, fmt.Errorf("the path and query pass the limit of %d bytes", maxURL)
	}
	outgoing, err := http.NewRequestWithContext(ctx, request.Method, "", bytes.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	outgoing.URL, outgoing.Header = target, header
	return outgoing, nil
}
