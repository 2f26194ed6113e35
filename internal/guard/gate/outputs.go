package gate

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
)

// This file says what a build, a test or an install makes again.

var (
	// dependencyNames hold other people's code, or a tool's cache.
	dependencyNames = pathname.Split(`node_modules bower_components site-packages venv .venv* __pycache__ .*_cache
		.cache .*-cache .tox .nox .gradle .terraform .next .nuxt .svelte-kit .turbo .dart_tool .stack-work`)
	outputNames = pathname.Split(`dist dist-* _build cmake-build-* __generated__ _site htmlcov test-results
		playwright-report storybook-static .scratch *venv *.egg-info .eggs deriveddata .output .vite .astro .angular
		.docusaurus .build .nyc_output .hypothesis zig-out .tmp`)
	// wordNames are also used for source. They count at the top of a checkout, and wherever git ignores them.
	wordNames = pathname.Split(`build build-* build_* builds target vendor deps pods out output bin obj gen generated
		site coverage artifacts tmp tmp-* tmp_* *-tmp temp scratch* log logs cache *-cache *_cache`)
	outputFiles = pathname.Split(`*.o *.a *.so *.dylib *.dll *.exe *.pyc *.pyo *.class *.whl *.log *.tmp *.pid
		*.orig *.rej *.prof *.pprof *.tsbuildinfo *.gcda *.gcno a.out nohup.out cover*.out coverage.xml
		coverage.html coverage.json coverage.txt .coverage .coverage.* lcov.info junit.xml .eslintcache .ds_store
		thumbs.db stamp-h*`)
	// A tool puts one of these in a folder that it can make again.
	outputMarks = []string{"CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"}
	// programMarks start a compiled program: ELF, and Mach-O.
	programMarks = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}
)

func isNamed(list []pathname.Pattern, name string) bool {
	return pathname.Within(list, pathname.Elements(path.Base(name)))
}

// isOutputFolder is false for a folder with committed files, whatever its name.
func (d *disk) isOutputFolder(folder string) bool {
	isMarked := slices.ContainsFunc(outputMarks, func(mark string) bool { return exists(folder + "/" + mark) })
	isSure := isMarked || isNamed(dependencyNames, folder) || isNamed(outputNames, folder)
	if !isSure && !isNamed(wordNames, folder) {
		return false
	}
	repository := d.checkoutOf(path.Dir(folder))
	if repository == nil {
		return true
	}
	committed, _ := repository.Children(folder)
	isContent := func(name string) bool { return name != ".keep" && name != ".gitkeep" && name != ".gitignore" }
	if slices.ContainsFunc(committed, isContent) {
		return false
	}
	isAtTop := path.Dir(folder) == repository.Top || path.Dir(folder) == d.scope.workspace
	return isSure || isAtTop || repository.Ignores(folder)
}

// inOutputFolder looks at the folders above a path, up to its checkout or its root.
func (d *disk) inOutputFolder(name string) bool {
	folder := path.Dir(name)
	inside, isKnown := d.outputs[folder]
	if isKnown {
		return inside
	}
	if _, relative, inScope := rootAmong(d.scope.roots, folder); inScope && relative != "" && !exists(folder+"/.git") {
		inside = d.isOutputFolder(folder) || d.inOutputFolder(folder)
	}
	d.outputs[folder] = inside
	return inside
}

// isOutputFile takes a plain file.
func isOutputFile(name string) bool {
	if isNamed(outputFiles, name) {
		return true
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return slices.Contains(programMarks, string(start))
}

// holdsRepository looks only near the top of an output folder. Deeper ones are a build's own clones.
func holdsRepository(folder string) bool {
	children, _ := os.ReadDir(folder)
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		return strings.EqualFold(child.Name(), ".git") || (child.IsDir() && exists(folder+"/"+child.Name()+"/.git"))
	})
}
