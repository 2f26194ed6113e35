package probes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"mvdan.cc/sh/v3/syntax/typedjson"
)

func eachProbe(t *testing.T, test func(*testing.T, Probe)) {
	for _, e := range slices.Concat(catalogue, deployScripts) {
		t.Run(e.id, func(t *testing.T) { test(t, Probe{e}) })
	}
}

func parse(t *testing.T, script string) *syntax.File {
	t.Helper()
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestEveryScriptFileSaysWhatItReadsWritesAndRuns(t *testing.T) {
	header := regexp.MustCompile(`\A(#.*\n){1,2}# Reads: +\S.*\n(#  .*\n)*# Writes: \S.*\n(#  .*\n)*# Runs: +\S`)
	patterns := []string{"scripts/*.sh", "scripts/*/*.sh", "../internal/sandbox/*.sh", "../vmlane/guest/*.sh"}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Errorf("no file matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if !header.Match(text) {
				t.Errorf("%s does not begin with Reads, Writes and Runs", path)
			}
			for line := range strings.SplitSeq(string(text), "\n") {
				if len(strings.ReplaceAll(line, "\t", "    ")) > 120 {
					t.Errorf("%s has a line over 120 columns: %s", path, line)
				}
			}
		}
	}
}

func TestAScriptMeansTheSameAsItsSources(t *testing.T) {
	eachProbe(t, func(t *testing.T, probe Probe) {
		var whole strings.Builder
		for _, source := range probe.Sources() {
			whole.WriteString(source.Text)
		}
		if treeOf(t, whole.String()+probe.LastLine()) != treeOf(t, probe.Script()) {
			t.Error("assembling changed the script; look for quoted text or a here-document of several lines")
		}
	})
}

// treeOf is a script's syntax tree, without the places of its parts.
func treeOf(t *testing.T, script string) string {
	var tree strings.Builder
	if err := typedjson.Encode(&tree, parse(t, script)); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`"\w+":\{"Offset":\d+,"Line":\d+,"Col":\d+\},?|,`).ReplaceAllString(tree.String(), "")
}

func TestNoProbeReadsAnUnsetVariable(t *testing.T) {
	if _, err := exec.LookPath("shellcheck"); err != nil && os.Getenv("CI") == "" {
		t.Skip("shellcheck is not installed")
	}
	eachProbe(t, func(t *testing.T, probe Probe) {
		const setByLoader = "p='' n='' t='' P=''\n"
		shellcheck := exec.CommandContext(t.Context(), "shellcheck", "--norc", "--shell=sh",
			"--enable=check-unassigned-uppercase", "--include=SC2153,SC2154", "-")
		shellcheck.Stdin = strings.NewReader(setByLoader + probe.Script())
		if output, err := shellcheck.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func TestAProbeCarriesNoFunctionThatItNeverCalls(t *testing.T) {
	eachProbe(t, func(t *testing.T, probe Probe) {
		file := parse(t, probe.Script())
		uncalled := map[string]*syntax.Stmt{}
		var reached []*syntax.Stmt
		for _, statement := range file.Stmts {
			if function, ok := statement.Cmd.(*syntax.FuncDecl); ok {
				uncalled[function.Name.Value] = function.Body
			} else {
				reached = append(reached, statement)
			}
		}
		values := assignedWords(file)
		for i := 0; i < len(reached); i++ {
			names, prefixes := callsIn(reached[i])
			for name, body := range uncalled {
				isDispatched := slices.ContainsFunc(prefixes, func(prefix string) bool {
					rest, found := strings.CutPrefix(name, prefix)
					// The declared probe takes the kinds of its questions from the client.
					fromClient := (probe.ID() == "declared" || probe.ID() == "logs") && prefix == "ask_"
					return found && (fromClient || slices.Contains(values, rest))
				})
				if isDispatched || slices.Contains(names, name) {
					reached = append(reached, body)
					delete(uncalled, name)
				}
			}
		}
		for name := range uncalled {
			t.Errorf("%s is never called; move it to a file that this probe does not have", name)
		}
	})
}

// callsIn returns the names that a statement calls, and the prefix of each call such as "check_$1".
func callsIn(statement *syntax.Stmt) (names, prefixes []string) {
	for node := range syntax.Preorder(statement) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		name := call.Args[0].Lit()
		names = append(names, name)
		if takesFunction := strings.HasPrefix(name, "each_") || name == "within"; takesFunction {
			for _, argument := range call.Args[1:] {
				names = append(names, argument.Lit())
			}
		}
		if quoted, ok := call.Args[0].Parts[0].(*syntax.DblQuoted); ok && len(quoted.Parts) == 2 {
			if prefix, ok := quoted.Parts[0].(*syntax.Lit); ok {
				prefixes = append(prefixes, prefix.Value)
			}
		}
	}
	return names, prefixes
}

// assignedWords returns the literal words that an assignment or a for loop puts in a variable.
func assignedWords(file *syntax.File) []string {
	var words []string
	for node := range syntax.Preorder(file) {
		switch node.(type) {
		case *syntax.Assign, *syntax.WordIter:
			for part := range syntax.Preorder(node) {
				if literal, ok := part.(*syntax.Lit); ok {
					words = append(words, strings.Fields(strings.ReplaceAll(literal.Value, ",", " "))...)
				}
			}
		}
	}
	return words
}
