package programs

import (
	"strings"
	"sync"
)

type follower = func(call) word

// builder is how a program that runs the workspace's own code is read, and so one that is not known at all.
var builder = usage{
	operands: Mention, single: true, builds: true,
	text: `-k -j -run -bench -skip -fuzz -tags -ldflags -gcflags -I -L -isystem --grep --filter --match --regex
		--message --format --pattern --testNamePattern --exclude --ignore --ignore-pattern --include --features
		--base --base-href --baseURL --public-url --route`,
	write: "-o -out -coverprofile -cpuprofile -memprofile --out --output --outfile --outFile --outdir " +
		"--outDir --out-dir --output-dir --target-dir --junitxml",
	chdir: "-C --directory --cwd",
	runs:  "-exec -toolexec -vettool --eval --exec --node-options --script-shell",
}

const builders = `cmake ctest ninja meson bazel buck2 mage scons autoconf automake autoreconf pkg-config
	cc c++ gcc g++ clang clang++ clang-format clang-tidy cppcheck as ld ar ranlib strip gcov lcov zig nim swift
	swiftc swiftlint xcodebuild gofmt gofumpt goimports golint golangci-lint staticcheck govulncheck gopls
	gotestsum mockgen stringer benchstat sqlc buf protoc goreleaser cargo rustc rustfmt rustdoc wasm-pack java
	javac jar kotlinc mvn mvnw gradle gradlew ant sbt scala scalac lein dotnet msbuild pytest py.test tox nox
	coverage mypy pyright ruff black isort flake8 pylint pyflakes bandit yapf autopep8 sphinx-build mkdocs pip
	pipx twine flit pre-commit alembic django-admin virtualenv tsc eslint prettier biome oxlint stylelint jest
	vitest mocha ava playwright cypress webpack vite rollup esbuild parcel babel swc next nuxt astro ng turbo nx
	lerna gulp grunt sass postcss tailwindcss prisma markdownlint rake rspec rubocop rails gem composer phpunit
	phpstan mix rebar3 ghc cabal stack dune dart flutter shellcheck shfmt bats hadolint yamllint actionlint
	codespell ctags hugo jekyll doxygen pandoc dot pdflatex latexmk terraform tofu tflint helm kustomize`

var (
	grep = usage{
		operands: Read,
		pattern:  "-e --regexp -f --file --files --type-list",
		read:     "-f --file --exclude-from --ignore-file",
		runs:     "--pre --hostname-bin --pager",
		text: "-e --regexp -m -A -B -C --max-count --context --exclude --exclude-dir --label " +
			"-d --directories --type --type-not --replace --max-depth --sort",
	}
	reads = usage{operands: Read, text: "--label --format --lines --bytes", runs: "--files0-from"}
	looks = usage{operands: Look, text: "--format --printf --exclude --ignore --time-style"}
)

func (u usage) withText(options string) usage {
	u.text += " " + options
	return u
}

// catalogue has every program that is known, by its bare name. It is set in init, since its entries lead back to it.
var catalogue func() map[string]follower

func init() { catalogue = sync.OnceValue(newCatalogue) }

