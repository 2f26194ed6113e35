package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

var setup = Setup{Program: "/opt/it's here/spark-remote", Tag: "agents"}

func newUser(t *testing.T) state.Home {
	t.Setenv("HOME", t.TempDir())
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "COPILOT_HOME"} {
		t.Setenv(variable, "")
	}
	return state.Home{Dir: t.TempDir()}
}

func write(path, text string) {
	os.MkdirAll(filepath.Dir(path), 0o755)
	os.WriteFile(path, []byte(text), 0o640)
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// roundTrip installs twice, with another tag, and then uninstalls.
func roundTrip(a Agent, home state.Home, path, text string) error {
	write(path, text)
	if _, err := a.Install(home, setup, false); err != nil {
		return err
	}
	once := read(path)
	a.Install(home, setup, false)
	if read(path) != once || !strings.Contains(once, "spark-remote") {
		return fmt.Errorf("a second install changed\n%s", once)
	}
	retagged := setup
	retagged.Tag = "other"
	a.Install(home, retagged, false)
	if _, err := a.Uninstall(home); err != nil || read(path) != text {
		return fmt.Errorf("%v: after\n%s\nit is\n%q, and was\n%q", err, once, read(path), text)
	}
	return nil
}

func TestUninstallGivesBackEveryByte(t *testing.T) {
	home := newUser(t)
	testenv.Property(t, func(t *rapid.T) {
		gap := func() string {
			return rapid.SampledFrom([]string{"", " ", "\n  ", "\n\t", " // a, {\n", "/* ] */"}).Draw(t, "gap")
		}
		join := func(open, end string, choices ...string) string {
			var items []string
			for _, choice := range choices {
				if rapid.Bool().Draw(t, "has") {
					items = append(items, gap()+choice+gap())
				}
			}
			if len(items) == 0 {
				return open + end
			}
			return open + strings.Join(items, ",") + rapid.SampledFrom([]string{"", ","}).Draw(t, "comma") + end
		}
		hooks := join("{", "}", `"Other": []`, `"BeforeTool": `+join("[", "]", `{"hooks": [{"command": "a"}]}`, `{}`))
		text := join("{", "}", `"url": "http://a/"`, `"hooks": `+hooks, `"mcpServers": `+join("{", "}", `"b": {}`)) + "\n"
		if rapid.Bool().Draw(t, "windows") {
			text = byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n")
		}
		if err := roundTrip(gemini(), home, inHome(".gemini", "settings.json"), text); err != nil {
			t.Fatal(err)
		}
	})
	for _, text := range []string{"", "model = 'a'", "# mine\r\n[mcp_servers.b]\r\ncommand = 'b'\r\n\r\n",
		"mcp_servers = { b = { command = 'b' } }\n", "mcp_servers={}", "mcp_servers.b.command = 'b'\n"} {
		if err := roundTrip(codex(), home, inHome(".codex", "config.toml"), text); err != nil {
			t.Error(err)
		}
	}
}

func TestUninstallGivesBackAFileThatHadNoSettings(t *testing.T) {
	for _, text := range []string{"", "\n", " ", "// mine", "// mine\r\n", "{}\n", `{"hooks": null, "mcpServers": null}`, `{"hooks": {"BeforeTool": null}}`} {
		if err := roundTrip(gemini(), newUser(t), inHome(".gemini", "settings.json"), text); err != nil {
			t.Error(err)
		}
	}
}

func TestUninstallRemovesTheFilesThatInstallMade(t *testing.T) {
	for _, a := range all() {
		home := newUser(t)
		changes, err := a.Install(home, setup, false)
		if err != nil || len(changes) != 2 || changes[0].Action != "written" || changes[1].Action != "written" {
			t.Fatal(a.Name, changes, err)
		}
		if others, err := a.otherServers(setup.Program); len(others) > 0 || err != nil {
			t.Error(a.Name, others, err)
		}
		a.Uninstall(home)
		for _, e := range a.entries(a.folder(), setup) {
			if _, err := os.Stat(e.file); err == nil {
				t.Errorf("%s holds %q", e.file, read(e.file))
			}
		}
	}
}

func TestWhatTheUserAddsLaterOrHadBeforeStays(t *testing.T) {
	home := newUser(t)
	config := inHome(".codex", "config.toml")
	write(config, "a = 1\n")
	codex().Install(home, setup, false)
	write(config, read(config)+"timeout = 9\n[mcp_servers.spark-remote.env]\nA = 'b'\n\n# Mine.\n[hooks.state.x]\n")
	codex().Uninstall(home)
	if read(config) != "a = 1\n\n# Mine.\n[hooks.state.x]\n" {
		t.Error(read(config))
	}

	const own = `{"mcpServers": {"spark-remote": {"command": "mine"}}}`
	write(inHome(".claude.json"), own)
	changes, _ := claude().Install(home, setup, false)
	others, _ := claude().otherServers(setup.Program)
	claude().Uninstall(home)
	if changes[1].Action != "kept" || len(others) != 1 || read(inHome(".claude.json")) != own {
		t.Error(changes, others)
	}
}

func TestALinkAndAModeStayAndABrokenFileStopsEverything(t *testing.T) {
	home := newUser(t)
	real, link := inHome("dotfiles", "settings.json"), inHome(".claude", "settings.json")
	write(real, "{}")
	os.MkdirAll(filepath.Dir(link), 0o755)
	os.Symlink(real, link)
	for text, want := range map[string]string{
		"{\n\n\"a\": canary}": ".claude.json:3", "[]": "not a JSON object", "{\n\"mcpServers\": []}": ":2: \"mcpServers\" must be", "\xff\xfe{\x00}\x00": "not UTF-8",
	} {
		write(inHome(".claude.json"), text)
		_, err := claude().Install(home, setup, false)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") || read(real) != "{}" {
			t.Errorf("%q: %v", text, err)
		}
	}
	os.Remove(inHome(".claude.json"))
	claude().Install(home, setup, false)
	target, _ := os.Readlink(link)
	if info, _ := os.Stat(real); target != real || info.Mode().Perm() != 0o640 || !strings.Contains(read(real), "gate hook") {
		t.Error(target, info.Mode())
	}
}

