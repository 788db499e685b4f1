package pinned

import (
	"cmp"
	"encoding/hex"
	"errors"
	"net"
	"net/url"
	"strings"
	"unicode"
)

// maxDecodings is how many layers of percent-encoding a path may have. Proxies and
// frameworks each take one off, so every layer must be harmless.
const maxDecodings = 4

var errLeavesPin = errors.New("the path has a . or .. segment, which could leave the pin")

// checkPath refuses an escaped path that a server could resolve to somewhere
// outside the path that it is appended to.
func checkPath(path string) error {
	switch {
	case path != "" && !strings.HasPrefix(path, "/"), strings.HasPrefix(path, "//"):
		return errors.New("the path must start with one /")
	case strings.ContainsAny(path, `?#\`), strings.ContainsFunc(path, unicode.IsControl):
		return errors.New(`the path has an unescaped ?, #, \ or control character`)
	}
	for range maxDecodings + 1 {
		if strings.ContainsRune(path, 0) {
			return errors.New("the path has a NUL")
		}
		for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(`/\?#`, r) }) {
			// Some servers drop a segment's ;parameters or its spaces before resolving it.
			name, _, _ := strings.Cut(segment, ";")
			if name = strings.TrimSpace(name); name == "." || name == ".." {
				return errLeavesPin
			}
		}
		decoded := decodeLeniently(path)
		if decoded == path {
			return nil
		}
		path = decoded
	}
	return errors.New("the path is percent-encoded too many times over")
}

// decodeLeniently decodes the valid escapes in s and keeps the others, as many
// servers do and [url.PathUnescape] does not.
func decodeLeniently(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if decoded, err := hex.DecodeString(s[i+1 : i+3]); err == nil {
				out = append(out, decoded...)
				i += 2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

// below returns the URL of an escaped path under the pin's own.
func (p pin) below(path string) (*url.URL, error) {
	u := *p.url
	if path == "" {
		return &u, nil
	}
	if err := checkPath(path); err != nil {
		return nil, err
	}
	// net/url escapes a path afresh if any character in it needs that, which would
	// turn %2F into a separator. So such a segment is escaped here, by itself.
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		decoded, err := url.PathUnescape(segment)
		if err != nil {
			return nil, errors.New("the path has a % that starts no escape")
		}
		if (&url.URL{Path: decoded, RawPath: segment}).EscapedPath() != segment {
			segments[i] = url.PathEscape(decoded)
		}
	}
	u.RawPath = p.base() + strings.Join(segments, "/")
	u.Path = decodeLeniently(u.RawPath)
	return &u, nil
}

func (p pin) base() string { return strings.TrimRight(p.url.EscapedPath(), "/") }

// Within reports whether link lies inside the pin: the same scheme, host and port,
// and the pin's path or one below it. If so, it returns the Path and Query of a
// [Request] for it. The link is an absolute URL or starts with a slash.
func (e *Endpoint) Within(link string) (path string, query url.Values, ok bool) {
	u, err := url.Parse(link)
	if err != nil || u.User != nil {
		return "", nil, false
	}
	if u.Scheme == "" && u.Host == "" && strings.HasPrefix(link, "/") {
		u.Scheme, u.Host = e.pin.url.Scheme, e.pin.url.Host
	}
	if u.Scheme != e.pin.url.Scheme || net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), e.pin.defaultPort)) != e.pin.address() {
		return "", nil, false
	}
	path, inside := strings.CutPrefix(u.EscapedPath(), e.pin.base())
	query, err = url.ParseQuery(u.RawQuery)
	if !inside || err != nil || checkPath(path) != nil {
		return "", nil, false
	}
	return path, query, true
}