func newCatalogue() map[string]follower {
	all := make(map[string]follower, 512)
	add := func(names string, follow follower) {
		for name := range strings.FieldsSeq(names) {
			all[name] = follow
		}
	}
	add(builders, builder.follow)
	add("make gmake", call.make)
	add("just", call.just)
	add("task", call.task)
	add("nyc c8", call.coverage)
	add("go", call.goTool)
	add("git", call.git)

	add("true false : sleep wait jobs hash type whereis man help clear tput "+
		"sync umask ulimit return break continue", silent)
	add("shopt", call.shopt)
	add("expr factor cal uptime free df lscpu lsblk locale getconf tty groups who w pgrep pidof "+
		"lsof ss netstat top vmstat nvidia-smi tr yes",
		func(c call) word { return c.output() })
	add("whoami id uname nproc arch uuidgen hostname", call.token)
	add("date", call.date)
	add("seq", call.seq)
	add("echo", call.echo)
	add("printf", call.printf)
	add("pwd basename dirname realpath readlink which", call.pathTool)
	add("mktemp", call.mktemp)
	add("printenv", call.printenv)
	add("ps", call.ps)
	add("kill", call.kill)
	add("alias enable bind complete compgen fc", func(c call) word { c.Opaque(c.output()); return c.output() })

	add("cd test [ du lsattr getfacl namei", looks.follow)
	add("stat", looks.withText("-c").follow)
	add("ls dir eza exa", call.ls)
	add("tree", usage{operands: Look, text: "-I -P -L", write: "-o"}.follow)
	add("cat", call.cat)
	add("head tail tac", lineFilter(reads.withText("-n -c")))
	add("sort shuf", lineFilter(usage{
		operands: Read,
		text:     "-t -k --key --field-separator",
		write:    "-o --output -T",
		runs:     "--compress-program --files0-from",
	}))
	add("uniq xxd", call.inputThenOutput)
	add("wc", call.wc)
	add("cut paste", reads.withText("-d -f -c --delimiter --fields --output-delimiter").follow)
	add("column nl", reads.withText("-s").follow)
	add("join", reads.withText("-t").follow)
	add(`bc less more bat od hexdump strings file cmp comm rev fold fmt expand unexpand pr tsort
		cksum sum md5sum md5 shasum sha1sum sha256sum sha512sum b2sum zcat bzcat xzcat zipinfo nm objdump readelf
		size cloc tokei scc`, reads.follow)
	add("diff colordiff", call.diff)
	add("base64 base32 basenc iconv xmllint", usage{operands: Read, write: "-o --output", text: "--xpath"}.follow)
	add("grep egrep fgrep zgrep ag ack", grep.search)
	add("rg", grep.withText("-t -T -r -E -M -j --color").search)
	add("jq yq gojq", call.jq)
	add("find", call.find)
	add("fd fdfind", usage{
		operands: Look,
		pattern:  "--",
		text:     "-e -t -d -E",
		runs:     "-x -X --exec --exec-batch --search-path --base-directory",
	}.follow)
	add("sed gsed", call.sed)
	add("awk gawk mawk nawk", call.awk)

	add("touch", usage{operands: Write, text: "-d -t --date", read: "-r --reference"}.follow)
	add("truncate", call.truncate)
	add("apply_patch applypatch", call.applyPatch)
	add("mkdir mkfifo", usage{operands: Write, text: "-m --mode"}.follow)
	add("dos2unix unix2dos", usage{operands: Write}.follow)
	add("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd", call.compress)
	add("split csplit", usage{operands: Write, runs: "--filter"}.follow)
	add("patch", call.patch)
	add("rm rmdir unlink shred srm wipe rimraf del-cli", call.remove)
	add("cp mv ln install", call.copy)
	add("chmod", call.chmod)
	add("tee", call.tee)
	add("dd", call.dd)
	add("tar gtar bsdtar", call.tar)
	add("zip unzip", call.zip)

	addWrappers(add)
	add("sh bash dash ash zsh ksh mksh", call.shellProgram)
	add("source .", call.source)
	add("python pypy py", call.python)
	add("node nodejs tsx ts-node", call.node)
	add("perl ruby php lua rscript julia elixir fish csh tcsh pwsh", call.otherInterpreter)
	add("npm pnpm yarn bun deno uv poetry pdm pipenv hatch rye bundle", call.packageManager)
	add("npx pnpx bunx", call.npx)
	add("pip pipx cargo gem", call.installer)
	add("docker podman nerdctl", call.docker)
	add("spark-remote", call.sparkRemote)
	add("psql mysql mariadb sqlite3 duckdb sqlcmd clickhouse-client cqlsh "+
		"redis-cli valkey-cli mongo mongosh", call.database)

	add("curl", call.curl)
	add("wget", call.wget)
	add("http https xh aria2c lynx w3m links", call.httpClient)
	add("ssh autossh sftp ftp tftp telnet nc ncat netcat", call.remoteSession)
	add("scp rsync", call.remoteCopy)
	add("ping ping6 traceroute tracepath mtr dig nslookup host drill whois nmap ssh-keyscan", call.lookUp)
	add("openssl", call.openssl)
	return all
}

func silent(call) word { return word{} }
