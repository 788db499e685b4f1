package bus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/subjects"
)

const (
	maxListed    = 64  // senders, and receipts
	maxShort     = 300 // bytes of a sender or a receipt's detail
	maxWord      = 128 // bytes of a reason or an operation
	maxHops      = 1 << 20
	idDigits     = 32
	actionDigits = 12

	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

// ErrInvalid marks an envelope that breaks the format. Publishing it again will not help.
var ErrInvalid = errors.New("invalid envelope")

func encode(e Envelope) ([]byte, error) {
	if e.Version == 0 {
		e.Version = Version
	}
	e.Text = mended(e.Text, MaxText)
	e.Senders, e.Receipts = slices.Clone(e.Senders), slices.Clone(e.Receipts)
	for i := range e.Senders {
		e.Senders[i] = mended(e.Senders[i], maxShort)
	}
	for i := range e.Receipts {
		e.Receipts[i].Detail = mended(e.Receipts[i].Detail, maxShort)
	}
	if fault := e.fault(); fault != "" {
		return nil, fmt.Errorf("%w: %s", ErrInvalid, fault)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// mended returns s as valid UTF-8. A string that was within limit stays within it.
func mended(s string, limit int) string {
	valid := strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit && len(valid) > limit {
		return strings.ToValidUTF8(s, "?")
	}
	return valid
}

// decode's errors quote nothing from data.
func decode(data []byte) (Envelope, error) {
	var e Envelope
	// A later version may change a field's type, so the version speaks first.
	if err := json.Unmarshal(data, &e); err != nil && e.Version <= Version {
		return Envelope{}, fmt.Errorf("%w: it is not JSON with the fields' types", ErrInvalid)
	}
	if fault := e.fault(); fault != "" {
		return Envelope{}, fmt.Errorf("%w: %s", ErrInvalid, fault)
	}
	return e, nil
}

// fault names the first rule that e breaks, or is empty.
func (e Envelope) fault() string {
	switch {
	case e.Version > Version:
		return "its version is newer than this program's; upgrade the reader"
	case e.Version != Version:
		return "it has no version"
	case !isHex(e.ID, idDigits), !isHex(e.Trace, idDigits):
		return "id and trace must be 32 lower-case hexadecimal digits"
	case e.Cause != "" && !isHex(e.Cause, idDigits), e.Audience != "" && !isHex(e.Audience, idDigits):
		return "cause and audience must be empty or 32 lower-case hexadecimal digits"
	case e.Hops < 0 || e.Hops > maxHops:
		return "the hop count is out of range"
	case len(e.Text) > MaxText:
		return fmt.Sprintf("the text is longer than %d bytes", MaxText)
	case len(e.Senders) > maxListed, len(e.Receipts) > maxListed:
		return fmt.Sprintf("it has more than %d senders or receipts", maxListed)
	case slices.ContainsFunc(e.Senders, func(s string) bool { return s == "" || len(s) > maxShort }):
		return fmt.Sprintf("a sender must be 1 to %d bytes", maxShort)
	case !slices.Contains([]Outcome{"", OK, Empty, Failed}, e.Outcome):
		return "the outcome is unknown"
	case e.Outcome != "" && e.Cause == "":
		return "an answer must name its question as its cause"
	case !isWord(e.Reason, letters+"_"):
		return "a reason must be lower-case letters and underscores"
	case slices.ContainsFunc(e.Receipts, Receipt.malformed):
		return "a receipt is malformed"
	}
	return ""
}

func (r Receipt) malformed() bool {
	return !subjects.ValidName(r.Agent) ||
		!isWord(r.Operation, letters+digits+"_-") ||
		!slices.Contains([]State{Done, NotDone, Pending, Denied, Expired, Uncertain}, r.State) ||
		r.ID != "" && !isHex(r.ID, actionDigits) ||
		!isWord(r.Reason, letters+"_") ||
		len(r.Detail) > maxShort
}

func isHex(s string, n int) bool { return len(s) == n && strings.Trim(s, digits+"abcdef") == "" }

func isWord(s, alphabet string) bool { return len(s) <= maxWord && strings.Trim(s, alphabet) == "" }
