package pinned

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const secretSlot = "{secret}"

// Auth says where in a request the secret goes. With the zero value, or on an
// endpoint that has no secret, it goes nowhere.
type Auth struct {
	apply func(r *Request, secret string)
}

// HeaderAuth sends the secret in a header, written like
// "Authorization: Bearer {secret}".
func HeaderAuth(template string) (Auth, error) {
	name, value, _ := strings.Cut(template, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if strings.Count(value, secretSlot) != 1 || checkHeader(http.Header{name: {value}}) != nil {
		return Auth{}, errors.New(`write the header on one line with one {secret}, like "Authorization: Bearer {secret}"`)
	}
	return Auth{func(r *Request, secret string) {
		r.Header.Set(name, strings.Replace(value, secretSlot, secret, 1))
	}}, nil
}

// QueryAuth sends the secret as the query parameter name, in place of any other
// value for it.
func QueryAuth(name string) Auth {
	return Auth{func(r *Request, secret string) { r.Query.Set(name, secret) }}
}

// BasicAuth sends the secret as user's password.
func BasicAuth(user string) Auth {
	return Auth{func(r *Request, secret string) {
		r.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+secret)))
	}}
}

// PathAuth puts template, such as "/bot{secret}", between the pin's path and the
// request's.
func PathAuth(template string) Auth {
	return Auth{func(r *Request, secret string) {
		r.Path = strings.Replace(template, secretSlot, url.PathEscape(secret), 1) + r.Path
	}}
}
