package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

// codexConfig is the part of config.toml that we read. The values of any are the user's, of any shape.
type codexConfig struct {
	Servers  map[string]any `toml:"mcp_servers"`
	Features map[string]any
	Hooks    struct {
		State map[string]struct {
			TrustedHash string `toml:"trusted_hash"`
			Enabled     *bool
		}
	}
}

func parseCodexConfig(file settingsFile) (codexConfig, error) {
	var config codexConfig
	err := toml.Unmarshal([]byte(file.text), &config)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return config, file.errorAt(line, "%v", err)
	}
	if err != nil {
		return config, file.errorAt(0, "%v", err)
	}
	return config, nil
}

func readCodexConfig(path string) (codexConfig, error) {
	file, err := readSettings(path)
	if err != nil {
		return codexConfig{}, err
	}
	return parseCodexConfig(file)
}

func codexServers(path string) ([]Server, error) {
	config, err := readCodexConfig(path)
	if err != nil {
		return nil, err
	}
	definitions := map[string]json.RawMessage{}
	for name, table := range config.Servers {
		definitions[name], _ = json.Marshal(table)
	}
	return serversOf(definitions), nil
}

// codexServer is our table in config.toml. A comment marks it as ours.
type codexServer struct{ Setup }

const (
	codexHeader = "[mcp_servers." + serverName
	codexMark   = "# Added by spark-remote agent install."
)

func (c codexServer) isIn(file settingsFile) bool { return strings.Contains(file.text, codexMark) }

func (c codexServer) put(file *settingsFile, _ *additions) (kept bool, err error) {
	config, err := parseCodexConfig(*file)
	if err != nil {
		return false, err
	}
	if config.Servers[serverName] != nil && !c.isIn(*file) {
		return true, nil
	}
	if inlineServers().MatchString(file.text) && config.Servers != nil {
		kept = c.putInline(file, len(config.Servers) == 0)
		_, err = parseCodexConfig(*file)
		return kept, err
	}
	program, args := tomlfile.Quote(c.Program), tomlfile.List(c.serverArgs())
	start := file.withEndings(fmt.Sprintf("%s\ncommand = %s\nargs = %s\n", codexMark, program, args))
	if c.isIn(*file) {
		// Only how the server is started changes. The user may have added keys, such as one that turns a tool off.
		old := codexStart().FindString(file.text)
		if old == "" {
			return true, nil
		}
		file.text = strings.Replace(file.text, old, start, 1)
	} else {
		// Codex gives a server a bare environment, so the SSH agent's socket is named.
		file.text += file.withEndings("\n" + codexHeader + "]\n")
		file.text += start
		file.text += file.withEndings(`env_vars = ["SSH_AUTH_SOCK"]` + "\n")
	}
	_, err = parseCodexConfig(*file)
	return false, err
}

var codexStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(codexMark) + `\r?\ncommand = .*\nargs = \[.*\]\r?\n`)
})

// take removes our table and those below it. Comments before the next table are that table's.
func (c codexServer) take(file *settingsFile, _ *additions) error {
	if _, err := parseCodexConfig(*file); err != nil || !c.isIn(*file) {
		return err
	}
	if strings.Contains(file.text, inlineMark) {
		c.takeInline(file)
		_, err := parseCodexConfig(*file)
		return err
	}
	var kept, pending string
	inOurs := false
	for line := range strings.Lines(file.text) {
		bare := strings.TrimSpace(line)
		wasOurs := inOurs
		if strings.HasPrefix(bare, "[") {
			inOurs = strings.HasPrefix(bare, codexHeader+"]") || strings.HasPrefix(bare, codexHeader+".")
		}
		switch {
		case inOurs && !wasOurs:
			kept = strings.TrimSuffix(strings.TrimSuffix(kept, "\n"), "\r") // the line break that put added
		case !inOurs:
			if kept != "" && !strings.HasSuffix(kept, "\n") {
				kept += file.withEndings("\n")
			}
			kept += pending + line
			pending = ""
		case bare == "" || (bare[0] == '#' && bare != codexMark):
			pending += line
		default:
			pending = ""
		}
	}
	file.text = kept + pending
	_, err := parseCodexConfig(*file)
	return err
}
