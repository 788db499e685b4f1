package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/untrusted"
)

// The limits on the operator's prose, in bytes.
const (
	maxProse          = 32 << 10 // a role, a task, a description or the constitution
	maxForbiddenBytes = mebibyte
)

// readText returns a text file as UTF-8 with plain line ends.
func readText(path string, limit int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; name the file itself")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	switch {
	case err != nil:
		return nil, withoutPath(err)
	case len(text) > limit:
		return nil, fmt.Errorf("it is over %d KiB; shorten it", limit>>10)
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save it as UTF-8", i+1)
		}
	}
	return text, nil
}

func withoutPath(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return failed.Err
	}
	return err
}

// standingFiles loads the forbidden list and the constitution. A bad one is never
// used in part: the built-in one serves, with a warning.
func (l *loader) standingFiles() {
	if name := l.file.Forbidden; name != "" {
		if err := l.loadForbidden(l.guard("the forbidden list", name)); err != nil {
			l.warn(Key{"forbidden"}, "%q is NOT IN USE, and only the built-in list serves: %v", name, err)
		}
	}
	if name := l.file.Constitution; name != "" {
		if err := l.loadConstitution(l.guard("the constitution", name)); err != nil {
			l.warn(Key{"constitution"}, "%q is NOT IN USE, and the built-in constitution serves: %v", name, err)
		}
	}
}

func (l *loader) loadForbidden(path string) error {
	text, err := readText(path, maxForbiddenBytes)
	if err != nil {
		return err
	}
	// Comments stay as blanks, so that a phrase's number is its line.
	phrases := strings.Split(strings.TrimRight(string(text), " \t\n"), "\n")
	for i, phrase := range phrases {
		if phrases[i] = strings.TrimSpace(phrase); strings.HasPrefix(phrases[i], "#") {
			phrases[i] = ""
		}
	}
	if l.forbidden, err = untrusted.NewForbidden(phrases); err != nil {
		return err
	}
	l.phrases = phrases
	return nil
}

func (l *loader) loadConstitution(path string) error {
	text, err := readText(path, maxProse)
	if err != nil {
		return err
	}
	rule, found := l.forbidden.Check(string(text))
	if !found {
		l.constitution = strings.TrimSpace(string(text))
		return nil
	}
	for i, line := range strings.Split(string(text), "\n") {
		if rule, found := l.forbidden.Check(line); found {
			return fmt.Errorf("line %d matches the forbidden list (rule %s); reword it", i+1, rule)
		}
	}
	return fmt.Errorf("it matches the forbidden list (rule %s); reword it", rule)
}

// screen checks every string of the file against the built-in forbidden list, and
// its prose against the operator's too. It runs before any check that might quote one.
func (l *loader) screen(text []byte) {
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		l.fail(nil, "%v", err)
	}
	l.screenValue(nil, document, false)
}

var proseKeys = []string{"role", "about", "task", "one_of"}

func (l *loader) screenValue(key Key, value any, isProse bool) {
	if len(key) > maxKeyDepth {
		l.fail(key, "lies more than %d tables and lists deep; flatten it", maxKeyDepth)
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			l.screenValue(key.With(name), value[name], slices.Contains(proseKeys, name))
		}
	case []any:
		for i, item := range value {
			l.screenValue(key.With(strconv.Itoa(i)), item, isProse)
		}
	case string:
		l.screenString(key, value, isProse)
	}
}

func (l *loader) screenString(key Key, text string, isProse bool) {
	if len(text) > maxProse {
		l.fail(key, "is over %d KiB; shorten it", maxProse>>10)
		return
	}
	var list *untrusted.Forbidden
	if isProse {
		list = l.forbidden
	}
	switch rule, found := list.Check(text); {
	case !found:
	case len(key) == 3 && key[2] == "secret":
		l.fail(key, "%s", secretWritten)
	default:
		l.fail(key, "matches the forbidden list (rule %s); reword it, or if it holds a credential, move that to an environment variable named by `secret`", rule)
	}
}
