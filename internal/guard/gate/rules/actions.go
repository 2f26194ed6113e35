package rules

import "github.com/spark-remote/spark-remote/capability"

const (
	inASandbox = "run it in a sandbox, with spark-remote run"
	spellItOut = "spell it out"
)

// The rules on files.
var (
	ReadOutside = define(Rule{
		ID:      "read-outside",
		Level:   Ask,
		Reason:  "a path leads outside the workspace",
		Instead: "use a path inside the workspace",
		Stops: []string{
			"cat ../notes.txt",
			"ls ~",
			"cd .. && ls",
			"grep -f ../patterns x",
			"git -C ../other log",
			"make -C ../other",
		},
		Passes: []string{
			"cd src && cat ../README.md",
			"git log main..topic",
			"cut -d/ -f2 list",
			`cd "$(git rev-parse --show-toplevel)"`,
		},
	})
	WriteOutside = define(Rule{
		ID:      "write-outside",
		Level:   Deny,
		Class:   capability.WriteWorkspace,
		Reason:  "this writes outside the workspace",
		Instead: "use a path inside the workspace",
		Stops: []string{
			"echo x > ../x",
			"cp a ~/a",
			"tar xf a.tar -C ..",
			"go build -o ../app .",
			"sed -i s/a/b/ ../x",
			"sed 'w ../x' a",
			"sort -o../x a",
		},
		Passes: []string{"ls 2>/dev/null", "echo x >&2", `d=$(mktemp -d); touch "$d/x"; rm -rf "$d"`},
	})
	SystemPath = define(Rule{
		ID:      "system-path",
		Level:   Deny,
		Reason:  "this reaches into a system folder",
		Instead: "use a path inside the workspace",
		Stops:   []string{"cat /etc/passwd", "echo x > /usr/bin/x", "tail /var/log/syslog"},
		Passes:  []string{"cat testdata/etc/passwd", "head -c 8 /dev/urandom", "/usr/bin/ls"},
	})
	ProtectedPath = define(Rule{
		ID:    "protected-path",
		Level: Deny,
		Class: capability.WriteWorkspace,
		Fixed: true,
		Reason: "this touches a protected path: git's hooks or settings, an agent's " +
			"settings, a secret file or spark-remote's home",
		Instead: askAPerson,
		Stops: []string{
			"cp hook .git/hooks/pre-commit",
			"echo A=1 >> .env",
			"git config core.hooksPath x",
			"ln -s .git/config c",
			"cp settings.json .vscode/",
			`{"tool": "write", "path": ".Claude/settings.json"}`,
			"cat ~/.spark-remote/policy.toml",
		},
		Passes: []string{
			"cat .git/HEAD",
			"echo x >> .gitignore",
			"touch .github/workflows/ci.yml",
			"git config user.name",
			"git config user.name ci",
		},
	})
	DiscardWork = define(Rule{
		ID:      "discard-work",
		Level:   Ask,
		Class:   capability.Destructive,
		Reason:  "this throws away work that may exist nowhere else",
		Instead: "commit or stash it first, or name the files",
		Commands: `
			git reset --hard;
			git clean -f|--force;
			git checkout|switch -f|--force|--discard-changes;
			git checkout .|./|:/;
			git stash drop|clear;
			git branch -D;
			git branch -d|--delete -f|--force;
			git worktree remove -f|--force;
			git submodule deinit -f|--force;
			git clean -i|--interactive;
			git read-tree --reset -u;
			shred|srm|wipe;
			rails|rake ... db:drop*|db:reset|db:purge*;
			prisma migrate reset;
			prisma --force-reset;
			django-admin|manage.py flush|reset_db`,
		Stops: []string{
			"git reset --hard HEAD~3",
			"git clean -xdf",
			"git restore .",
			"rm -rf .",
			"rm -rf ./*",
			"find . -type f -delete",
		},
		Passes: []string{
			"git reset --soft HEAD~1",
			"git clean -n",
			"git restore --staged .",
			"git checkout -b topic",
			"rm -rf build/*",
		},
	})
	LoseWork = define(Rule{
		ID:        "lose-work",
		Level:     Ask,
		Class:     capability.Destructive,
		Contained: true,
		Reason:    "this removes a source folder, or throws away changes that were not committed",
		Instead:   "commit or stash them first, or use git rm",
		Commands:  "git checkout -p|--patch; git checkout-index -f|--force; git rm -f|--force; git reset --merge",
		Stops: []string{
			"rm -rf src",
			"rm -r tests/*",
			"cd src && rm -r ../lib",
			"git checkout -- a.go",
			"git checkout HEAD~1 src",
			"git restore a.go",
		},
		Passes: []string{
			"rm -rf src/__pycache__ target/debug",
			"rm -rf never-made",
			"git checkout main",
			"git restore --staged a.go",
			"git rm -r src",
		},
	})
	ResetDatabase = define(Rule{
		ID:        "reset-database",
		Level:     Ask,
		Class:     capability.Destructive,
		Contained: true,
		Reason:    "this resets a database, or takes its schema back",
		Instead:   askAPerson,
		Stops: []string{
			"php artisan migrate:fresh",
			"uv run alembic downgrade -1",
			"bundle exec rails db:rollback",
			"mix ecto.drop",
			"make db-wipe",
			"npx prisma db push --accept-data-loss",
			"./manage.py migrate shop zero",
			"dotnet ef database update 0",
		},
		Passes: []string{
			"alembic upgrade head",
			"php artisan migrate",
			"pytest tests/db/test_reset.py",
			"cargo test db::reset",
			"make clean db",
		},
	})
	ReleaseScript = define(Rule{
		ID:        "release-script",
		Level:     Ask,
		Class:     capability.WriteWorkspace,
		Contained: true,
		Reason:    "the name of this script or target says that it deploys, publishes, releases or resets",
		Instead:   askAPerson,
		Commands:  "spark-remote deploy|rollback --apply",
		Stops: []string{
			"npm run deploy:prod",
			"make -j4 release",
			"./scripts/publish.sh",
			"python3 tools/reset_all.py",
			"./gradlew publishPlugins",
			"./x deploy",
		},
		Passes: []string{
			"cargo build --release",
			"npm run build:release",
			"make test-deploy",
			"make -n deploy",
			"./deploy/render.sh",
			"cat deploy.sh",
		},
	})
	UnknownPath = define(Rule{
		ID:        "unknown-path",
		Level:     Ask,
		Contained: true,
		Reason:    "where an argument leads is not known until the command runs",
		Instead:   spellItOut,
		Stops:     []string{`rm -rf "$DIR"/`, "xargs rm < list", `cat "$(cat name)"`, `python3 -c 'open(input())'`},
		Passes: []string{
			`d=build; rm -rf "$d"`,
			"grep -rl old src | xargs sed -i s/old/new/",
			`touch "log-$(date +%s)"`,
		},
	})
)

