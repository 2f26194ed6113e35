package sshconfig

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/spark-remote/spark-remote/internal/base/textfile"
)

// A Proxy is a ProxyCommand that is not simply a jump.
type Proxy struct {
	Place textfile.Place
	// Argv is the command with only %h, %p, %r and %% left to fill in. It is nil if Problem is set.
	Argv    []string
	Problem string
}

var errNeedsShell = errors.New("needs a shell, and proxy_command gets none; put it in a script, and name that")

// readProxyCommand sets either the host's jump or its proxy. It runs nothing.
func (r *resolver) readProxyCommand(command setting, host *Host, tokens map[byte]string) {
	argv, err := r.local.commandWords(command.value)
	if err != nil {
		host.Proxy = &Proxy{Place: command.place, Problem: err.Error()}
		return
	}
	if hop, isJump := asJump(fillEach(argv, tokens), *host); isJump {
		host.Jumps = []Destination{hop}
		return
	}
	// The target fills in these three itself, so that they follow a later change to it.
	kept := maps.Clone(tokens)
	maps.Copy(kept, map[byte]string{'h': "%h", 'p': "%p", 'r': "%r", '%': "%%"})
	host.Proxy = &Proxy{Place: command.place, Argv: fillEach(argv, kept)}
	switch {
	case host.Proxy.Argv == nil:
		host.Proxy.Problem = "holds a token that can't be filled in"
	case isYes(r.values["proxyusefdpass"].value):
		host.Proxy = &Proxy{
			Place:   command.place,
			Problem: "hands over a socket (ProxyUseFdpass), which proxy_command can't take",
		}
	}
}

// fillEach returns nil if a token is unknown.
func fillEach(words []string, tokens map[byte]string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		var err error
		if filled[i], err = expandTokens(word, tokens); err != nil {
			return nil
		}
	}
	return filled
}

// commandWords splits a shell command that only starts one program with fixed arguments.
func (l Local) commandWords(command string) ([]string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return nil, errNeedsShell
	}
	statement := file.Stmts[0]
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Assigns) > 0 || statement.Background ||
		slices.ContainsFunc(statement.Redirs, redirectsData) {
		return nil, errNeedsShell
	}
	if expands(call) {
		return nil, errNeedsShell
	}
	config := &expand.Config{Env: expand.ListEnviron("HOME=" + l.Home)}
	var words []string
	for _, argument := range call.Args {
		// Each argument stays one word. Nothing is globbed or split.
		word, err := expand.Literal(config, argument)
		if err != nil {
			return nil, errNeedsShell
		}
		words = append(words, word)
	}
	if len(words) > 0 && words[0] == "exec" {
		words = words[1:]
	}
	switch {
	case len(words) == 0:
		return nil, errNeedsShell
	case !startsShellWithFlag(words):
		return words, nil
	case len(words) == 3 && isShell(words[0]) && words[1] == "-c":
		return l.commandWords(words[2])
	}
	return nil, errNeedsShell
}

// startsShellWithFlag also sees a shell behind a wrapper, as in "env sh -c".
func startsShellWithFlag(words []string) bool {
	at := slices.IndexFunc(words, isShell)
	return at >= 0 && at+1 < len(words) && strings.HasPrefix(words[at+1], "-")
}

func isShell(word string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh"}, path.Base(word))
}

// expands reports whether a shell would put anything but $HOME into a command's words.
func expands(call *syntax.CallExpr) bool {
	for node := range syntax.Preorder(call) {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			return true
		case *syntax.ParamExp:
			if node.Param == nil || node.Param.Value != "HOME" {
				return true
			}
		}
	}
	return false
}

// redirectsData is false only for a redirection of stderr, which we capture anyway.
func redirectsData(redirect *syntax.Redirect) bool {
	return redirect.N == nil || redirect.N.Value != "2"
}

// asJump recognises "ssh -W HOST:PORT gate" and "ssh gate nc HOST PORT", where HOST and PORT are the host's own.
func asJump(argv []string, host Host) (hop Destination, isJump bool) {
	if len(argv) == 0 || strings.TrimSuffix(path.Base(argv[0]), ".exe") != "ssh" {
		return hop, false
	}
	parsed := ParseArguments(argv[1:])
	if len(parsed.Operands) == 0 {
		return hop, false
	}
	port := strconv.Itoa(host.Port)
	command := strings.Fields(strings.Join(parsed.Operands[1:], " "))
	forwards := parsed.Forward == host.HostName+":"+port || parsed.Forward == "["+host.HostName+"]:"+port
	hops, err := ParseJumps(parsed.Operands[0])
	if err != nil || len(hops) != 1 || !(forwards || isNetcat(command, host.HostName, port)) {
		return hop, false
	}
	hop = hops[0]
	hop.File = parsed.File
	// The user and the port go into the destination, because a hop is named after them.
	for _, option := range slices.Backward(parsed.Options) {
		switch number, err := parsePort(option.Value); {
		case option.Keyword == "user":
			hop.User = option.Value
		case option.Keyword == "port" && err == nil:
			hop.Port = number
		default:
			hop.Options = slices.Insert(hop.Options, 0, option)
		}
	}
	return hop, true
}

func isNetcat(command []string, host, port string) bool {
	if len(command) > 0 && command[0] == "exec" {
		command = command[1:]
	}
	if len(command) < 3 || !slices.Contains([]string{"nc", "netcat", "ncat"}, path.Base(command[0])) {
		return false
	}
	// Only timeouts may stand between. Any other flag, such as -x for a proxy, changes the route.
	flags := strings.Join(command[1:len(command)-2], "")
	return strings.Trim(flags, "-qwN0123456789") == "" && slices.Equal(command[len(command)-2:], []string{host, port})
}
