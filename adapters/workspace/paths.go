package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	maxPath  = 1024 // characters
	maxDepth = 32   // folders within folders
	maxLinks = 8    // followed for one path
)

// folder is the pinned folder. Its methods take real names, as resolve gives them.
type folder struct{ *os.Root }

// scratchName matches the file that a write fills before it renames it.
var scratchName = regexp.MustCompile(`^bulkhead-[0-9a-f]{32}\.tmp$`)

// hidden reports whether a name is a dot file, an editor's backup or a write in progress.
func hidden(name string) bool {
	return name != "." && strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		strings.HasSuffix(name, ".tmp") && scratchName.MatchString(name)
}

func hiddenPath(name string) bool { return slices.ContainsFunc(strings.Split(name, "/"), hidden) }

// inside reports whether name is below dir.
func inside(name, dir string) bool {
	return dir == "." || len(name) > len(dir) && name[len(dir)] == '/' && name[:len(dir)] == dir
}

// shown returns a name as the model sees it, and may give it back: in Go's quotes
// if it would not survive as part of a line of text.
func shown(name string) string {
	odd := func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }
	if strings.ContainsFunc(name, odd) || strings.HasPrefix(name, `"`) || name != strings.TrimSpace(name) {
		return strconv.Quote(name)
	}
	return name
}

func unshown(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// resolve returns the real name for a path that the model gave, with no link in it.
// The file need not exist.
func (f folder) resolve(given string) (string, error) {
	name := unshown(strings.TrimSpace(given))
	if name == "/" {
		name = "."
	}
	for range maxLinks + 1 {
		switch name = path.Clean(name); {
		case !filepath.IsLocal(name):
			return "", errors.New("that path leads out of the folder; give one relative to it")
		case hiddenPath(name):
			return "", errors.New("that path leads to a hidden file, and those are left alone")
		case strings.Count(name, "/") > maxDepth:
			return "", fmt.Errorf("that path is more than %d folders deep", maxDepth)
		}
		var linked bool
		var err error
		if name, linked, err = f.followLink(name); err != nil || !linked {
			return name, err
		}
	}
	return "", fmt.Errorf("that path goes through more than %d links", maxLinks)
}

// followLink replaces the first link in name, if there is one, with its target.
func (f folder) followLink(name string) (_ string, linked bool, _ error) {
	parts, done := strings.Split(name, "/"), "."
	for i, part := range parts {
		rest := path.Join(parts[i+1:]...)
		next, info, err := f.lookUp(done, part)
		if errors.Is(err, fs.ErrNotExist) {
			return path.Join(done, part, rest), false, nil
		} else if err != nil {
			return "", false, fileError(name, err)
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			target, err := f.Readlink(next)
			if err != nil {
				return "", false, fileError(name, err)
			}
			if path.IsAbs(target) {
				return target, true, nil
			}
			return path.Join(done, target, rest), true, nil
		}
		done = next
	}
	return done, false, nil
}

// lookUp finds an entry however its accents are composed, which macOS does
// differently from a keyboard or a model.
func (f folder) lookUp(dir, part string) (name string, info fs.FileInfo, err error) {
	for _, spelling := range slices.Compact([]string{part, norm.NFC.String(part), norm.NFD.String(part)}) {
		if name = path.Join(dir, spelling); hidden(spelling) {
			continue
		}
		if info, err = f.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return name, info, err
		}
	}
	return "", nil, fs.ErrNotExist
}

// fileError tells the model what is wrong with a file, and what to do about it.
func fileError(name string, err error) error {
	remedy := ""
	switch {
	case errors.Is(err, fs.ErrNotExist):
		remedy = "; list or search shows what there is"
	case errors.Is(err, fs.ErrPermission):
		remedy = "; the operator must give the agent's user access to it"
	}
	return fmt.Errorf("%s: %w%s", shown(name), cause(err), remedy)
}
