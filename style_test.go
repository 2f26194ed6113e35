package sparkremote_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	maxColumns = 120
	tabColumns = 4
)

// goFiles returns the text of the project's Go files, by path. It leaves out what the go command leaves out.
func goFiles(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		ignored := entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")
		if entry.IsDir() && ignored {
			return filepath.SkipDir
		}
		if entry.IsDir() || ignored || filepath.Ext(path) != ".go" {
			return nil
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(files) == 0 {
		t.Fatal("found no Go files")
	}
	return files
}

// isBinary reports whether node applies the operator, with no brackets around it.
func isBinary(node ast.Node, operator token.Token) bool {
	binary, ok := node.(*ast.BinaryExpr)
	return ok && binary.Op == operator
}

func TestNoConditionMixesAndWithOrWithoutBrackets(t *testing.T) {
	positions := token.NewFileSet()
	for path, text := range goFiles(t) {
		file, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if !isBinary(node, token.LOR) {
				continue
			}
			or := node.(*ast.BinaryExpr)
			if isBinary(or.X, token.LAND) || isBinary(or.Y, token.LAND) {
				t.Errorf("%s: && and || are mixed: add brackets, or name a part", positions.Position(or.OpPos))
			}
		}
	}
}

func TestFewSourceLinesAreTooWide(t *testing.T) {
	var total, wide int
	for path, text := range goFiles(t) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			total++
			columns := utf8.RuneCountInString(line) + (tabColumns-1)*strings.Count(line, "\t")
			if columns > maxColumns {
				wide++
				t.Logf("%s:%d: %d columns", path, i+1, columns)
			}
		}
	}
	if wide*1000 >= total*5 {
		t.Errorf("%d of %d source lines pass %d columns; want under 5 in 1,000", wide, total, maxColumns)
	}
}
