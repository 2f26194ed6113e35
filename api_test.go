package sparkremote_test

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// packages gives each of ours by its folder, as it is built on Linux.
func packages(t *testing.T) map[string]*build.Package {
	all, linux := map[string]*build.Package{}, build.Default
	linux.GOOS = "linux"
	filepath.WalkDir(".", func(dir string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if p, err := linux.ImportDir(dir, 0); entry.IsDir() && err == nil {
			all[filepath.ToSlash(dir)] = p
		}
		return nil
	})
	if all["internal/core/engine"] == nil {
		t.Fatal("the packages were not found")
	}
	return all
}

func TestNoExportedNameIsLost(t *testing.T) {
	var lines []string
	for dir, p := range packages(t) {
		if p.IsCommand() || strings.HasPrefix(dir, "internal") {
			continue
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), path.Join(dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range file.Decls {
				for _, line := range exported(declaration) {
					lines = append(lines, p.Name+": "+line)
				}
			}
		}
	}
	testenv.Frozen(t, "testdata/api.txt", lines)
}

func exported(declaration ast.Decl) (lines []string) {
	if f, ok := declaration.(*ast.FuncDecl); ok {
		if receiver := typesOf(f.Recv); f.Name.IsExported() && (f.Recv == nil || ast.IsExported(strings.TrimPrefix(receiver, "*"))) {
			lines = append(lines, strings.TrimPrefix(fmt.Sprintf("(%s) func %s(%s) (%s)", receiver, f.Name, typesOf(f.Type.Params), typesOf(f.Type.Results)), "() "))
		}
		return lines
	}
	group := declaration.(*ast.GenDecl)
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for i, name := range spec.Names {
				// A version is meant to change.
				if line := group.Tok.String() + " " + name.Name; name.IsExported() && group.Tok == token.CONST && i < len(spec.Values) && name.Name != "Version" {
					lines = append(lines, line+" = "+types.ExprString(spec.Values[i]))
				} else if name.IsExported() {
					lines = append(lines, line)
				}
			}
		case *ast.TypeSpec:
			record, isStruct := spec.Type.(*ast.StructType)
			if !spec.Name.IsExported() {
				continue
			} else if !isStruct {
				lines = append(lines, fmt.Sprintf("type %s %s", spec.Name, types.ExprString(spec.Type)))
				continue
			}
			lines = append(lines, fmt.Sprintf("type %s struct", spec.Name))
			for _, field := range record.Fields.List {
				if len(field.Names) == 0 {
					lines = append(lines, fmt.Sprintf("type %s embeds %s", spec.Name, types.ExprString(field.Type)))
				}
				for _, name := range field.Names {
					if name.IsExported() {
						lines = append(lines, fmt.Sprintf("type %s field %s %s", spec.Name, name, types.ExprString(field.Type)))
					}
				}
			}
		}
	}
	return lines
}

// typesOf leaves out the names, which no caller depends on.
func typesOf(fields *ast.FieldList) string {
	var all []string
	if fields != nil {
		for _, field := range fields.List {
			all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
		}
	}
	return strings.Join(all, ", ")
}
