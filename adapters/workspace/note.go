package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 8 << 20 // bytes

var (
	errNotFile  = errors.New("it is not an ordinary file")
	errBinary   = errors.New("it is not text; if it is meant to be, save it as UTF-8")
	errTooLarge = fmt.Errorf("it is larger than %d MiB; split it", maxFile>>20)
)

// note is a text file at one moment.
type note struct {
	info fs.FileInfo // nil if there is no such file
	raw  []byte
	text string // UTF-8, with no byte order mark, and "\n" for every line end
}

// version names the exact bytes of a file.
func version(raw []byte) string {
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:16])
}

// load reads a text file.
func (f folder) load(name string) (note, error) {
	// Merely opening a device or a pipe can have an effect.
	info, err := f.Lstat(name)
	if err != nil {
		return note{}, err
	}
	return f.loadListed(name, info)
}

func (f folder) loadListed(name string, listed fs.FileInfo) (note, error) {
	if !listed.Mode().IsRegular() {
		return note{}, errNotFile
	}
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return note{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return note{}, err
	}
	if !info.Mode().IsRegular() {
		return note{}, errNotFile
	}
	const sample = 16 << 10
	if info.Size() > 4*sample {
		if _, err := readNote(file, info, sample); err != nil {
			return note{}, err
		}
	}
	if info.Size() > maxFile {
		return note{}, errTooLarge
	}
	return readNote(file, info, info.Size())
}

// readNote reads and decodes the first size bytes of a file.
func readNote(file *os.File, info fs.FileInfo, size int64) (note, error) {
	raw := make([]byte, size)
	n, err := file.ReadAt(raw, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return note{}, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw[:n])
	if err != nil || bytes.IndexByte(text, 0) >= 0 || bytes.HasPrefix(text, []byte("%PDF-")) {
		return note{}, errBinary
	}
	return note{info: info, raw: raw[:n], text: unixLines(strings.ToValidUTF8(string(text), "\uFFFD"))}, nil
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// saved returns the note's byte order mark and its encoding.
func (n note) saved() (mark string, _ encoding.Encoding) {
	switch head := string(n.raw[:min(3, len(n.raw))]); {
	case strings.HasPrefix(head, "\xff\xfe"):
		return head[:2], unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(head, "\xfe\xff"):
		return head[:2], unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case head == "\xef\xbb\xbf":
		return head, unicode.UTF8
	}
	return "", unicode.UTF8
}

// garbled reports whether the note is in some other encoding, so that its text has
// U+FFFD in place of some characters.
func (n note) garbled() bool {
	_, encoded := n.saved()
	return encoded == unicode.UTF8 && !utf8.Valid(n.raw)
}

// encode returns text in the note's encoding and with its line ends, but no mark.
func (n note) encode(text string) ([]byte, error) {
	_, encoded := n.saved()
	crlf, err := encoded.NewEncoder().Bytes([]byte("\r\n"))
	if err != nil {
		return nil, err
	}
	if text = unixLines(text); bytes.Contains(n.raw, crlf) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return encoded.NewEncoder().Bytes([]byte(text))
}
