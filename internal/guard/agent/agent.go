// Package agent connects the gate to coding agents. Each agent has one file here, which says how its
// events read, how it is answered, and where its settings are. The gate itself knows no agent.
package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/guard/gate"
	"github.com/spark-remote/spark-remote/report"
)

// serverName is our MCP server's name in every agent's settings.
const serverName = "spark-remote"

// An Agent is one coding agent.
type Agent struct {
	Name string
	// canAsk says that the agent puts an ask to a person. Any other would run the call, or hang.
	canAsk bool
	// dropsStderr says that the model is not told why a hook has failed.
	dropsStderr bool
	read        func(*Event)
	reply       func(answer) []byte

	// folder holds the user's settings.
	folder func() string
	// own are its folders for plans, memory and long outputs.
	own func(folder string) []gate.AgentFolder
	// Marks are variables that it sets for the commands which it runs.
	Marks []string
	// entries are what install adds.
	entries func(folder string, s Setup) []entry
	// servers are the user's MCP servers.
	servers func(folder string) ([]Server, error)
	// projectLists are where a project names more of them.
	projectLists []serverList
	// untrusted says why the agent would skip our hook, or "". It may be nil.
	untrusted func(folder string, hook entry) string
	// afterInstall is what a person must do next.
	afterInstall string
	// sessions is where the agent writes while it works.
	sessions func(folder string) string
}

func writable(path string) gate.AgentFolder { return gate.AgentFolder{Path: path, Writable: true} }

func all() []Agent { return []Agent{claude(), codex(), gemini(), openCode(), copilot(), cursor()} }

// Names lists the agents.
func Names() []string {
	var names []string
	for _, a := range all() {
		names = append(names, a.Name)
	}
	return names
}

// Named finds an agent.
func Named(name string) (Agent, error) {
	for _, a := range all() {
		if a.Name == name {
			return a, nil
		}
	}
	return Agent{}, fault.New(report.Usage, fault.Ours("agent --help"),
		"%q is no agent that we know; there are %s", name, strings.Join(Names(), ", "))
}

// Folders hold the agent's own plans and memory, which it may write, and its outputs and skills, which it may read.
func (a Agent) Folders() []gate.AgentFolder {
	folder := filepath.ToSlash(a.folder())
	return append(a.own(folder),
		gate.AgentFolder{Path: folder + "/skills"}, gate.AgentFolder{Path: filepath.ToSlash(inHome(".agents", "skills"))})
}

// HookFiles are the files that make the agent call the gate: its settings, wherever a variable has put them, and this
// program.
func (a Agent) HookFiles() []string {
	var files []string
	if program, err := os.Executable(); err == nil {
		files = append(files, program)
	}
	for _, e := range a.entries(a.folder(), Setup{}) {
		files = append(files, e.file)
	}
	return files
}

// AllFolders is Folders for a caller that is no particular agent.
func AllFolders() []gate.AgentFolder {
	var folders []gate.AgentFolder
	for _, a := range all() {
		folders = append(folders, a.Folders()...)
	}
	return folders
}

func inHome(names ...string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(home, "/nonexistent"), filepath.Join(names...))
}

// folderFrom takes a variable's folder if that is a full path, and else one in the user's home.
func folderFrom(variable string, usual ...string) string {
	if folder := os.Getenv(variable); filepath.IsAbs(folder) {
		return filepath.Clean(folder)
	}
	return inHome(usual...)
}
