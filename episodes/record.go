// Package episodes is an agent's append-only log: verbatim, hash-chained JSON
// Lines, in one file for each UTC day.
//
// When [Log.Append] returns, its records are on disk; after a crash, they are all
// there or none is. A failed write or sync leaves the log as it was. Reading checks
// the chain, so a changed, moved or missing record is noticed.
//
// The chain has no key. A log that was cut short, or rewritten with new hashes, is
// noticed only by asking [Log.Holds] about a head that was kept somewhere else. One
// Log at a time may have a directory open; [Inspect] reads beside it.
package episodes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
)

// MaxEntry is the most bytes that one entry may take once it is encoded.
const MaxEntry = 32 << 20

const (
	version = 1
	maxLine = MaxEntry + 256 // with the fields that the log adds
)

var (
	// ErrPosition means that the log does not hold a position: it came from another
	// log, or its record was cut off or removed. The caller reads from the start.
	ErrPosition = errors.New("the episode log does not hold that position")
	// ErrDamaged means that a record was changed or is missing. Nothing after it is read.
	ErrDamaged = errors.New("the episode log is damaged")

	errNewer     = errors.New("it was written by a newer release; upgrade Bulkhead")
	errNotRecord = errors.New("it is not a record")
)

// Entry is what a caller logs.
type Entry struct {
	Kind  string
	Trace string
	Text  string          // kept byte for byte
	Data  json.RawMessage // optional; kept without insignificant white space
}

// Position is the place just after a record. The zero Position is before the oldest
// record kept. A Position stays valid when its file is compressed.
type Position struct {
	Seq    uint64 `json:"seq"`
	Hash   string `json:"hash"`
	File   string `json:"file"`
	Offset int64  `json:"offset"`
}

// Record is an entry in the log. After.Seq is its number, counted from 1, and
// reading from Before yields it first.
type Record struct {
	Entry
	At            time.Time
	Before, After Position
}

// header is the part of a line that the log adds.
type header struct {
	V    int       `json:"v"`
	Seq  uint64    `json:"seq"`
	At   time.Time `json:"at"`
	Prev string    `json:"prev"`
	More bool      `json:"more"` // the next record belongs to the same Append
}

// body is the part of a line that holds an entry.
type body struct {
	Kind   string          `json:"kind"`
	Trace  string          `json:"trace"`
	Text   string          `json:"text,omitempty"`
	Base64 []byte          `json:"text_base64,omitempty"`
	Data   json.RawMessage `json:"data,omitempty"`
}

// stored is a decoded line.
type stored struct {
	header
	body
}

func (b body) entry() Entry {
	return Entry{Kind: b.Kind, Trace: b.Trace, Text: b.Text + string(b.Base64), Data: b.Data}
}

// encodeBody returns the end of e's line, from its first field to the newline.
func encodeBody(e Entry) ([]byte, error) {
	if !utf8.ValidString(e.Kind) || !utf8.ValidString(e.Trace) || !utf8.Valid(e.Data) {
		return nil, errors.New("an entry's kind, trace and data must be UTF-8")
	}
	b := body{Kind: e.Kind, Trace: e.Trace, Text: e.Text, Data: e.Data}
	if !utf8.ValidString(e.Text) {
		b.Text, b.Base64 = "", []byte(e.Text)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	// Data that is nested to the decoder's limit is too deep once it is inside a line.
	const deepest = 10000
	if err := encoder.Encode(b); err != nil || len(e.Data) >= 2*deepest && !json.Valid(out.Bytes()) {
		return nil, errors.New("an entry's data must be JSON")
	}
	if out.Len() > MaxEntry {
		return nil, fmt.Errorf("an entry of %d bytes is over the limit of %d", out.Len(), MaxEntry)
	}
	return out.Bytes()[1:], nil
}

// appendLine adds to buf the line that follows prev. The time is already formatted.
func appendLine(buf []byte, prev Position, at string, more bool, encoded []byte) []byte {
	buf = strconv.AppendInt(append(buf, `{"v":`...), version, 10)
	buf = strconv.AppendUint(append(buf, `,"seq":`...), prev.Seq+1, 10)
	buf = append(append(buf, `,"at":"`...), at...)
	buf = append(append(buf, `","prev":"`...), prev.Hash...)
	buf = append(buf, `",`...)
	if more {
		buf = append(buf, `"more":true,`...)
	}
	return append(buf, encoded...)
}

// decode parses a line with its newline. Its errors quote nothing from the line.
func decode(line []byte) (stored, error) {
	var s stored
	err := json.Unmarshal(line, &s)
	switch {
	case s.V > version:
		return stored{}, fmt.Errorf("format %d: %w", s.V, errNewer)
	case err != nil, s.V != version, s.Seq == 0, !bytes.HasSuffix(line, newline):
		return stored{}, errNotRecord
	}
	return s, nil
}

var newline = []byte{'\n'}

// hashOf returns the SHA-256 of a line without its newline.
func hashOf(line []byte) string {
	sum := sha256.Sum256(bytes.TrimSuffix(line, newline))
	return hex.EncodeToString(sum[:])
}
