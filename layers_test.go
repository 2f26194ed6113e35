package sparkremote_test

import (
	"go/build"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/spark-remote/spark-remote"

// Folders are written without "internal/". A folder covers those below it.

// base is what every package may import. The base itself imports nothing else.
var base = []string{"base", "report", "capability", "redact", "core/backend"}

// core checks a host. It imports no product.
var core = []string{"core", "targets", "hostkeys", "probes"}

var sandboxLanes = []string{"locallane", "dockerlane", "modallane", "e2blane", "vmlane"}

// products are built on the core.
var products = []string{"importer", "watch", "guard", "sandbox", "deploy", "tree"}

// layers says what each group of packages may import, besides the base and its own group.
func layers() map[string][]string {
	// A lane executes. It can't reach the engine or the configuration.
	forLanes := []string{"core/lane", "core/store", "core/knownhosts", "targets", "probes"}
	table := map[string][]string{
		".":                core,
		"cmd/spark-remote": append([]string{"cli", "core/lane", "sshlane", "railwaylane"}, sandboxLanes...),
		"sshlane":          forLanes,
		"railwaylane":      forLanes,
		"importer":         core,
		"watch":            core,
		"tree":             {"core/store"},
		"guard":            {"core/policy", "core/store", "tree"},
		"sandbox":          slices.Concat(core, []string{"tree", "guard/gate", "guard/marks"}),
		"deploy":           slices.Concat(core, []string{"tree"}),
		"cli":              slices.Concat(core, products),
		"release":          slices.Concat(core, []string{"cli", "deploy", "tree"}),
		"testkit":          core,
		"e2e":              slices.Concat(core, products, []string{"testkit"}),
	}
	for _, folder := range core {
		table[folder] = core
	}
	for _, lane := range sandboxLanes {
		table[lane] = slices.Concat(forLanes, []string{"sandbox", "tree"})
	}
	for _, folder := range base {
		table[folder] = nil
	}
	table["core/backend/limits"] = []string{"targets"}
	return table
}

func isIn(folder string, groups ...string) bool {
	return slices.ContainsFunc(groups, func(group string) bool {
		return folder == group || strings.HasPrefix(folder, group+"/")
	})
}

func TestImportsPointDown(t *testing.T) {
	table := layers()
	for dir, p := range packages(t) {
		folder := strings.TrimPrefix(dir, "internal/")
		var allowed []string
		// In this order a folder's own row comes after its parent's.
		for _, group := range slices.Sorted(maps.Keys(table)) {
			if isIn(folder, group) {
				allowed = slices.Concat(base, table[group], []string{group})
			}
		}
		if allowed == nil {
			t.Errorf("%s is in no group of the table", dir)
			continue
		}
		for _, imported := range p.Imports {
			path, ours := strings.CutPrefix(imported, module+"/")
			if !ours {
				continue
			}
			if !isIn(strings.TrimPrefix(path, "internal/"), allowed...) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

func TestThePreflightProgramLinksNoProduct(t *testing.T) {
	all := packages(t)
	linked := map[string]bool{}
	var link func(dir string)
	link = func(dir string) {
		linked[dir] = true
		for _, imported := range all[dir].Imports {
			if path, ours := strings.CutPrefix(imported, module+"/"); ours && !linked[path] {
				link(path)
			}
		}
	}
	link(".")
	link("sshlane")
	for dir := range linked {
		if isIn(strings.TrimPrefix(dir, "internal/"), products...) {
			t.Errorf("it links %s", dir)
		}
	}
}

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
