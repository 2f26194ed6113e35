package codescan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func summary(f Findings) string {
	var words []string
	for word, found := range map[string]bool{
		"spawns": f.Spawns, "evaluates": f.Evaluates, "reflects": f.Reflects, "connects": f.Connects, "unknown-path": f.UnknownPath, "unreadable": f.Unreadable,
	} {
		if found {
			words = append(words, word)
		}
	}
	for _, name := range f.Variables {
		words = append(words, "$"+name)
	}
	for _, file := range f.Files {
		words = append(words, fmt.Sprint([]string{"", "looks", "reads", "writes", "writes", "removes"}[file.Use], ":", file.Path))
	}
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

var pythonCases = map[string][]string{
	"": {
		"# os.system('x')\nprint('eval(x)', \"\"\"\nimport socket\n\"\"\")", `print(r'\'', "é", f"{{eval(x)}} {1 + 2:>{3}}")`, "import re\nre.compile('a'); model.eval()",
		"code = 1\nrequests = [code]\ndef compile_all(open=1): pass", "import os\nos.environ['A'] = '1'\nprint('B' in os.environ, os.path.join('a', 'b'))",
		"import ast, json\nast.literal_eval(json.dumps(1))", "class A:\n  def __init__(self): self.exec = 1\nif __name__ == '__main__': A()", "def f():\n  yield from range(3)",
	},
	"spawns": {
		"import subprocess", "import json, os as o\no . system('x')", "from os import (path,\n  popen as p)", "def f(): o.execv()\nimport os as o", "import os\n(os\n.system)('x')",
		"import os\nos.\\\nsystem('x')", "x = 1\rimport pty", "if 1: import subprocess", `f"{'}'} {os.system('x')}"`,
		"!ls", "x = 1\n%run a", `f"{1:'}"; os.system('x') # '}"`, `f"{1:{os.system('x')}}"`,
	},
	"evaluates": {"eval(x)", "e = exec", "import importlib\nimportlib.import_module(x)", "import pickle\npickle.loads(x)", "import ctypes"},
	"reflects":  {"getattr(a, b)", "import os\nx = os", "import sys\nsys.modules", "f.__globals__", "from os import *", "import random\nrandom._os"},
	"connects":  {"import socket", "from urllib import request", "import http.client as c"},
	"$KEY":      {"import os\nos.environ['KEY']", "from os import environ as e\ne.get('KEY', '')", `import os; os.getenv("K\x45Y")`},
	"$":         {"import os\nprint(os.environ)", "import os\nos.environ.items()", "import os\nos.getenv(x)", "import os\nos.environ['K' + x]"},
	"reads:a/b": {"open('a/b')", "p = 'a' + '/b'\nopen(p, 'rb')", "from pathlib import Path\n(Path('a') / 'b').read_text()", "import os\nopen(os.path.join('a', 'b'), encoding='ascii')"},
	"writes:a":  {"open('a', 'w')", "open('a', encoding='utf8', mode=m)", "import pathlib\npathlib.Path('a').unlink()"},
	"removes:/": {"import shutil\nshutil.rmtree('/')"},
	"unknown-path": {"open(x)", "open(f'{x}')", "p = 'a'\np = x\nopen(p)", "p = 'a'\nfor p in x: open(p)", "p = 'a'\ndef f(p): open(p)", "o = open", "open('a'.replace('a', x))",
		"p = 'a'\n(p, q) = x\nopen(p)", "os.chdir('a')", "from pathlib import Path\nP = Path"},
	"reads:.env": {"from pathlib import Path\n(root / '.env').read_text()", "from dotenv import dotenv_values as v\nv()", "parser.read('.env')"},
	"unreadable": {"ｅval(x)", "print('a", "# coding: utf-7\n", strings.Repeat("f'{", 200)},
}

var javascriptCases = map[string][]string{
	"": {
		"// eval(x)\n/* require('net') */ console.log('eval(x)', `a ${1 + 2} fetch(x)`)", "const r = /eval('/.test(a) / 2; re.exec(a)", "class A { constructor(private a: string) {} }",
		"const o = { eval: 1, net: 2 }; console.log(process.argv)", "import path from 'node:path'\nmodule.exports = path.sep", "if (require.main === module) main()",
		"import type { A } from 'zod'; export const f = (a: A): number => a.b",
	},
	"spawns": {"require('child_process').exec('x')", "import { spawn as s } from 'node:child_process'", "await import(`child_process`)", "child_process.exec('x')", "Bun.spawn([])"},
	"evaluates": {"(0, eval)(x)", "new Function(x)", "import(x)", "`${eval(x)}`", "globalThis?.eval(x)", "a = b / eval(x) / c", "// a\u2028eval(x)", "import 'data:text/javascript,1'",
		"if (a) /'/.test(b); eval(x) //'", "f(a) / eval(x) / 2"},
	"reflects": {"[]['constructor']", "(() => 1).constructor(x)", "const p = process", "process[x]", "Reflect.get(a, b)", "const r = require", "global[x]",
		"const { constructor: c } = f", "a.b = require('fs')", "import('fs').then(f)", "const { env: { KEY } } = process"},
	"connects":     {"fetch(x)", "import * as n from 'net'", "new WebSocket(x)"},
	"$KEY":         {"process.env.KEY", "process\n  .env['KEY'].trim()", "const { KEY } = process.env; f(KEY)", "const { env } = process; env.KEY", "Deno.env.get('KEY')"},
	"$":            {"console.log(process.env)", "process.env[x]", "({ ...process.env })"},
	"reads:a/b":    {"require('fs').readFileSync('a/b')", "import { readFile } from 'fs/promises'; readFile('a/b')", "const f = require('fs').promises; f.readFile(path.join('a', 'b'))"},
	"removes:/":    {"import f from 'fs'; f.rmSync('/')"},
	"unknown-path": {"fs.readFileSync(`${x}`)", "[x].map(fs.unlinkSync)"},
	"unreadable":   {`\u0065val(x)`, "`${", "{} /'/"},
}

func TestTokensShowWhatAProgramDoes(t *testing.T) {
	check := func(scan func(string) Findings, cases map[string][]string) {
		for want, sources := range cases {
			for _, source := range sources {
				if got := summary(scan(source)); got != want && (want == "" || !slices.Contains(strings.Fields(got), want)) {
					t.Errorf("%.70q: want %q, got %q", source, want, got)
				}
			}
		}
	}
	check(Python, pythonCases)
	check(JavaScript, javascriptCases)
}

// No later text hides an import on the first line.
func FuzzScanners(f *testing.F) {
	for _, cases := range []map[string][]string{pythonCases, javascriptCases} {
		for _, sources := range cases {
			for _, source := range sources {
				f.Add(source)
			}
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !Python("import subprocess\n"+source).Spawns || !JavaScript("require('child_process');\n"+source).Spawns {
			t.Fatal("the import was missed")
		}
	})
}
