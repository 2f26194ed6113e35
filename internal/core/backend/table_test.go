package backend_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/targets"
)

func TestEveryRowIsComplete(t *testing.T) {
	for _, name := range backend.Names() {
		t.Run(name, func(t *testing.T) {
			row := backend.Of(name)
			file := fmt.Sprintf("version = 1\nbackend = %q\n", name)
			if row.Kind == backend.Host {
				file += "host = 'example.com'\nuser = 'deploy'\n"
			}
			for _, key := range row.Required {
				file += key + " = 'x'\n"
			}
			if _, err := targets.Parse("box.toml", []byte(file)); err != nil || row.Kind == 0 {
				t.Errorf("kind %d, and its defaults give: %v", row.Kind, err)
			}
			if row.Manifest.Cost != "free-local" && len(row.Credentials) == 0 {
				t.Error("it is billed, but names no credential to keep out of sandboxes")
			}
			if row.Kind != backend.Sandbox {
				return
			}
			if row.Manifest.Network != "off" || row.Manifest.Secrets != "none" || row.Limits.Lifetime == 0 {
				t.Error("a sandbox starts with no network and no secrets, and has a lifetime")
			}
			for _, promise := range []string{"network", "secrets", "privilege"} {
				if !slices.Contains(row.Isolation.Promises, promise) {
					t.Errorf("smoke does not measure its %s", promise)
				}
			}
		})
	}
}

// conditionsOf returns the text of a comparison or of a switch, with its cases.
func conditionsOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			return types.ExprString(node)
		}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			return "switch " + types.ExprString(node.Tag)
		}
	}
	return ""
}

func TestNoCodeBranchesOnABackendsName(t *testing.T) {
	branch := regexp.MustCompile(`(?i:backend) [!=]= ("\w|(targets\.)?[A-Z]\w*$)|^switch .*\.Backend$`)
	files := 0
	filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, _ error) error {
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		files++
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if text := conditionsOf(node); branch.MatchString(text) {
				t.Errorf("%s has `%s`; give the table a field for that difference", path, text)
			}
		}
		return nil
	})
	if files < 100 {
		t.Fatalf("only %d files were found", files)
	}
}
