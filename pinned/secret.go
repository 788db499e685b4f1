package pinned

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	masked = "[masked]"
	// minForm is the length below which a form is masked only as a word of its own.
	// A placeholder key such as "x" would otherwise wreck every response.
	minForm = 4
	// minFragment is the least of a longer base64 text that counts as the secret.
	minFragment = 8
)

// Secret is a credential that no other package can read, print or marshal. The
// zero value is no secret.
type Secret struct {
	// Closures, because fmt prints the unexported strings of a nested struct.
	reveal func() string
	forms  func() []string
}

// SecretFromEnv reads a secret from an environment variable, without the space or
// line end around it.
func SecretFromEnv(name string) (Secret, error) {
	value := strings.TrimSpace(strings.TrimPrefix(os.Getenv(name), "\uFEFF"))
	if value == "" {
		return Secret{}, fmt.Errorf("the secret %s is not set; put it in that environment variable", name)
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return Secret{}, fmt.Errorf("the secret %s holds a line break or control character; it must be one line", name)
	}
	return NewSecret(value), nil
}

// NewSecret makes a secret of a value that is already in hand. An empty value is no secret.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	forms := formsOf(value)
	return Secret{reveal: func() string { return value }, forms: func() []string { return forms }}
}

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, masked) }

// MarshalText gives a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(masked), nil }

// Mask replaces each secret in text with "[masked]", also where it is encoded for a
// URL, JSON or HTML, or is part of some base64.
func Mask(text string, secrets ...Secret) string {
	var forms []string
	for _, secret := range secrets {
		if secret.forms != nil {
			forms = append(forms, secret.forms()...)
		}
	}
	// Longest first, or a secret that lies inside another would leave the rest showing.
	slices.SortStableFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		if len(form) >= minForm {
			text = strings.ReplaceAll(text, form, masked)
		} else {
			text = maskWord(text, form)
		}
	}
	return text
}

func maskWord(text, word string) string {
	joined := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] > unicode.MaxASCII || unicode.In(rune(text[i]), unicode.Letter, unicode.Digit))
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], word) && !joined(i-1) && !joined(i+len(word)) {
			out.WriteString(masked)
			i += len(word) - 1
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// formsOf lists the ways in which servers and libraries write value.
func formsOf(value string) []string {
	forms := []string{value}
	inQuery := url.QueryEscape(value)
	for _, escaped := range []string{inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath()} {
		forms = append(forms, escaped, percentEscape.ReplaceAllStringFunc(escaped, strings.ToLower), url.QueryEscape(escaped))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		// Inside a longer text, such as user:password, the value starts at one of three
		// offsets in a group. Keep the digits that depend on nothing around it.
		for offset := range 3 {
			digits := encoding.EncodeToString(append(make([]byte, offset), value...))
			if from, to := (offset*8+5)/6, (offset+len(value))*8/6; to-from >= minFragment {
				forms = append(forms, digits[from:to])
			}
		}
	}
	// Any of those may then be quoted in a body or an error.
	for _, form := range slices.Clone(forms) {
		forms = append(forms, html.EscapeString(form))
		inJSON, _ := json.Marshal(form) // a string always marshals
		for _, quoted := range []string{string(inJSON), strconv.Quote(form), strconv.QuoteToASCII(form)} {
			bare := quoted[1 : len(quoted)-1]
			forms = append(forms, bare, strings.ReplaceAll(bare, "/", `\/`))
		}
	}
	slices.Sort(forms)
	return slices.Clone(slices.Compact(forms))
}
