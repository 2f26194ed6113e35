package programs

import (
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// developerTools work on the project's own files. They are read as builders are.
const developerTools = `
	air ginkgo mockery wire swag oapi-codegen counterfeiter moq goyacc templ gosec
	revive errcheck gci golines deadcode ineffassign misspell
	gocov go-junit-report go-licenses richgo dlv tinygo easyjson gqlgen
	kubebuilder kubeconform kubeval kube-score conftest opa cue
	goose dbmate atlas migrate sqlx diesel flyway liquibase knex sequelize sequelize-cli typeorm drizzle-kit aerich
	maturin mdbook trunk cross wasm-bindgen wasm-opt wasmtime cbindgen bindgen taplo typos grcov
	sccache ccache tauri dx rust-analyzer critcmp flamegraph clippy-driver
	ty pyrefly basedpyright pytype pyre pydocstyle pycodestyle pyupgrade
	autoflake docformatter vulture radon xenon interrogate deptry
	pip-compile pip-audit pipdeptree safety behave robot nose2 nosetests trial stestr
	mutmut hypothesis pybabel cython pyinstaller cibuildwheel
	pdoc sphinx-autobuild sphinx-apidoc jupyter jupytext nbqa nbstripout quarto
	towncrier scriv stubgen stubtest pyproject-build check-manifest
	fastapi uvicorn gunicorn hypercorn daphne flask streamlit celery poe invoke inv
	doit pants prek hk lefthook husky lint-staged commitlint
	tsup tsdown tsgo vue-tsc svelte-check svelte-kit vue-cli-service react-scripts
	nest nuxi remix gatsby eleventy docusaurus vitepress vuepress
	storybook expo react-native metro rspack rsbuild rolldown unbuild
	microbundle terser uglifyjs browserify lessc nodemon
	karma jasmine tap tape uvu wdio testcafe nightwatch cucumber cucumber-js standard
	xo oxfmt dprint knip depcheck madge depcruise publint attw
	typedoc jsdoc api-extractor size-limit syncpack changeset cspell remark
	textlint vale lychee markdownlint-cli2 mdformat mdl htmlhint
	graphql-codegen openapi-typescript openapi-generator openapi-generator-cli
	redocly spectral shadcn moon rush wireit node-gyp napi
	standardrb reek brakeman erb_lint erblint srb tapioca steep yard rdoc puma rackup guard middleman appraisal
	pest pint psalm phpcs phpcbf php-cs-fixer rector infection behat
	phpmd phpspec phpbench paratest codecept grumphp
	ktlint ktfmt detekt checkstyle scalafmt scala-cli mill groovy kotlin
	clj clojure bb clj-kondo javadoc javap jdeps
	swiftformat swift-format xcodegen xcbeautify xcpretty tuist melos csharpier fantomas
	bazelisk buildifier gazelle gn bmake qmake xmake premake5 conan emcc emcmake bear
	scan-build run-clang-tidy iwyu gcovr genhtml llvm-cov llvm-profdata
	nasm yasm bison flex m4 swig gfortran nvcc libtool libtoolize aclocal
	autoheader ldd otool c++filt addr2line dwarfdump objcopy
	hlint ormolu fourmolu hpack runghc opam ocamlformat erlc dialyzer gleam
	crystal shards nimble dub v odin elm spago raco sbcl
	busted luacheck stylua selene prove perltidy perlcritic shellspec bashate
	terraform-docs tfsec checkov ansible-lint cfn-lint semgrep ast-grep zizmor reuse
	addlicense editorconfig-checker treefmt nixfmt alejandra
	pg_isready sqlfluff squawk protolint flatc thrift capnp tree-sitter asciidoctor zola
	typst tectonic xelatex lualatex bibtex plantuml mmdc msgfmt xgettext
	forge anvil hardhat anchor solc pio platformio west verilator iverilog yosys godot earthly`

// remoteTools are no project's own tools, whatever launches them.
const remoteTools = "claude codex gemini opencode copilot cursor cursor-agent ansible fab cap kamal " +
	"pulumi supabase stripe railway hg svn jj"

// harmlessVerbs say what a tool that the gate does not know is asked to do.
const harmlessVerbs = "check lint fmt format test build compile validate typecheck analyze analyse generate bench"

// isDeveloperTool is true for a tool that is listed, that the project has installed, or whose name or verb says what
// it is.
func (c call) isDeveloperTool() bool {
	if listed(remoteTools, c.name) {
		return false
	}
	if listed(developerTools, c.name) || c.hasOwnCopy(c.name) || listed(harmlessVerbs, firstText(c.args)) {
		return true
	}
	endings := []string{"lint", "linter", "fmt", "-format", "-gen", "codegen", "-check", "-checker", "-test", "-cov"}
	isLLVMTool := strings.HasPrefix(c.name, "clang-") || strings.HasPrefix(c.name, "llvm-")
	return isLLVMTool || hasAnySuffix(c.name, endings...)
}

// hasOwnCopy reports whether the project's declared dependencies hold a program.
func (c call) hasOwnCopy(name string) bool {
	if strings.ContainsAny(name, "/@") || !c.cmd.Dir.Known() || listed(remoteTools, name) {
		return false
	}
	for _, folder := range []string{c.cmd.Dir.Text, c.Workspace} {
		for _, tools := range []string{"node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"} {
			if c.exists(shellscan.Literal(path.Join(folder, tools, name))) {
				return true
			}
		}
	}
	return false
}

// isNoPath is true for a word that only looks like a path: a build label, or where a later install would go.
func (c call) isNoPath(w word) bool {
	isBazel := listed("bazel bazelisk buck2", c.name)
	isLabel := isBazel && strings.HasPrefix(w.Text, "//") && !strings.Contains(w.Text, "/../")
	return isLabel || (c.name == "configure" && listed("/usr /usr/local /etc /var", w.Text))
}
