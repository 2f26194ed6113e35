//go:build linux

package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/cli"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/report"
)

// pages gives the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	top, _ := filepath.Glob("../../../*.md")
	docs, _ := filepath.Glob("../../../docs/*.md")
	all := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	return all
}

func blocks(page, language string) (all []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		all = append(all, match[1])
	}
	return all
}

// invocations gives the arguments of each use of the program in a script.
func invocations(t *testing.T, script string) (all [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Errorf("%v in\n%s", err, script)
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "spark-remote" {
			args, err := expand.Fields(&expand.Config{Env: expand.FuncEnviron(func(string) string { return "1" })}, call.Args[1:]...)
			if err != nil {
				t.Errorf("%v in\n%s", err, script)
			}
			all = append(all, args)
		}
	}
	return all
}

// parseCommand returns a command line's command, or why it is not valid.
func parseCommand(args []string) (*cobra.Command, error) {
	command, rest, err := cli.Commands().Find(args)
	if err == nil {
		err = command.ParseFlags(rest)
	}
	if err != nil {
		return nil, err
	}
	return command, command.ValidateArgs(command.Flags().Args())
}

func TestEachCommandHasAnExampleOfItself(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		isShown := false
		for _, args := range invocations(t, command.Example) {
			used, err := parseCommand(args)
			if err != nil {
				t.Errorf("%q: %v", args, err)
			}
			isShown = isShown || (err == nil && strings.HasPrefix(used.CommandPath(), command.CommandPath()))
		}
		if !isShown && !command.IsAdditionalHelpTopicCommand() {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(cli.Commands())
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	for path, page := range pages(t) {
		for _, args := range invocations(t, strings.Join(blocks(page, "sh"), "\n")) {
			if _, err := parseCommand(args); err != nil {
				t.Errorf("%s: %q: %v", path, args, err)
			}
		}
	}
}

func TestTheGatesExamplesPrintWhatIsShown(t *testing.T) {
	user, page := clitest.New(t), pages(t)["../../../docs/agents.md"]
	examples := regexp.MustCompile(`\$ echo '(.*)' \| spark-remote gate check\n(.*\n)`).FindAllStringSubmatch(page, -1)
	for _, example := range examples {
		if user.Stdin = example[1]; user.Run("gate", "check").Stdout != example[2] {
			t.Errorf("%s gives %v", example[1], user.Run("gate", "check"))
		}
	}
	if len(examples) == 0 {
		t.Error("no example was found")
	}
	for _, rule := range rules.All() {
		if !strings.Contains(page, "`"+rule.ID+"`") {
			t.Errorf("the rule %s is not listed", rule.ID)
		}
	}
}

func TestTheManualsFilesLoad(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPKAJYb7kE/mmjMjEybil8jUtfn0YG6Bclh743UKVLD7"
	isPolicy := regexp.MustCompile(`(?m)^(\[(gate|run|deploy)|doctor_max_age)`)
	for path, page := range pages(t) {
		for _, text := range blocks(page, "toml") {
			user := clitest.New(t)
			switch {
			case isPolicy.MatchString(text):
				user.Write("policy.toml", strings.ReplaceAll(text, "ssh-ed25519 AAAA…", key))
				if reply := user.Run("gate", "check"); reply.Status != 0 {
					t.Errorf("%s: %v", path, reply)
				}
			case strings.Contains(text, "runner ="):
				user.Write("apps/shop.toml", text)
				user.Run("releases", "shop", "--json").Fails(2, report.TargetUnknown)
			case strings.Contains(text, "[[check]]"):
				user.Write("profiles/web.toml", text)
				user.Run("profile", "list").Exits(0)
			case strings.Contains(text, "backend ="):
				user.Write("targets/web.toml", text)
				user.Write("targets/bastion.toml", "version = 1\nhost = 'bastion.example'\nuser = 'ops'\n")
				if reply := user.Run("show", "web"); reply.Status != 0 {
					t.Errorf("%s: %v", path, reply)
				}
			}
		}
	}
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	var tests strings.Builder
	filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "_test.go") {
			source, _ := os.ReadFile(path)
			tests.Write(source)
		}
		return nil
	})
	all := pages(t)
	for path, page := range all {
		for _, name := range regexp.MustCompile("`(Test[A-Z]\\w+)`").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(tests.String(), "func "+name[1]+"(") {
				t.Errorf("%s names %s", path, name[1])
			}
		}
		for _, file := range regexp.MustCompile("`((?:[a-z]+/)+\\w+\\.(?:go|sh))`").FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat("../../../" + file[1]); err != nil && !strings.Contains(file[1], "NAME") {
				t.Errorf("%s names %s", path, file[1])
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([^:#)]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), link[1])
			if link[1] == "" {
				target = path
			}
			heading := regexp.MustCompile("(?im)^#+ `?" + strings.ReplaceAll(link[2], "-", `\W+`) + "`?$")
			if _, err := os.Stat(target); err != nil || (link[2] != "" && !heading.MatchString(strings.ReplaceAll(all[target], "'", ""))) {
				t.Errorf("%s links to %s", path, link[0])
			}
		}
	}
}
