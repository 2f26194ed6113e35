package agent

import (
	"regexp"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/internal/base/fault"
)

// A Setup says how an agent is to start us.
type Setup struct {
	Program string // a full path
	Home    string // empty for the usual one
	Tag     string // of the targets that the MCP server shows
}

func (s Setup) withHome(args ...string) []string {
	if s.Home != "" {
		return append(args, "--home", s.Home)
	}
	return args
}

func (s Setup) hookArgs(agent string) []string {
	return s.withHome("gate", "hook", "--agent", agent, "--preset", "everyday")
}

func (s Setup) serverArgs() []string { return s.withHome("mcp", "--tag", s.Tag) }

// hookMark is in each hook line that calls the gate, whether we wrote it or the user did.
const hookMark = " gate hook --agent "

// ourHookLine matches what hookLine writes, as JSON text. With any other flag, the line is the user's own.
var ourHookLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(hookMark + `\w+ --preset everyday( --home ('[^']*'|[^' ]|\\')+)?` +
		`( --workspace \S+)? \|\| \{ echo 'spark-remote blocked`)
})

// hookLine is for the agents that take only a shell's line. workspace is a variable of the agent's, or "".
// Any failure, such as a missing program, becomes the status and the message that block the call.
func (s Setup) hookLine(agent, workspace string) string {
	words := append([]string{s.Program}, s.hookArgs(agent)...)
	for i, word := range words {
		words[i] = fault.Quote(word)
	}
	if workspace != "" {
		words = append(words, `--workspace "`+workspace+`"`)
	}
	return strings.Join(words, " ") + " || { echo 'spark-remote blocked this call' >&2; exit 2; }"
}

type hookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []hookHandler `json:"hooks"`
}

type hookHandler struct {
	Type       string `json:"type,omitempty"`
	Command    string `json:"command"`
	Timeout    int    `json:"timeout"`
	OnFailure  string `json:"onFailure,omitempty"`
	FailClosed bool   `json:"failClosed,omitempty"`
}

// agentSocket leads to ssh-agent.
const agentSocket = "SSH_AUTH_SOCK"

type serverSettings struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
	Tools   []string          `json:"tools,omitempty"`
}

func (s Setup) server(kind string) serverSettings {
	return serverSettings{Type: kind, Command: s.Program, Args: s.serverArgs()}
}