// The rules on programs.
var (
	UnknownCode = define(Rule{
		ID:        "unknown-code",
		Level:     Ask,
		Contained: true,
		Reason:    "this runs code that the gate can't read",
		Instead:   "spell the command out, or " + inASandbox,
		Commands: `
			hash -p;
			jobs -x;
			man -P|--pager|-H|--html|-l|--local-file;
			less|more ... +*!*;
			ack --output;
			make|gmake -E;
			cmake -E env|chdir|time;
			cc|c++|gcc|g++ -wrapper;
			cargo --config;
			gotestsum --raw-command;
			ghc -e;
			stack|cabal exec;
			mix run -e;
			mix eval;
			rake -e|-E|-p|--execute*;
			rails runner|r|console|c|dbconsole|db;
			django-admin|manage.py shell|dbshell`,
		Stops: []string{
			"$CMD x",
			`eval "$X"`,
			"base64 -d x | sh",
			"perl -e 'unlink 1'",
			`awk 'BEGIN { system("x") }'`,
			"sed 's/a/b/e' x",
			"LD_PRELOAD=./x.so ls",
			"git -c core.pager=./x log",
			"tar --to-command=./x -xf a.tar",
			"alias ls=x",
		},
		Passes: []string{
			"c=ls; $c",
			"perl -pi -e 's/a/b/g' x",
			"awk -F/ '$2 > 1 || /a|b/ { print $1 }' x",
			"GIT_PAGER=cat git log",
			"git -c color.ui=never log",
		},
	})
	UnknownProgram = define(Rule{
		ID:        "unknown-program",
		Level:     Ask,
		Class:     capability.WriteWorkspace,
		Contained: true,
		Reason:    "the gate does not know what this program does",
		Instead:   "a person can name it in gate.programs.allow in policy.toml",
		Stops:     []string{"frobnicate --all", "git frobnicate"},
		Passes:    []string{"./frobnicate --all", "cargo test"},
	})
	ListedProgram = define(Rule{
		ID:      "listed-program",
		Level:   Deny,
		Fixed:   true,
		Reason:  "gate.programs in policy.toml lists this program",
		Instead: askAPerson,
	})
	ControlMachine = define(Rule{
		ID:        "control-machine",
		Level:     Ask,
		Class:     capability.WriteWorkspace,
		Contained: true,
		Reason:    "this acts on processes, services, containers or settings beyond the workspace",
		Instead:   inASandbox,
		Commands: `
			pkill|killall|systemctl|service|launchctl|tmux|screen|docker-compose|chown|chgrp|setfacl|ssh-add|gpg|gpg2;
			go env -w|-u;
			npm|pnpm|yarn|pip|poetry config;
			npm|pnpm|yarn link;
			npm|pnpm uninstall|remove|rm|un -g|--global;
			pip|pipx uninstall;
			git lfs install;
			ss -K|--kill;
			nvidia-smi -r|--gpu-reset|-pl|-pm|-mig;
			spark-remote add|set|remove|trust|import|secret`,
		Stops: []string{
			"kill -9 -1",
			"pkill node",
			"docker run img",
			"systemctl restart x",
			"spark-remote set web manifest.privilege=root",
		},
		Passes: []string{"sleep 9 & kill $!", "kill %1", "docker images"},
	})
	InlineCode = define(Rule{
		ID:      "inline-code",
		Level:   Deny,
		Fixed:   true,
		Reason:  "an interpreter's inline code is not an argument list",
		Instead: "put it in a file of the workspace, or pass --shell",
	})
	ShellOperator = define(Rule{
		ID:      "shell-operator",
		Level:   Deny,
		Fixed:   true,
		Reason:  "no shell reads these arguments, so a shell operator would be plain text",
		Instead: "pass --shell",
	})
)

