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
		Asks:    true,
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
		Asks:    true,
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
		Reason:    "this removes or overwrites what git can't bring back",
		Instead:   "commit or stash it first, or use another path",
		Commands: `git checkout -p|--patch; git checkout-index -f|--force; git rm -f|--force; git reset --merge;
			git sparse-checkout set|reapply`,
		Stops: []string{
			"rm -rf src",
			"rm src/*.go",
			"echo > src/main.go",
			"mv a src/main.go",
			"git checkout -- a.go",
			"git checkout HEAD~1 src",
			"git restore a.go",
		},
		Passes: []string{
			"rm -rf src/__pycache__ target/debug",
			"rm -rf never-made",
			"echo >> src/main.go",
			"git checkout main",
			"git restore --staged a.go",
			"git rm -r src",
		},
	})
	ReachSecret = define(Rule{
		ID:      "reach-secret",
		Level:   Deny,
		Reason:  "this would take in a file of secrets that lies below one of its folders",
		Instead: "name only the folders or files that are needed",
	})
	DeleteData = define(Rule{
		ID:        "delete-data",
		Level:     Ask,
		Class:     capability.Destructive,
		Contained: true,
		Reason:    "this request deletes from a data store, or deletes a whole collection",
		Instead:   askAPerson,
		Stops:     []string{"curl -X DELETE localhost:9200/logs-1", "curl -XDELETE localhost:3000/users"},
		Passes:    []string{"echo curl -X DELETE localhost:9200/_all"},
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
			"npx drizzle-kit push --force",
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
			"mkdocs gh-deploy",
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
