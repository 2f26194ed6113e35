package rules

import "github.com/spark-remote/spark-remote/capability"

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
	OpenPrompt = define(Rule{
		ID:        "open-prompt",
		Level:     Ask,
		Contained: true,
		Reason:    "this opens a prompt, and what is typed into one may never reach the gate",
		Instead:   "give the statements as an argument",
		Stops:     []string{"sqlite3 app.db", "python3 -m sqlite3 app.db"},
		Passes:    []string{"sqlite3 app.db .tables", "echo 'select 1' | sqlite3 app.db"},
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
