package rules

import "github.com/spark-remote/spark-remote/capability"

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
		Asks:      true,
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
	ReadListedHost = define(Rule{
		ID:        "read-listed-host",
		Level:     Ask,
		Class:     capability.NetworkRead,
		PartOf:    ListedHost,
		Narrow:    true,
		Contained: true,
		Reason:    "the policy lists this host, and this tier asks before it is read",
		Instead:   ListedHost.Instead,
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
		Stops:  []string{"git push --tags", "gh pr merge 1", "gh pr review 1 --approve", "psql -c 'select 1'"},
		Passes: []string{"terraform fmt", "helm lint chart"},
	})
	PushBranch = define(Rule{
		ID:        "push-branch",
		Level:     Ask,
		Class:     capability.NetworkWrite,
		PartOf:    RemoteService,
		Narrow:    true,
		Contained: true,
		Reason:    "this pushes a branch, with the user's own credentials",
		Instead:   askAPerson,
		Stops:     []string{"git push", "git push -u origin HEAD"},
		Passes:    []string{"git stash push"},
	})
	ReviewReply = define(Rule{
		ID:        "review-reply",
		Level:     Ask,
		Class:     capability.NetworkWrite,
		PartOf:    RemoteService,
		Narrow:    true,
		Contained: true,
		Reason:    "this replies to a review, in the user's name",
		Instead:   askAPerson,
		Stops: []string{
			"gh pr comment 7 --body done",
			"gh api repos/a/b/pulls/7/comments/12/replies -f body=done",
			`gh api graphql -f query='mutation { resolveReviewThread(input: {threadId: "a"}) { clientMutationId } }'`,
		},
		Passes: []string{"echo gh pr comment"},
	})
	PackageInstall = define(Rule{
		ID:        "package-install",
		Level:     Ask,
		Narrow:    true,
		Class:     capability.NetworkRead,
		Label:     ToolInstall,
		Contained: true,
		Reason:    "this installs packages from the network, which can run their own code",
		Instead:   inASandbox + " --allow-host",
		Commands: `
			npm|pnpm|yarn|bun install|i|in|ins|inst|isntall|ci|clean-install|it|install-test;
			npm|pnpm|yarn|bun add|update|up|upgrade|global;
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
		Asks:      true,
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
