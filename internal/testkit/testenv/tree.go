package testenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Tree describes all below a folder. An executable's contents start with "*".
func Tree(root string) map[string]string {
	seen := map[string]string{}
	filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(root, path)
		switch {
		case err != nil:
			seen[name] = err.Error()
		case name == ".":
		case info.IsDir():
			seen[name] = "/"
		case info.Mode().IsRegular():
			data, _ := os.ReadFile(path)
			if seen[name] = string(data); info.Mode()&0o111 != 0 {
				seen[name] = "*" + string(data)
			}
		default:
			to, _ := os.Readlink(path)
			seen[name] = "-> " + to
		}
		return nil
	})
	return seen
}

func WantTree(t *testing.T, root string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, Tree(root)); diff != "" {
		t.Errorf("%.2000s", diff)
	}
}

// Plant makes a folder of plain files.
func Plant(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		made := os.MkdirAll(filepath.Dir(path), 0o755)
		if err := errors.Join(made, os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}
