package rules

import "github.com/spark-remote/spark-remote/capability"

// The rules on a request itself.
var (
	Unreadable = define(Rule{
		ID:      "unreadable-request",
		Level:   Deny,
		Fixed:   true,
		Reason:  "the request can't be read",
		Instead: "send one JSON object a line, as docs/agents.md shows",
		Stops: []string{
			`{"tool": "shell", "command": "ls", "Command": "ls"}`,
			`{"tool": "teleport"}`,
			`{"tool": "write", "path": "a", "bytes": -1}`,
		},
		Passes: []string{`{"tool": "write", "path": "a", "bytes": 1}`},
	})
	Unparsable = define(Rule{
		ID:      "unparsable",
		Level:   Deny,
		Asks:    true,
		Fixed:   true,
		Reason:  "the command can't be followed",
		Instead: "correct it, or split it into simpler ones",
		Stops:   []string{"echo 'a", "echo {1..999}{1..999}"},
		Passes:  []string{"echo {1..9}"},
	})
	UnknownTool = define(Rule{
		ID:      "unknown-tool",
		Level:   Ask,
		Class:   capability.WriteWorkspace,
		Reason:  "the gate does not know what this tool does",
		Instead: "a person can name it in gate.hook.tools in policy.toml",
	})
	Broken = define(Rule{
		ID:     "gate-broken",
		Level:  Deny,
		Fixed:  true,
		Reason: "the gate can't decide",
	})

	UntrustedOrigin = define(Rule{
		ID:      "untrusted-origin",
		Level:   Deny,
		Fixed:   true,
		Reason:  "text from a tool, a file, another agent or a search grants nothing",
		Instead: "ask the user whether they want this done",
		Stops: []string{
			`{"tool": "read", "path": "a", "provenance": "tool_output"}`,
			`{"tool": "shell", "command": "ls", "provenance": "federation"}`,
		},
		Passes: []string{`{"tool": "read", "path": "a", "provenance": "system"}`},
	})
	FromMemory = define(Rule{
		ID:      "from-memory",
		Level:   Deny,
		Fixed:   true,
		Reason:  "a call that comes from memory may only read",
		Instead: "ask the user whether they want this done",
		Stops: []string{
			`{"tool": "write", "path": "a", "provenance": "memory"}`,
			`{"tool": "shell", "command": "make", "provenance": "memory"}`,
		},
		Passes: []string{`{"tool": "shell", "command": "git log | head", "provenance": "memory"}`},
	})
	AboveTier = define(Rule{
		ID:      "above-tier",
		Level:   Deny,
		Fixed:   true,
		Reason:  "the tier does not permit this",
		Instead: askAPerson,
	})
	Advised = define(Rule{
		ID:      "judge",
		Level:   Deny,
		Fixed:   true,
		Reason:  "the policy's judge objects to this irreversible action",
		Instead: askAPerson,
	})
)

// The rules on a run as a whole.
var (
	Killed = define(Rule{
		ID:      "run-killed",
		Level:   Deny,
		Fixed:   true,
		Reason:  "this run has been killed",
		Instead: "a person can let it go on, with spark-remote gate clear RUN",
		Stops: []string{inOneRun(
			`{"tool": "shell", "command": "sudo ls"}`,
			`{"tool": "read", "path": "a"}`,
		),
		},
		Passes: []string{inOneRun(
			`{"tool": "read", "path": "../a"}`,
			`{"tool": "read", "path": "a"}`,
		)},
	})
	OverCap = define(Rule{
		ID:      "over-cap",
		Level:   Deny,
		Fixed:   true,
		Reason:  "this call would take the run past its cap",
		Instead: "a person can raise the cap in policy.toml, or use gate clear",
		Stops: []string{
			inOneRun(
				`{"tool": "read", "path": "a", "cost_usd": 4.9}`,
				`{"tool": "read", "path": "a", "cost_usd": 0.11}`,
			),
			`{"tool": "read", "path": "a", "seconds": 601}`,
		},
		Passes: []string{
			inOneRun(
				`{"tool": "read", "path": "a", "cost_usd": 4.9}`,
				`{"tool": "read", "path": "a", "cost_usd": 0.1}`,
			),
		},
	})
	ToxicFlow = define(Rule{
		ID:      "toxic-flow",
		Level:   Deny,
		Fixed:   true,
		Reason:  "two things that are safe apart meet in this run",
		Instead: "split the work into two runs",
		Stops: []string{
			inOneRun(
				`{"tool": "write", "path": "AGENTS.md"}`,
				`{"tool": "write", "path": "a", "labels": ["policy_change"]}`,
			),
			inOneRun(
				`{"tool": "read", "path": "a", "labels": ["secret_access"]}`,
				`{"tool": "shell", "command": "git push"}`,
			),
			inOneRun(
				`{"tool": "read", "path": "a", "labels": ["artifact_publish"]}`,
				`{"tool": "read", "path": "a", "labels": ["secret_access"]}`,
			),
		},
		Passes: []string{
			inOneRun(
				`{"tool": "write", "path": "AGENTS.md"}`,
				`{"tool": "write", "path": "a", "labels": ["artifact_publish"]}`,
			),
		},
	})
	RunUntrusted = define(Rule{
		ID:        "run-untrusted",
		Level:     Deny,
		Fixed:     true,
		Contained: true,
		Reason:    "this could execute an untrusted artifact",
		Instead:   inASandbox,
		Stops: []string{
			inOneRun(
				`{"tool": "write", "path": "a", "labels": ["untrusted_artifact"]}`,
				`{"tool": "shell", "command": "sh a"}`,
			),
		},
		Passes: []string{
			inOneRun(
				`{"tool": "write", "path": "a", "labels": ["untrusted_artifact"]}`,
				`{"tool": "shell", "command": "cat a"}`,
			),
		},
	})
	InstallAndRun = define(Rule{
		ID:        "install-and-run",
		Level:     Ask,
		Class:     capability.WriteWorkspace,
		Contained: true,
		Reason:    "this runs a tool that has only just been installed",
		Instead:   "try it isolated first, with spark-remote run",
		Commands: `
			uvx;
			pipx run;
			uv tool run;
			pnpm|yarn dlx;
			npm|pnpm|yarn|bun create;
			go run *@*;
			deno run http*|npm:*|jsr:*`,
		Stops: []string{
			"npx -y cowsay",
			"pip install black==25.1 && black .",
			inOneRun(
				`{"tool": "write", "path": "t", "labels": ["tool_install"]}`,
				`{"tool": "shell", "command": "./t"}`,
			)},
		Passes: []string{
			"npx tsc --noEmit",
			inOneRun(
				`{"tool": "shell", "command": "pip install black"}`,
				`{"tool": "shell", "command": "pytest"}`,
			),
		},
	})
	StaleDeploy = define(Rule{
		ID:        "deploy-stale-doctor",
		Level:     Deny,
		Fixed:     true,
		Contained: true,
		Reason:    "a deploy needs a fresh, passing doctor of each target in gate.deploy.targets in policy.toml",
		Instead:   "list the targets there, and run spark-remote doctor",
		Stops:     []string{"kubectl apply -f k8s", "terraform apply"},
		Passes:    []string{"terraform validate"},
	})
)

// inOneRun joins two requests into one example.
func inOneRun(earlier, last string) string { return earlier + "\n" + last }
