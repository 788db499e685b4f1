package untrusted_test

import (
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/bulkhead/bulkhead"
	self   = module + "/untrusted"
)

// trust is where a program makes a Prompt from a string that is not a constant.
type trust struct {
	operator []string // the file of each mention of Operator
	holes    []string // the function around each other way
}

// findTrust looks at all code but tests. Inference lets a generic function name the
// unexported parameter type of Const, so Const may only be called, and with a constant.
func findTrust(t *testing.T, pattern string) (found trust) {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Dir: "..", Context: t.Context(),
		Mode: packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo}, pattern)
	if err != nil {
		t.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("%s does not compile", pattern)
	}
	for _, p := range loaded {
		for _, file := range p.Syntax {
			path := p.PkgPath + "/" + filepath.Base(p.Fset.File(file.Pos()).Name())
			for _, declaration := range file.Decls {
				found.inspect(p.TypesInfo, strings.TrimPrefix(path, module+"/"), declaration)
			}
		}
	}
	return found
}

func (found *trust) inspect(info *types.Info, path string, declaration ast.Decl) {
	place := path
	if function, ok := declaration.(*ast.FuncDecl); ok {
		place += ":" + function.Name.Name
	}
	ast.Inspect(declaration, func(node ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok && names(info, call.Fun, "Const") && info.Types[call.Args[0]].Value != nil {
			return false
		}
		if id, ok := node.(*ast.Ident); ok && names(info, id, "Const") {
			found.holes = append(found.holes, place)
		} else if ok && names(info, id, "Operator") {
			found.operator = append(found.operator, path)
		}
		return true
	})
}

// names reports whether e is the function of that name in package untrusted.
func names(info *types.Info, e ast.Expr, name string) bool {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		e = selector.Sel
	}
	id, _ := e.(*ast.Ident)
	function, ok := info.Uses[id].(*types.Func)
	return ok && function.FullName() == self+"."+name
}

func TestOnlyOnePlaceTrustsAString(t *testing.T) {
	found := findTrust(t, "./...")
	if len(found.holes) > 0 {
		t.Errorf("untrusted.Const is used other than by a call with a constant in %q", found.holes)
	}
	if !slices.Equal(found.operator, []string{"agent/prompts.go"}) {
		t.Errorf("untrusted.Operator is used in %q, want one use, in agent/prompts.go", found.operator)
	}
}

func TestTheSearchFindsEachWayAround(t *testing.T) {
	const fixture = "untrusted/testdata/holes/holes.go"
	found := findTrust(t, "./untrusted/testdata/holes")
	if !slices.Equal(found.holes, []string{fixture + ":inferred", fixture + ":stored"}) || len(found.operator) != 2 {
		t.Errorf("found %+v", found)
	}
}