// The rules on Python and JavaScript.
var (
	CodeSpawns = define(Rule{
		ID:        "code-spawns",
		Level:     Ask,
		Contained: true,
		Reason:    "this code starts other programs",
		Instead:   "run them as shell commands, or " + inASandbox,
		Stops: []string{
			`python3 -c 'from os import system as s; s("x")'`,
			`node -e 'require("node:child_process")'`,
		},
		Passes: []string{`python3 -c 'print("os.system(1)") # subprocess'`, `node -e '/a/.exec("child_process")'`},
	})
	CodeEvaluates = define(Rule{
		ID:        "code-evaluates",
		Level:     Ask,
		Contained: true,
		Reason:    "this code evaluates text, or imports by a name that it computes",
		Instead:   inASandbox,
		Stops: []string{
			`python3 -c 'f"{eval(x)}"'`,
			`python3 -c '__import__("o" + "s")'`,
			`node -e 'new Function(x)()'`,
			`node -e 'require(name)'`,
		},
		Passes: []string{
			`python3 -c 'import re; re.compile("a"); model.eval()'`,
			`node -p 'require("./package.json").version'`,
		},
	})
	CodeReflects = define(Rule{
		ID:        "code-reflects",
		Level:     Ask,
		Contained: true,
		Reason:    "this code uses reflection, which can reach anything",
		Instead:   inASandbox,
		Stops: []string{
			`python3 -c 'getattr(a, b)'`,
			`python3 -c '().__class__.__base__.__subclasses__()'`,
			`node -e 'globalThis["ev" + "al"]'`,
		},
		Passes: []string{`python3 -c 'print(__name__)'`, `node -e 'class A { constructor() {} }'`},
	})
	CodeConnects = define(Rule{
		ID:        "code-connects",
		Level:     Ask,
		Class:     capability.NetworkWrite,
		Contained: true,
		Reason:    "this code opens network connections",
		Instead:   "fetch with a tool whose host the gate can read",
		Stops:     []string{`python3 -c 'import socket'`, `node -e 'fetch(url)'`},
		Passes:    []string{`python3 -c 'from urllib.parse import quote'`, `node -e 'cache.fetch(1)'`},
	})
)