func TestASecondInstallKeepsWhatTheUserHasTightened(t *testing.T) {
	home := newUser(t)
	retagged := setup
	retagged.Tag = "other"
	for _, test := range []struct {
		agent          Agent
		path, old, new string
	}{
		{codex(), inHome(".codex", "config.toml"), "env_vars", "disabled_tools = ['smoke']\nenv_vars"},
		{gemini(), inHome(".gemini", "settings.json"), `"args":`, `"excludeTools": ["smoke"], "args":`},
		{copilot(), inHome(".copilot", "mcp-config.json"), `"*"`, `"doctor"`},
	} {
		test.agent.Install(home, setup, false)
		write(test.path, strings.Replace(read(test.path), test.old, test.new, 1))
		_, err := test.agent.Install(home, retagged, false)
		if got := read(test.path); err != nil || !strings.Contains(got, test.new) || !strings.Contains(got, `"other"`) {
			t.Errorf("%s: %v\n%s", test.agent.Name, err, got)
		}
	}

	settings := inHome(".claude", "settings.json")
	withHome := setup
	withHome.Home = "/it's a/home"
	for _, flags := range []string{"--preset strict", "--preset everyday --tier intern"} {
		os.Remove(settings)
		claude().Install(home, setup, false)
		own := strings.Replace(read(settings), "--preset everyday", flags, 1)
		write(settings, own)
		changes, _ := claude().Install(home, withHome, false)
		claude().Uninstall(home)
		if changes[0].Action != "kept" || read(settings) != own {
			t.Errorf("%s: %v\n%s", flags, changes, read(settings))
		}
	}
	os.Remove(settings)
	claude().Install(home, withHome, false)
	claude().Uninstall(home)
	if read(settings) != "" {
		t.Errorf("our own hook stayed:\n%s", read(settings))
	}
}

func TestInstallTakesNullsAndAFileOfComments(t *testing.T) {
	for _, text := range []string{`{"hooks": null, "mcpServers": null}`, "// nothing yet", "{} // mine"} {
		home, settings := newUser(t), inHome(".gemini", "settings.json")
		write(settings, text)
		_, err := gemini().Install(home, setup, false)
		others, _ := gemini().otherServers(setup.Program)
		if got := read(settings); err != nil || len(others) > 0 || !strings.Contains(got, "gate hook") || !strings.Contains(got, "$SSH_AUTH_SOCK") {
			t.Errorf("%s: %v\n%s", text, err, got)
		}
	}
}

func TestCheckReadsTheProjectsSettings(t *testing.T) {
	for _, test := range []struct {
		agent            Agent
		file, text, want string
	}{
		{claude(), ".claude/settings.local.json", `{"disableAllHooks": true}`, "trusted"},
		{gemini(), ".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, "trusted"},
		{gemini(), ".gemini/settings.json", `{"hooksConfig": {"disabled": ["x gate hook --agent gemini"]}}`, "trusted"},
		{copilot(), ".github/copilot/settings.json", `{"disableAllHooks": true}`, "trusted"},
		{claude(), ".mcp.json", `{"mcpServers": {"b": {"command": "b"}}}`, "mcp:b in ~/proj/.mcp.json"},
	} {
		home := newUser(t)
		write(inHome("proj", test.file), test.text)
		t.Chdir(inHome("proj"))
		test.agent.Install(home, Setup{Program: "/bin/sh"}, false)
		checks, err := test.agent.Check(t.Context(), home, "/bin/sh")
		if !slices.ContainsFunc(checks, func(c report.Check) bool { return c.ID == test.want && c.Status == report.Fail }) {
			t.Errorf("%s: %v, %v", test.text, checks, err)
		}
	}
}
