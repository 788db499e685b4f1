package absence

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	launch   = "internal/supervisor/launch"
	launcher = launch + "/launcher"
)

// bans lists imports, and names within packages, with the only places that may use them.
// Package unix stands for syscall too.
var bans = []struct{ does, names, only string }{
	{"starts a process", "os/exec os.StartProcess unix.Exec unix.ForkExec unix.StartProcess github.com/hashicorp/go-plugin.NewClient", launch},
	{"makes a raw system call", "unix.Syscall... unix.RawSyscall... unix.AllThreadsSyscall...", launcher},
	{"escapes the type system", "unsafe C go:linkname", launcher},
	{"loads or evaluates code", "plugin text/template", "internal/supervisor/recipes"},
	{"fetches any URL", "net/http.Get net/http.Head net/http.Post... net/http.Client net/http.DefaultClient net/http.DefaultTransport net/http.ProxyFromEnvironment", ""},
	{"makes HTTP requests", "net/http.Transport", "pinned"},
	{"dials an address", "net.Dial... crypto/tls.Dial... net/smtp.Dial net/smtp.SendMail unix.Connect unix.Socket", "internal/supervisor/dial internal/supervisor/control internal/supervisor/hub"},
	{"accepts connections", "net.Listen net.ListenConfig net.ListenPacket net.ListenTCP net.ListenUDP net.ListenUnix net/http.ListenAndServe... net/http.Server crypto/tls.Listen", "internal/supervisor/control internal/supervisor/daemon"},
	{"reads the environment", "os.Environ os.Getenv os.LookupEnv os.ExpandEnv", "pinned internal/supervisor/..."},
}

// uses lists a file's imports and the names that it takes from them, with a line for each.
func uses(t *testing.T, filename string) map[string]int {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, filename, nil, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	used, imported := map[string]int{}, map[string]string{}
	note := func(name string, node ast.Node) { used[name] = positions.Position(node.Pos()).Line }
	for _, spec := range file.Imports {
		full, _ := strconv.Unquote(spec.Path.Value)
		local := strings.TrimPrefix(path.Base(full), "go-")
		if spec.Name != nil {
			local = spec.Name.Name
		}
		if full == "syscall" || full == "golang.org/x/sys/unix" {
			full = "unix"
		}
		imported[local] = full
		note(full, spec)
		if local == "." {
			note(".", spec)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok && imported[name.Name] != "" {
				note(imported[name.Name]+"."+selector.Sel.Name, selector)
			}
		}
		return true
	})
	for _, group := range file.Comments {
		if slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:linkname") }) {
			note("go:linkname", group)
		}
	}
	return used
}

// bannedIn reads every file of a package but its tests, whatever system the file is for.
func bannedIn(t *testing.T, dir string) []string {
	files, _ := filepath.Glob(filepath.Join(root, dir, "*"))
	var faults []string
	for _, file := range files {
		if strings.HasSuffix(file, ".s") || strings.HasSuffix(file, ".syso") {
			faults = append(faults, file+" is machine code")
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			continue
		}
		for name, line := range uses(t, file) {
			if name == "." {
				faults = append(faults, fmt.Sprintf("%s:%d: a dot import hides names from this check", file, line))
			}
			for _, ban := range bans {
				if in(name, ban.names) && !in(dir, ban.only) {
					faults = append(faults, fmt.Sprintf("%s:%d: %s %s", file, line, name, ban.does))
				}
			}
		}
	}
	return faults
}

func TestBannedCalls(t *testing.T) {
	own, shipped := load(t, "./..."), map[string]bool{"examples/email": true}
	for name, dependencies := range own {
		if in(name, "cmd/...") {
			for _, dependency := range append(dependencies, name) {
				if _, ours := own[dependency]; ours {
					shipped[dependency] = true
				}
			}
		}
	}
	if !shipped[launch] || !shipped["agent"] {
		t.Fatalf("the programs' packages were not found among %v", shipped)
	}
	for _, dir := range slices.Sorted(maps.Keys(shipped)) {
		for _, fault := range bannedIn(t, dir) {
			t.Error(fault)
		}
	}
}

func TestBannedCallsCatchesEachKind(t *testing.T) {
	faults := strings.Join(bannedIn(t, "tests/absence/testdata/calls"), "\n")
	kinds := []string{"os.StartProcess", "go:linkname", "dot import", "machine code"}
	for _, ban := range bans {
		kinds = append(kinds, ban.does)
	}
	for _, kind := range kinds {
		if !strings.Contains(faults, kind) {
			t.Errorf("%q was not found, only:\n%s", kind, faults)
		}
	}
}
