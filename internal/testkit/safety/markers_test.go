package safety

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The shipped code has no switch for any guard, only comments that mark them: see doc.go. The switches
// exist in a build overlay, where this variable names the guards to leave out, so that one build serves for all.
const (
	markerPrefix    = "//guard:"
	removedVariable = "NODEMEDIC_MUTANT"
	switchSource    = `package %s

import (
	"os"
	"slices"
	"strings"
)

var mutantGuards = strings.Split(os.Getenv("` + removedVariable + `"), ",")

func mutantLacks(guard string) bool { return slices.Contains(mutantGuards, guard) }

func mutantZero[T any](guard string, value T) (zero T) {
	if mutantLacks(guard) {
		return zero
	}
	return value
}

func mutantRow[In, Out any](guard string, stops func(In) Out) func(In) Out {
	return func(in In) Out { return mutantZero(guard, stops(in)) }
}
`
)

// sourceFile is a file of the product, and the text that the overlay inserts into it.
type sourceFile struct {
	path, text string
	syntax     *ast.File
	lines      *token.File
	inserts    []insert
	guards     []string
}

type insert struct {
	offset int
	text   string
}

// mutatedModule returns the content of each file that the overlay replaces or adds, and the names of the guards.
func mutatedModule(t *testing.T) (sources map[string]string, guards []string) {
	files := parseModule(t)
	constants := stringConstants(files)
	sources = map[string]string{}
	for _, f := range files {
		for _, group := range f.syntax.Comments {
			for _, comment := range group.List {
				if marker, is := strings.CutPrefix(comment.Text, markerPrefix); is {
					if err := f.apply(marker, f.marked(comment, group), constants); err != nil {
						t.Errorf("%s: %s: %v", f.lines.Position(comment.Pos()), comment.Text, err)
					}
				}
			}
		}
		if len(f.guards) > 0 {
			sources[f.path] = f.mutated()
			sources[filepath.Join(filepath.Dir(f.path), "mutant.go")] = fmt.Sprintf(switchSource, f.syntax.Name.Name)
			guards = append(guards, f.guards...)
		}
	}
	return sources, slices.Compact(slices.Sorted(slices.Values(guards)))
}

func moduleRoot(t *testing.T) string {
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("found no go.mod above the working directory")
	return ""
}

func parseModule(t *testing.T) []*sourceFile {
	var files []*sourceFile
	root, set := moduleRoot(t), token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name := entry.Name()
		if entry.IsDir() {
			if name[0] == '.' || name == "node_modules" || name == "testdata" {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		syntax, err := parser.ParseFile(set, path, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files = append(files, &sourceFile{path: path, text: string(text), syntax: syntax, lines: set.File(syntax.Pos())})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// stringConstants maps "package.Name" to the literal that it is declared as.
func stringConstants(files []*sourceFile) map[string]ast.Expr {
	constants := map[string]ast.Expr{}
	for _, f := range files {
		for node := range ast.Preorder(f.syntax) {
			if spec, is := node.(*ast.ValueSpec); is && len(spec.Values) == len(spec.Names) {
				for i, name := range spec.Names {
					if literal, is := spec.Values[i].(*ast.BasicLit); is && literal.Kind == token.STRING {
						constants[f.syntax.Name.Name+"."+name.Name] = literal
					}
				}
			}
		}
	}
	return constants
}

// marked finds the statement or declaration that starts on a marker's line, or else on the line below its comment.
func (f *sourceFile) marked(marker *ast.Comment, group *ast.CommentGroup) ast.Node {
	for _, line := range []int{f.lines.Line(marker.Pos()), f.lines.Line(group.End()) + 1} {
		for node := range ast.Preorder(f.syntax) {
			switch node.(type) {
			case *ast.BlockStmt:
			case ast.Stmt, *ast.ValueSpec:
				if f.lines.Line(node.Pos()) == line {
					return node
				}
			}
		}
	}
	return nil
}

func (f *sourceFile) apply(marker string, node ast.Node, constants map[string]ast.Expr) error {
	name, rewrite, _ := strings.Cut(marker, " ")
	value := valueOf(node)
	switch {
	case node != nil && rewrite == "skip":
		f.wrap(name, node, "if !mutantLacks(%q) { ", " }")
	case value == nil:
		return errors.New("it marks no statement with exactly one condition or value")
	case marker == "table":
		return f.wrapRows(value, constants)
	case rewrite == "false":
		f.wrap(name, value, "!mutantLacks(%q) && (", ")")
	case rewrite == "true":
		f.wrap(name, value, "mutantLacks(%q) || (", ")")
	case rewrite == "zero":
		f.wrap(name, value, "mutantZero(%q, ", ")")
	default:
		return fmt.Errorf("%q is none of false, true, zero and skip", rewrite)
	}
	return nil
}

// valueOf is the one expression that a statement tests, assigns or returns, or nil.
func valueOf(node ast.Node) ast.Expr {
	var values []ast.Expr
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Cond
	case *ast.CaseClause:
		values = node.List
	case *ast.AssignStmt:
		values = node.Rhs
	case *ast.ReturnStmt:
		values = node.Results
	case *ast.ValueSpec:
		values = node.Values
	}
	if len(values) != 1 {
		return nil
	}
	return values[0]
}

// wrapRows takes each row to begin with a guard's name, and to end with the function that objects.
func (f *sourceFile) wrapRows(table ast.Expr, constants map[string]ast.Expr) error {
	rows := elements(table)
	if len(rows) == 0 {
		return errors.New("it marks no table")
	}
	for i, row := range rows {
		fields := elements(row)
		if len(fields) < 2 {
			return fmt.Errorf("row %d lacks a name or a function", i+1)
		}
		name := fields[0]
		switch written := name.(type) {
		case *ast.Ident:
			name = constants[f.syntax.Name.Name+"."+written.Name]
		case *ast.SelectorExpr:
			name = constants[fmt.Sprint(written.X, ".", written.Sel)]
		}
		literal, is := name.(*ast.BasicLit)
		if !is {
			return fmt.Errorf("the name in row %d is no string constant", i+1)
		}
		text, err := strconv.Unquote(literal.Value)
		if err != nil {
			return err
		}
		f.wrap(text, fields[len(fields)-1], "mutantRow(%q, ", ")")
	}
	return nil
}

// elements lists the values in a composite literal, without their keys.
func elements(expression ast.Expr) []ast.Expr {
	var values []ast.Expr
	if literal, is := expression.(*ast.CompositeLit); is {
		for _, element := range literal.Elts {
			if pair, keyed := element.(*ast.KeyValueExpr); keyed {
				element = pair.Value
			}
			values = append(values, element)
		}
	}
	return values
}

func (f *sourceFile) wrap(guard string, node ast.Node, before, after string) {
	f.guards = append(f.guards, guard)
	f.inserts = append(f.inserts,
		insert{f.lines.Offset(node.Pos()), fmt.Sprintf(before, guard)}, insert{f.lines.Offset(node.End()), after})
}

func (f *sourceFile) mutated() string {
	slices.SortStableFunc(f.inserts, func(a, b insert) int { return cmp.Compare(a.offset, b.offset) })
	var text strings.Builder
	done := 0
	for _, in := range f.inserts {
		text.WriteString(f.text[done:in.offset] + in.text)
		done = in.offset
	}
	return text.String() + f.text[done:]
}
