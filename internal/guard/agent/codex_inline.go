package agent

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
)

// TOML lets no header add to an inline table. So where mcp_servers is one, our server goes inside it.

var (
	inlineServers = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[ \t]*["']?mcp_servers["']?[ \t]*=[ \t]*\{`)
	})
	// inlineEntry matches our entry, with any keys that the user has added. Its group is how the server is started.
	inlineEntry = sync.OnceValue(func() *regexp.Regexp {
		const text = `"(?:\\.|[^"\\])*"`
		return regexp.MustCompile(` ` + serverName + ` = \{ (command = ` + text + `, args = \[(?:` + text + `|[, ])*\])` +
			`(?:` + text + `|\{[^{}]*\}|[^"{}])*\},?`)
	})
)

func (c codexServer) putInline(file *settingsFile, isEmpty bool) (kept bool) {
	start := fmt.Sprintf("command = %s, args = %s", tomlfile.Quote(c.Program), tomlfile.List(c.serverArgs()))
	if c.isIn(*file) {
		at := inlineEntry().FindStringSubmatchIndex(file.text)
		if at != nil {
			file.splice(at[2], at[3], start)
		}
		return at == nil
	}
	entry := fmt.Sprintf(` %s = { %s, env_vars = ["SSH_AUTH_SOCK"] }`, serverName, start)
	if !isEmpty {
		entry += ","
	}
	at := inlineServers().FindStringIndex(file.text)
	file.splice(at[1], at[1], entry)
	file.splice(at[0], at[0], file.withEndings(inlineMark+"\n"))
	return false
}

const inlineMark = codexMark + " Only its own entry is meant."

func (c codexServer) takeInline(file *settingsFile) {
	if at := inlineEntry().FindStringIndex(file.text); at != nil {
		file.splice(at[0], at[1], "")
		file.text = strings.Replace(file.text, file.withEndings(inlineMark+"\n"), "", 1)
	}
}
