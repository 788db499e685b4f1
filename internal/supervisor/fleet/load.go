package fleet

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/bulkhead/bulkhead/internal/strict"
	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/untrusted"
)

// The limits on what is read.
const (
	maxFleetBytes = 16 * mebibyte
	maxAgents     = 10_000
)

// loader gathers the faults of one fleet file while it builds the [Fleet].
type loader struct {
	*Fleet
	file     file
	problems []Problem
	faulted  map[string]bool // keys of which nothing more need be said

	forbidden    *untrusted.Forbidden
	phrases      []string
	constitution string
	models       map[string]*wire.Model
	systemRoots  []byte
	guarded      []guardedFile
}

// Load reads and checks the fleet file at path. The error is an *[Error].
func Load(path string) (*Fleet, error) {
	l, text, err := open(path)
	if err != nil {
		return nil, err
	}
	l.SHA256 = fmt.Sprintf("%x", sha256.Sum256(text))
	l.standingFiles()
	l.screen(text)
	l.settings()
	l.cluster()
	for _, name := range slices.Sorted(maps.Keys(l.file.Models)) {
		l.models[name] = l.model(name, l.file.Models[name])
	}
	for _, name := range slices.Sorted(maps.Keys(l.file.Agents)) {
		l.Agents = append(l.Agents, l.agent(name, l.file.Agents[name]))
	}
	l.connect()
	l.separate()
	l.installed()
	if err := Refuse(l.problems); err != nil {
		return nil, err
	}
	return l.Fleet, nil
}

// DataDir returns the data directory that the fleet file names, even if the rest
// of the file is bad, so that a running fleet can still be operated.
func DataDir(path string) (string, error) {
	l := newLoader(path)
	text, err := l.read()
	if err != nil {
		return "", err
	}
	var top struct {
		Data string `toml:"data"`
	}
	// The decoder keeps what it read before a fault, so only a fault above the
	// first table can hide the key.
	if err := toml.Unmarshal(text, &top); err != nil && top.Data == "" {
		if head, _, _ := strings.Cut(string(text), "\n["); toml.Unmarshal([]byte(head), &top) != nil {
			return "", l.syntax(text, err)
		}
	}
	return l.dataDir(top.Data), nil
}

func newLoader(path string) *loader {
	return &loader{Fleet: &Fleet{shown: path}, faulted: map[string]bool{}, models: map[string]*wire.Model{}}
}

func (l *loader) read() (text []byte, err error) {
	if l.Path, err = filepath.Abs(l.shown); err == nil {
		text, err = readText(l.Path, maxFleetBytes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such fleet file; write one with `supervisor init`, or name one with -f")
	}
	if err != nil {
		return nil, Refuse([]Problem{l.Problem(nil, "%v", err)})
	}
	return text, nil
}

// open decodes the file. An error is a fault that leaves nothing more to check.
func open(path string) (*loader, []byte, error) {
	l := newLoader(path)
	text, err := l.read()
	if err != nil {
		return nil, nil, err
	}
	var faults strict.Faults
	if err := strict.Decode(text, &l.file); err != nil && !errors.As(err, &faults) {
		return nil, nil, l.syntax(text, err)
	}
	l.lines = locate(text)
	if l.file.Version > Version {
		return nil, nil, Refuse([]Problem{l.Problem(Key{"version"},
			"the file is version %d, and this release reads up to version %d; upgrade the supervisor", l.file.Version, Version)})
	}
	if len(l.file.Agents) > maxAgents {
		return nil, nil, Refuse([]Problem{l.Problem(Key{"agents"}, "there are over %d agents; divide them between fleets", maxAgents)})
	}
	for _, fault := range faults {
		l.fail(fault.Key, "%s", fault.Problem)
		if fault.Meant != "" {
			l.faulted[Key(fault.Key[:len(fault.Key)-1]).With(fault.Meant).String()] = true
		}
	}
	return l, text, nil
}

func (l *loader) syntax(text []byte, err error) error {
	// The parser quotes a malformed number, which may be a token without its quotes.
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": strconv.")
	problem := Problem{File: l.shown, Text: fmt.Sprintf("not valid TOML (%s); check the quotes and brackets, and that no key is written twice", cause)}
	bad, placed := errors.AsType[*toml.DecodeError](err)
	if !placed {
		return Refuse([]Problem{problem})
	}
	row, column := bad.Position()
	line := bytes.Split(text, []byte("\n"))[row-1]
	problem.Line = row
	// The parser names only the first byte of a character that a word processor put in.
	if r, size := utf8.DecodeRune(line[min(column-1, len(line)):]); size > 1 {
		problem.Text = fmt.Sprintf("not valid TOML (%#U outside quotes); retype the line with plain quotes and spaces", r)
	} else if secretLine.Match(line) {
		problem.Text = "not valid TOML; `secret` is written once, and " + secretRemedy
	}
	return Refuse([]Problem{problem})
}

// fail notes a fault, unless the key or a table around it has one already.
func (l *loader) fail(key Key, format string, args ...any) {
	for end := range len(key) {
		if l.faulted[key[:end+1].String()] {
			return
		}
	}
	l.faulted[key.String()] = true
	l.problems = append(l.problems, l.Problem(key, format, args...))
}

func (l *loader) warn(key Key, format string, args ...any) {
	l.Warnings = append(l.Warnings, l.Problem(key, format, args...))
}

// absolute starts a relative path at the fleet file.
func (l *loader) absolute(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(l.Path), path)
}
