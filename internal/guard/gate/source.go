package gate

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

var (
	// A build, a test or an install makes these again.
	outputNames = pathname.Split(`node_modules bower_components vendor deps pods dist dist-* build build-* build_*
		builds _build cmake-build-* out output target bin obj gen generated __generated__ _site site coverage
		htmlcov test-results playwright-report storybook-static artifacts tmp tmp-* tmp_* *-tmp temp scratch*
		.scratch log logs cache *cache *cache__ venv *venv env *.egg-info .eggs deriveddata .next .nuxt .output
		.svelte-kit .turbo .vite .astro .angular .docusaurus .gradle .tox .nox .terraform .build .dart_tool
		.nyc_output .hypothesis .stack-work .zig-cache zig-out .venv* .tmp`)
	// These are taken for source even where the gate can't see the folder.
	sourceNames = pathname.Split("src source lib app apps pkg packages internal cmd crates include test tests " +
		"spec docs scripts migrations components")
)

// isSourceFolder takes a path below the workspace that is removed with all that is in it.
func (r *review) isSourceFolder(relative string) bool {
	// src/* is as good as src.
	parts := strings.Split(relative, "/")
	for len(parts) > 0 && strings.Trim(parts[len(parts)-1], "*") == "" {
		parts = parts[:len(parts)-1]
	}
	relative = strings.Join(parts, "/")
	elements := pathname.Elements(relative)
	if len(elements) == 0 || pathname.Within(outputNames, elements) {
		return false
	}
	isSource := isDir(r.scope.workspace+"/"+relative) || pathname.Within(sourceNames, elements[len(elements)-1:])
	return isSource && !r.isIgnored(elements)
}

// isIgnored reads only the plain lines of the workspace's own .gitignore.
func (r *review) isIgnored(elements []string) bool {
	text, _ := textfile.Load(r.scope.workspace+"/.gitignore", 256<<10)
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
		line = strings.TrimSpace(line)
		pattern := pathname.Elements(strings.TrimPrefix(line, "**/"))
		if len(pattern) == 0 || strings.Trim(line, "*/") == "" {
			return false
		}
		within := elements
		if strings.HasPrefix(line, "/") {
			within = elements[:min(len(pattern), len(elements))]
		}
		return pathname.Within([]pathname.Pattern{pattern}, within)
	})
}
