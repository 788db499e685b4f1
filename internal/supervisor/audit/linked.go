package audit

import (
	"debug/elf"
	"debug/gosym"
	"debug/macho"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
)

const module = "github.com/bulkhead/bulkhead/"

// The limits on a table of functions. A large agent has some 30,000, in 10 MiB.
const maxFunctions, maxTable = 1 << 20, 128 << 20

var errDamaged = errors.New("its table of functions is damaged or disguised")

// Linked is the names of a binary's functions, sorted.
type Linked []string

// ReadLinked reads the table that the Go runtime keeps for stack traces, which stripping leaves.
func ReadLinked(program io.ReaderAt) (Linked, error) {
	section := tableSection(program)
	if section == nil {
		return nil, errors.New("it is not a Go executable")
	}
	data, err := io.ReadAll(io.LimitReader(section, maxTable))
	if err != nil {
		return nil, err
	}
	// Package gosym would allocate for any count that the header claims.
	if len(data) < 16 || binary.LittleEndian.Uint32(data)>>8 != 0xffffff || binary.LittleEndian.Uint64(data[8:]) > maxFunctions {
		return nil, errDamaged
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, 0))
	if err != nil {
		return nil, err
	}
	var linked Linked
	for _, function := range table.Funcs {
		linked = append(linked, function.Name)
	}
	slices.Sort(linked)
	if !linked.Has("runtime.main") || !linked.Has("main.main") {
		return nil, errDamaged
	}
	return linked, nil
}

func tableSection(program io.ReaderAt) io.Reader {
	if file, err := elf.NewFile(program); err == nil {
		for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
			if section := file.Section(name); section != nil {
				return section.Open()
			}
		}
	} else if file, err := macho.NewFile(program); err == nil {
		if section := file.Section("__gopclntab"); section != nil {
			return section.Open()
		}
	}
	return nil
}

// Has reports whether the function is linked.
func (l Linked) Has(function string) bool {
	_, found := slices.BinarySearch(l, function)
	return found
}

// has takes a function's name, or the start of a package's path followed by "...".
func (l Linked) has(pattern string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "...")
	i, found := slices.BinarySearch(l, prefix)
	return found || isPrefix && i < len(l) && strings.HasPrefix(l[i], prefix)
}

// capabilities names, for each, functions that every use of it goes through and
// that are too large to be inlined. Raw system calls leave no such trace.
var capabilities = []struct {
	check     check
	does      string
	functions []string
}{
	{startsProcess, "start a process", []string{"os/exec.(*Cmd).Start", "os.StartProcess", "syscall.forkExec", "syscall.Exec"}},
	{loadsCode, "load or evaluate code", []string{
		"plugin.open", "github.com/ebitengine/purego...", "github.com/traefik/yaegi...", "github.com/dop251/goja...",
		"github.com/robertkrimen/otto...", "github.com/yuin/gopher-lua...", "github.com/d5/tengo...", "go.starlark.net...",
		"github.com/tetratelabs/wazero...", "github.com/expr-lang/expr...", "mvdan.cc/sh/v3/interp...",
	}},
	{opensURL, "fetch any URL and follow redirects", []string{"net/http.(*Client).do"}},
	{listens, "accept connections", []string{"net.(*ListenConfig).Listen", "net.ListenTCP", "net.ListenUnix", "net/http.(*Server).Serve"}},
}

// Banned lists the linked functions that no agent may have.
func (l Linked) Banned() []string {
	var banned []string
	for _, capability := range capabilities {
		banned = append(banned, l.among(capability.functions)...)
	}
	return banned
}

func (l Linked) among(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return !l.has(pattern) })
}

// Adapters lists the packages that define a type with an adapter's methods.
func (l Linked) Adapters() []string {
	var packages []string
	for _, function := range l {
		if receiver, ok := strings.CutSuffix(function, ".Perform"); ok && l.Has(receiver+".Describe") && l.Has(receiver+".Open") {
			packages = append(packages, (&gosym.Sym{Name: function}).PackageName())
		}
	}
	return slices.Compact(packages)
}
