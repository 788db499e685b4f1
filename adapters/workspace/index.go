package workspace

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

const (
	maxFiles   = 200_000
	maxIndexed = 1 << 30 // bytes of text files in all
	readAhead  = 4       // files that are read while another is indexed
	// clockTick is how soon after a change another can leave a file's times the same.
	clockTick = 15 * time.Millisecond
)

// stamp changes whenever a file does. The zero stamp matches no file.
type stamp struct{ Size, Modified, Changed int64 }

func stampOf(info fs.FileInfo) stamp {
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changeTime(info)}
}

// content identifies what a text file held.
type content struct {
	Version  string   `json:"version"`  // empty if it is not text, or was not read
	Passages []uint32 `json:"passages"` // a checksum of each
}

func contentOf(n note, passages []passage) content {
	c := content{Version: version(n.raw), Passages: make([]uint32, len(passages))}
	for i, p := range passages {
		c.Passages[i] = p.checksum()
	}
	return c
}

func (p passage) checksum() uint32 { return crc32.ChecksumIEEE([]byte(strings.TrimSpace(p.text))) }

// entry is what the index knows of a file. Its passages are documents First onwards.
type entry struct {
	Name    string
	Stamp   stamp
	Content content
	Size    int
	First   int
	Missed  bool // it may be text, but is unreadable or over a limit

	pass int // of the last scan that saw it
}

// index maps words to the passages of a folder. It holds none of their text.
type index struct {
	folder folder
	// entering is told of each folder before it is listed.
	entering func(dir string)

	terms  lexical.Index
	files  map[string]*entry
	owners []*entry        // by document; nil once removed
	closed map[string]bool // folders that could not be listed, and files over maxFiles
	size   int
	pass   int

	revision int // goes up with each change to files
	reads    int // of files, to index them
}

func newIndex(f folder) *index {
	return &index{folder: f, entering: func(string) {}, files: map[string]*entry{}}
}

// listed is a file that is to be read.
type listed struct {
	name string
	info fs.FileInfo
}

// reading is a file that has been read and divided, ready for the index.
type reading struct {
	entry    *entry
	passages []passage
	err      error
}

// scan brings the whole index up to date, and reads only files whose stamps differ.
func (x *index) scan(ctx context.Context) {
	x.pass++
	x.closed = map[string]bool{}
	changed := x.walk(ctx, nil, ".", 0)
	if ctx.Err() != nil {
		return
	}
	for name, e := range x.files {
		if e.pass != x.pass {
			x.drop(name)
		}
	}
	readings := make(chan reading, readAhead)
	go func() {
		defer close(readings)
		for i := 0; i < len(changed) && ctx.Err() == nil; i++ {
			readings <- x.folder.prepare(changed[i])
		}
	}()
	for r := range readings {
		x.update(r)
	}
}

// walk marks the files that are still there, and appends those that need reading.
func (x *index) walk(ctx context.Context, changed []listed, dir string, depth int) []listed {
	x.entering(dir)
	infos, err := x.folder.entries(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		x.closed[dir] = true
	}
	for _, info := range infos {
		name := path.Join(dir, info.Name())
		switch e := x.files[name]; {
		case ctx.Err() != nil:
			return nil
		case info.IsDir() && depth < maxDepth:
			changed = x.walk(ctx, changed, name, depth+1)
		case info.IsDir():
			x.closed[name] = true
		case e != nil:
			if e.pass = x.pass; e.Stamp != stampOf(info) {
				changed = append(changed, listed{name, info})
			}
		case len(changed) < maxFiles:
			changed = append(changed, listed{name, info})
		default:
			x.closed[dir] = true
		}
	}
	return changed
}

// refresh reads one file again, whatever its stamp says.
func (x *index) refresh(name string) {
	if info, err := x.folder.Lstat(name); err == nil && info.Mode().IsRegular() {
		x.update(x.folder.prepare(listed{name, info}))
	} else {
		x.drop(name)
	}
}

func (f folder) prepare(file listed) reading {
	e := &entry{Name: file.name, Stamp: stampOf(file.info)}
	if time.Since(time.Unix(0, e.Stamp.Changed)).Abs() < clockTick {
		e.Stamp = stamp{}
	}
	n, err := f.loadListed(file.name, file.info)
	if err != nil {
		return reading{entry: e, err: err}
	}
	passages := passagesOf(e.Name, n.text)
	e.Content, e.Size = contentOf(n, passages), len(n.raw)
	return reading{entry: e, passages: passages}
}

func (x *index) update(r reading) {
	e, old := r.entry, x.files[r.entry.Name]
	x.reads++
	switch {
	case old == nil && len(x.files) >= maxFiles:
		x.closed[path.Dir(e.Name)] = true
		return
	case old != nil && r.err == nil && old.Content.Version == e.Content.Version:
		old.Stamp = e.Stamp
		x.revision++
		return
	case old != nil && old.Missed && errors.Is(r.err, fs.ErrPermission):
		return // as before, so there is nothing to save
	}
	x.drop(e.Name)
	x.files[e.Name] = e
	x.revision++
	switch {
	case r.err == nil && x.size+e.Size <= maxIndexed:
		x.add(e, r.passages)
	case r.err == nil, errors.Is(r.err, errTooLarge):
		e.Missed, e.Content, e.Size = true, content{}, 0
	case !errors.Is(r.err, errBinary):
		e.Missed, e.Stamp = true, stamp{} // the next scan tries again
	}
}

func (x *index) add(e *entry, passages []passage) {
	e.First = x.terms.Next()
	x.size += e.Size
	texts := []string{strings.TrimSuffix(e.Name, path.Ext(e.Name))}
	for _, p := range passages {
		texts = append(texts[:1], p.text)
		for _, h := range p.headings {
			texts = append(texts, h.title)
		}
		x.terms.Add(texts...)
		x.owners = append(x.owners, e)
	}
}

func (x *index) drop(name string) {
	e := x.files[name]
	if e == nil {
		return
	}
	for i := range e.Content.Passages {
		x.terms.Remove(e.First + i)
		x.owners[e.First+i] = nil
	}
	delete(x.files, name)
	x.size -= e.Size
	x.revision++
}

// worn reports whether most document numbers are of passages that are gone. Numbers
// are never used again and each costs memory, so the index is then made afresh.
func (x *index) worn() bool { return x.terms.Next() > 2*x.terms.Len()+100_000 }

func (x *index) clear() {
	x.terms, x.files, x.owners, x.size = lexical.Index{}, map[string]*entry{}, nil, 0
}
