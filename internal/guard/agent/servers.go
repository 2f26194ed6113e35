package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/secretname"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

const (
	serverPatience = 30 * time.Second
	maxTools       = 1000
)

// A Server is an MCP server in an agent's settings.
type Server struct {
	Name    string
	argv    []string
	env     map[string]string
	dir     string
	address string // of a server that is reached over HTTP
	// file and project are empty for a server of the user's own settings.
	file, project string
	// digest covers all of its settings but the values of secrets, which change without changing the server.
	digest string
}

func jsonServers(path, key string) ([]Server, error) {
	file, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	list, err := file.find(key)
	if list.Value == nil {
		return nil, err
	}
	definitions := map[string]json.RawMessage{}
	for _, server := range list.children() {
		definitions[server.name] = server.plain()
	}
	return serversOf(definitions), nil
}

// serversOf reads keys by their exact names, as the agents do.
func serversOf(definitions map[string]json.RawMessage) []Server {
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		var ignored error // A setting of an odd shape is still part of the digest.
		f := fields{err: &ignored}
		json.Unmarshal(definitions[name], &f.values)
		s := Server{
			Name:    name,
			argv:    f.texts("command"),
			env:     map[string]string{},
			dir:     f.text("cwd"),
			address: cmp.Or(f.text("url"), f.text("httpUrl")),
		}
		if command := f.text("command"); command != "" {
			s.argv = append([]string{command}, f.texts("args")...)
		}
		settings := map[string]json.RawMessage{}
		for key, value := range f.values {
			settings[key] = canonical(value)
			var variables map[string]string
			if json.Unmarshal(value, &variables) != nil {
				continue
			}
			if key == "env" || key == "environment" {
				maps.Copy(s.env, variables)
			}
			for variable := range variables {
				if secretname.Matches(variable) || variable == "Authorization" {
					variables[variable] = ""
				}
			}
			settings[key] = encode(variables)
		}
		s.digest = state.Digest(settings)
		servers = append(servers, s)
	}
	return servers
}

// otherServers leaves out our own, if it really is one of these programs.
func (a Agent) otherServers(programs ...string) ([]Server, error) {
	servers, err := a.servers(a.folder())
	if err != nil {
		return nil, err
	}
	more, err := a.projectServers()
	servers = slices.DeleteFunc(append(servers, more...), func(s Server) bool { return s.isOurs(programs) })
	for i, s := range servers {
		if s.file != "" {
			servers[i].Name += inFile + fault.Tilde(s.file)
		}
	}
	return servers, err
}

func (s Server) isOurs(programs []string) bool {
	passesOnlySocket := len(s.env) == 0 || (len(s.env) == 1 && s.env[agentSocket] == "$"+agentSocket)
	if s.Name != serverName || len(s.argv) < 2 || !passesOnlySocket {
		return false
	}
	isOurProgram := s.argv[0] == serverName || slices.Contains(programs, s.argv[0])
	return isOurProgram && s.argv[1] == "mcp"
}

// An offer is all that a server tells a model.
type offer struct {
	Instructions string
	Tools        []*sdk.Tool
}

// ask starts a server as its agent would, reads what it offers, and ends it.
func (s Server) ask(ctx context.Context) (offer, error) {
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	var argv []string
	for _, word := range s.argv {
		argv = append(argv, expandVariables(word))
	}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = cmp.Or(s.dir, s.project, inHome()) // The working directory must not supply a user's program.
	command.Env = os.Environ()
	for name, value := range s.env {
		command.Env = append(command.Env, name+"="+expandVariables(value))
	}
	transport := &sdk.CommandTransport{Command: command, TerminateDuration: time.Second}
	session, err := sdk.NewClient(&sdk.Implementation{Name: serverName}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return offer{}, err
	}
	defer session.Close()
	offered := offer{Instructions: session.InitializeResult().Instructions}
	if capabilities := session.InitializeResult().Capabilities; capabilities != nil && capabilities.Tools == nil {
		return offered, nil
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return offer{}, err
		}
		if len(offered.Tools) == maxTools {
			return offer{}, fmt.Errorf("it has over %d tools", maxTools)
		}
		offered.Tools = append(offered.Tools, tool)
	}
	slices.SortStableFunc(offered.Tools, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return offered, nil
}

// expandVariables fills in ${NAME} and {env:NAME}, as the agents do.
func expandVariables(text string) string {
	reference := regexp.MustCompile(`\$\{(?:env:)?(\w+)\}|\{env:(\w+)\}`)
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		names := reference.FindStringSubmatch(found)
		return os.Getenv(names[1] + names[2])
	})
}
