package pinned

import (
	"context"
	"crypto/x509"
	"errors"
	"sync"
)

// authorities are whom an endpoint trusts. They are parsed at their first use.
type authorities struct {
	pem   []byte
	fetch func(context.Context) ([]byte, error)

	mu     sync.Mutex
	parsed *x509.CertPool
}

// get's error is an *Error. After one, the next call tries again.
func (a *authorities) get(ctx context.Context) (_ *x509.CertPool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.parsed != nil {
		return a.parsed, nil
	}
	pem := a.pem
	if a.fetch != nil {
		if pem, err = a.fetch(ctx); err != nil {
			return nil, &Error{Fault: Unreachable, Err: err}
		}
	}
	if a.parsed, err = parseRoots(pem); err != nil {
		return nil, &Error{Fault: BadTLS, Err: err}
	}
	return a.parsed, nil
}

func parseRoots(pem []byte) (*x509.CertPool, error) {
	if len(pem) == 0 {
		return x509.SystemCertPool()
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New("the certificate authority's file holds no PEM certificate")
	}
	return roots, nil
}