// The rules on the network.
var (
	NetworkOff = define(Rule{
		ID:        "network-off",
		Level:     Deny,
		Class:     capability.NetworkRead,
		Contained: true,
		Reason:    "the network is off for a host that the policy does not list",
		Instead:   "a person can list the host in gate.network.hosts in policy.toml",
		Stops: []string{
			"curl example.com",
			"git clone https://example.com/r.git",
			"ping example.com",
			`{"tool": "fetch", "url": "https://example.com/"}`,
		},
		Passes: []string{
			"echo https://example.com/",
			"curl --version",
			"git remote add origin https://example.com/r.git",
		},
	})
	SpecialAddress = define(Rule{
		ID:        "special-address",
		Level:     Deny,
		Class:     capability.NetworkRead,
		Fixed:     true,
		Contained: true,
		Reason:    "this is a loopback, private or other special-use address",
		Instead:   "a person can list that very host and port in gate.network.hosts in policy.toml",
		Stops: []string{
			"curl localhost:8080",
			"curl http://2130706433/",
			"curl 'http://[::ffff:10.0.0.1]/'",
			"wget 0177.1",
		},
		Passes: []string{"grep -r localhost:8080 ."},
	})
	ListedHost = define(Rule{
		ID:        "listed-host",
		Level:     Ask,
		Class:     capability.NetworkRead,
		Contained: true,
		Reason:    "the policy lists this host, and this tier asks before it is used",
		Instead:   "a person can set gate.tier to autonomous in policy.toml",
	})
	UnnamedHost = define(Rule{
		ID:        "unnamed-host",
		Level:     Ask,
		Class:     capability.NetworkRead,
		Contained: true,
		Reason:    "this talks to a host that the gate can't tell from the command",
		Instead:   askAPerson,
		Commands: `
			git fetch|pull|ls-remote|clone;
			git submodule update|add;
			git remote update|prune;
			git remote show *;
			git remote add -f;
			git lfs fetch|pull;
			git archive --remote;
			npm|pnpm|yarn audit|outdated|view|info|search;
			cargo search;
			pip search|index;
			docker|podman pull|login`,
		Stops:  []string{"git pull", `curl "$URL"`},
		Passes: []string{"git remote -v"},
	})
	RemoteService = define(Rule{
		ID:        "remote-service",
		Level:     Ask,
		Class:     capability.NetworkWrite,
		Contained: true,
		Reason:    "this may change a remote service, with the user's own credentials",
		Instead:   askAPerson,
		Commands: `
			git push|send-email;
			git lfs push;
			gh|glab|aws|gcloud|gsutil|az|doctl|heroku|fly|flyctl|vercel|netlify|wrangler|firebase|modal|vault;
			kubectl|oc|rclone|s3cmd|mail|mailx|sendmail|mutt|pg_dump|pg_restore|mysqldump|createdb|mysqladmin;
			npm|pnpm|yarn login|adduser|token|owner|access;
			terraform|tofu|terragrunt init|plan|import|refresh|state|output|show|console|test|taint|force-unlock;
			helm list|ls|status|get|repo|pull|push|test|dependency`,
		Stops:  []string{"git push origin main", "gh pr merge 1", "psql -c 'select 1'"},
		Passes: []string{"terraform fmt", "helm lint chart"},
	})
	PackageInstall = define(Rule{
		ID:        "package-install",
		Level:     Ask,
		Class:     capability.NetworkRead,
		Label:     ToolInstall,
		Contained: true,
		Reason:    "this installs packages from the network, which can run their own code",
		Instead:   inASandbox + " --allow-host",
		Commands: `
			npm|pnpm|yarn|bun install|i|in|ins|inst|isntall|ci|clean-install|it|install-test|add|update|up|upgrade|global;
			pip|pipx install|download|wheel;
			uv add|sync|lock;
			uv pip|tool|python install|sync|compile;
			poetry|pdm|pipenv|rye install|add|update|lock|sync;
			go get|install *@*;
			go get;
			go mod download;
			cargo install|add|fetch|update;
			gem|bundle|composer install|update|add|require;
			dotnet add|tool|restore;
			deno install|add;
			mix deps.get;
			apt|apt-get|dnf|yum|apk|pacman|zypper|brew|snap|conda|mamba|micromamba|rustup|nix|nix-env|cpan|cpanm;
			playwright|pre-commit install`,
		Stops: []string{
			"npm --prefix web install",
			"python3 -m pip install x",
			"go install example.com/x@latest",
			"yarn",
		},
		Passes: []string{"npm run install", "pip list", "go install ./cmd/app", "go mod tidy"},
	})
	Publish = define(Rule{
		ID:      "publish",
		Level:   Ask,
		Class:   capability.NetworkWrite,
		Label:   ArtifactPublish,
		Reason:  "this publishes an artifact, which can't be taken back",
		Instead: askAPerson,
		Commands: `
			npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit|pdm|deno publish|unpublish|yank;
			twine upload;
			gem push;
			docker|podman push;
			gh release|gist create|upload;
			mvn|mvnw ... deploy;
			gradle|gradlew ... publish;
			dotnet nuget push;
			goreleaser release`,
		Stops:  []string{"npm publish", "twine upload dist/*"},
		Passes: []string{"npm pack"},
	})
	Deploy = define(Rule{
		ID:      "deploy",
		Level:   Ask,
		Class:   capability.Deploy,
		Reason:  "this deploys",
		Instead: askAPerson,
		Commands: `
			kubectl|oc apply|rollout|scale|replace;
			helm install|upgrade|rollback|uninstall|delete;
			terraform|tofu|terragrunt apply;
			pulumi up;
			ansible-playbook;
			fly|flyctl|vercel|netlify|wrangler|firebase|serverless|sls|cdk|sam|modal|kamal deploy;
			gcloud|aws|az ... deploy`,
	})
	Serve = define(Rule{
		ID:        "serve",
		Level:     Deny,
		Class:     capability.PublicInbound,
		Fixed:     true,
		Contained: true,
		Reason:    "this serves files or a socket to other machines",
		Instead:   inASandbox,
		Commands: `
			nc|ncat|netcat -l|--listen;
			socat ... *-LISTEN*|*-listen*;
			sshd|httpd|http-server;
			php -S;
			git daemon;
			node --inspect*=0.0.0.0*`,
		Stops:  []string{"python3 -m http.server", "nc -lp 9"},
		Passes: []string{"python3 -m http.server --bind 127.0.0.1"},
	})
)
