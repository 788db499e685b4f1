package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
)

const (
	maxPage   = 32 << 10 // bytes of text in one read
	maxListed = 200      // entries in one list
)

const garbledNotice = "not UTF-8, so some characters are wrong; it should be saved as UTF-8"

// read returns a page of a file. Only a file that is shown whole counts as observed.
func (f folder) read(given, fromLine string) (adapters.Result, error) {
	name, err := f.resolve(given)
	if err != nil {
		return adapters.Result{}, err
	}
	n, err := f.load(name)
	if err != nil {
		return adapters.Result{}, fileError(name, err)
	}
	lines := strings.Count(strings.TrimSuffix(n.text, "\n"), "\n") + 1
	first, _ := strconv.Atoi(fromLine) // no line is the first
	if first = max(first, 1); first > lines {
		return adapters.Result{}, fmt.Errorf("%s ends at line %d", shown(name), lines)
	}
	page := n.text
	for range first - 1 {
		_, page, _ = strings.Cut(page, "\n")
	}
	about := "the whole file"
	var observed map[string]string
	if first == 1 && len(page) <= maxPage {
		observed = map[string]string{shown(name): version(n.raw)}
	} else {
		page, about = pageOf(page, first, lines)
	}
	if n.garbled() {
		about += "; " + garbledNotice
	}
	return adapters.Result{Text: fmt.Sprintf("%s:%d (%s)\n%s", shown(name), first, about, page), Observed: observed}, nil
}

// pageOf returns the whole lines that fit in a page, and says which they are.
func pageOf(text string, first, lines int) (page, about string) {
	if len(text) <= maxPage {
		return text, fmt.Sprintf("lines %d to %d of %d", first, lines, lines)
	}
	end := strings.LastIndexByte(text[:maxPage], '\n') + 1
	if end == 0 {
		return clip(text, maxPage), fmt.Sprintf("the start of line %d of %d, which is too long to show", first, lines)
	}
	last := first + strings.Count(text[:end], "\n") - 1
	return text[:end], fmt.Sprintf("lines %d to %d of %d; read on from line %d", first, last, lines, last+1)
}

// entries returns a folder's subfolders and ordinary files that are not hidden.
func (f folder) entries(dir string) ([]fs.FileInfo, error) {
	d, err := f.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	infos, err := d.Readdir(-1)
	infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool {
		return hidden(info.Name()) || !info.IsDir() && !info.Mode().IsRegular()
	})
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// list names a folder's entries. Of too many, it keeps subfolders and the newest files.
func (f folder) list(given string) (string, error) {
	dir, err := f.resolve(given)
	if err != nil {
		return "", err
	}
	infos, err := f.entries(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		return "", fmt.Errorf("%s is not a folder; read it instead", shown(dir))
	} else if err != nil {
		return "", fileError(dir, err)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s (entries: %d", shown(dir+"/"), len(infos))
	if len(infos) > maxListed {
		slices.SortStableFunc(infos, foldersThenNewest)
		infos = infos[:maxListed]
		fmt.Fprintf(&out, "; the newest %d are shown, and search finds the others", maxListed)
	}
	out.WriteString(")")
	for _, info := range infos {
		if name := path.Join(dir, info.Name()); info.IsDir() {
			fmt.Fprintf(&out, "\n%s", shown(name+"/"))
		} else {
			fmt.Fprintf(&out, "\n%s (%d bytes, %s)", shown(name), info.Size(), info.ModTime().UTC().Format(time.DateOnly))
		}
	}
	return out.String(), nil
}

func foldersThenNewest(a, b fs.FileInfo) int {
	switch {
	case a.IsDir() == b.IsDir():
		return b.ModTime().Compare(a.ModTime())
	case a.IsDir():
		return -1
	}
	return 1
}
