package confine

import (
	"debug/elf"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// What a Go binary built with cgo loads. The list is fixed, because a hostile binary
// could name any file as a library that it needs.
var (
	libraryFolders = []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/lib/*-linux-*", "/usr/lib/*-linux-*"}
	libraryNames   = []string{
		"ld-linux*.so.[0-9]", "ld-musl-*.so.1", "libc.musl-*.so.1",
		"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2",
	}
)

var libraries = sync.OnceValue(func() []string {
	folders := slices.Clone(libraryFolders)
	// On a system that keeps its libraries elsewhere, they lie beside our own loader.
	if self, err := elf.Open("/proc/self/exe"); err == nil {
		defer self.Close()
		if loader := loaderOf(self); loader != "" {
			folders = append(folders, filepath.Dir(loader))
		}
	}
	found := []string{"/etc/ld.so.cache"}
	for _, folder := range folders {
		folders, _ := filepath.Glob(folder)
		for _, folder := range folders {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				if !entry.IsDir() && isLibrary(entry.Name()) {
					found = append(found, filepath.Join(folder, entry.Name()))
				}
			}
		}
	}
	return found
})

func isLibrary(name string) bool {
	return slices.ContainsFunc(libraryNames, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
}

func loaderOf(binary *elf.File) string {
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			return strings.TrimRight(string(path), "\x00")
		}
	}
	return ""
}

// NeedsLibraries reports whether a binary is dynamically linked. It fails for one
// that could not start under confinement.
func NeedsLibraries(binary io.ReaderAt) (bool, error) {
	file, err := elf.NewFile(binary)
	if err != nil {
		return false, errors.New("it is not a Linux executable, and a script cannot be an agent; build it with GOOS=linux")
	}
	loader := loaderOf(file)
	if loader == "" {
		return false, nil
	}
	needed, err := file.ImportedLibraries()
	foreign := slices.ContainsFunc(needed, func(name string) bool { return !isLibrary(name) })
	if err != nil || foreign || !slices.Contains(libraries(), loader) {
		return false, errors.New("it needs shared libraries other than this system's C library, which a confined agent cannot load; build it with CGO_ENABLED=0")
	}
	return true, nil
}
