package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

const (
	// Each of these makes the shell, or an ordinary program, run other code or read its arguments differently.
	shellVariables = "BASH_ENV ENV PROMPT_COMMAND PS4 SHELLOPTS BASHOPTS CDPATH " +
		"GLOBIGNORE BASH_CMDS BASH_ALIASES ZDOTDIR"
	codeVariables = `LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH GCONV_PATH
		PYTHONSTARTUP PYTHONINSPECT PERL5OPT PERL5DB RUBYOPT LESSOPEN LESSCLOSE TAR_OPTIONS RIPGREP_CONFIG_PATH
		RSYNC_RSH SSH_ASKPASS GIT_ASKPASS GIT_SSH GIT_SSH_COMMAND GIT_PROXY_COMMAND GIT_EXTERNAL_DIFF
		GIT_EXEC_PATH GIT_TEMPLATE_DIR GIT_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_COUNT
		GIT_CONFIG_PARAMETERS GIT_DIR GIT_COMMON_DIR HOME XDG_CONFIG_HOME CURL_HOME WGETRC SPARK_REMOTE_HOME
		COMPOSE_FILE HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy`
	commandVariables = "PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR BROWSER"
	harmlessCommands = "cat true false : less more"
	// Each of these names a program that a build starts.
	toolVariables = "CC CXX CPP LD AR AS SHELL RUSTC RUSTC_WRAPPER npm_config_script_shell"
	pathEndings   = "DIR DIRECTORY FILE TREE BIN CACHE PREFIX HOME CONFIG GOPATH PYTHONPATH NODE_PATH PERL5LIB RUBYLIB"
)

// Inherit notes a variable that is read from the caller's environment.
func (r *reader) Inherit(name string) {
	r.spend(len(r.Variables) / 16)
	if !r.overBudget() && !slices.Contains(r.Variables, name) {
		r.Variables = append(r.Variables, name)
	}
}

// readVariable takes no name to mean all of them.
func (r *reader) readVariable(name string) {
	if name == "" || strings.ContainsAny(name, shellscan.Hole+"*") {
		r.meets(rules.EnvironmentDump)
		return
	}
	r.Inherit(name)
}

// Assign notes a variable that changes what later programs do. One that is inherited is exported already.
func (r *reader) Assign(name string, value, dir word, exported bool) {
	switch {
	case value.Text == "" && name != "PATH":
	case name == "ENV" && !strings.ContainsAny(value.Text, "/.$`"+shellscan.Hole): // ENV=test is no start-up file
	case listed(shellVariables, name), listed(codeVariables, name), strings.HasPrefix(name, "BASH_FUNC_"),
		listed(commandVariables, name) && !listed(harmlessCommands, value.Text),
		name == "GOFLAGS" && strings.Contains(value.Text, "exec"),
		name == "MAKEFLAGS" && strings.Contains(value.Text, "-eval"),
		name == "JAVA_TOOL_OPTIONS" && strings.Contains(value.Text, "agent"),
		name == "NODE_OPTIONS" && loadsCode().MatchString(value.Text):
		r.Opaque(value)
	case exported && listed(toolVariables, name):
		r.buildTool(value, dir)
	case name == "PATH":
		for folder := range strings.SplitSeq(value.Text, ":") {
			if !slices.Contains(systemFolders, folder) {
				r.Builds = true
				r.access(Execute, value.With(folder+"/."), dir)
			}
		}
	case exported && strings.Contains(value.Text, "/") && namesPath(name):
		for folder := range strings.SplitSeq(value.Text, ":") {
			r.access(Mention, value.With(folder), dir)
		}
	}
}

// buildTool checks a command line that a build will start against the rules.
func (r *reader) buildTool(command, dir word) {
	if !command.Known() || strings.ContainsAny(command.Text, ";&|<>$`'\"\\\n") {
		r.Opaque(command)
		return
	}
	fields := strings.Fields(command.Text)
	if len(fields) == 0 {
		return
	}
	for _, rule := range rules.Match(BareName(fields[0]), fields[1:]) {
		r.meets(rule)
	}
	if strings.Contains(fields[0], "/") && !slices.Contains(systemFolders, path.Dir(fields[0])) {
		r.access(Execute, command.With(fields[0]), dir)
	}
}

var loadsCode = pattern(`(^|\s)-r|require|import|loader|inspect|\x00`)

func namesPath(variable string) bool {
	for ending := range strings.FieldsSeq(pathEndings) {
		if strings.HasSuffix(variable, ending) {
			return true
		}
	}
	return strings.HasPrefix(variable, "GIT_TRACE")
}

func (c call) printenv() word {
	names := usage{}.parse(c.args).operands
	for _, name := range names {
		c.readVariable(name.Text)
	}
	if len(names) == 0 {
		c.readVariable("")
	}
	return shellscan.Unknown()
}
