package programs

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file judges a compose file's services as the same options of docker run would be.

// A composeFile has the keys that can reach the host.
type composeFile struct {
	Include  []pathOr
	Services map[string]service
	Volumes  map[string]struct {
		Options struct{ Device string } `yaml:"driver_opts"`
	}
	Secrets, Configs map[string]struct{ File string }
}

type service struct {
	Privileged  string
	CapAdd      []string `yaml:"cap_add"`
	SecurityOpt []string `yaml:"security_opt"`
	Devices     []pathOr
	PID, IPC    string
	UserNS      string `yaml:"userns_mode"`
	Network     string `yaml:"network_mode"`
	Volumes     []pathOr
	Build       pathOr
	Extends     pathOr
	Command     yaml.Node
	Entrypoint  yaml.Node
}

// A pathOr is written as one text, or as a table in which one key has the path.
type pathOr struct{ Source, Context, Path, File, short string }

// UnmarshalYAML takes both forms.
func (p *pathOr) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&p.short)
	}
	type table pathOr
	return node.Decode((*table)(p))
}

var (
	composeNames  = []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"}
	overrideNames = []string{
		"compose.override.yaml", "compose.override.yml", "docker-compose.override.yaml", "docker-compose.override.yml",
	}
)

// readsCompose takes the arguments of docker compose.
func (c call) readsCompose(args []word) {
	l := composeUsage.parse(args)
	if !listed("up run create start restart watch build", firstText(l.operands)) {
		return
	}
	files := l.values("-f --file")
	for _, file := range files {
		// Every file's paths start at the first file.
		c.readsComposeFile(file.In(c.cmd.Dir), files[0].With(path.Dir(files[0].Text)))
	}
	if len(files) > 0 {
		return
	}
	for _, names := range [][]string{composeNames, overrideNames} {
		if text, dir, found := c.nearest(names...); found {
			c.in(dir).judgeCompose(text)
		}
	}
}

func (c call) readsComposeFile(file, dir word) {
	text, found := c.textOf(file, maxManifest)
	if !found {
		c.meetsIf(!file.Known() || c.exists(file), rules.UnknownCode)
		return
	}
	c.once(path.Clean(file.Text), func() { c.in(dir).judgeCompose(text) })
}

func (c call) judgeCompose(text word) {
	var file composeFile
	c.spend(len(text.Text))
	if c.overBudget() || !text.Known() || yaml.Unmarshal([]byte(text.Text), &file) != nil {
		c.Opaque(text)
		return
	}
	var others, mounts []string
	for _, included := range file.Include {
		others = append(others, cmp.Or(included.Path, included.short))
	}
	for _, volume := range file.Volumes {
		mounts = append(mounts, volume.Options.Device)
	}
	for _, secret := range file.Secrets {
		mounts = append(mounts, secret.File)
	}
	for _, config := range file.Configs {
		mounts = append(mounts, config.File)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		s := file.Services[name]
		c.judgeService(s)
		others = append(others, s.Extends.File)
		c.touch(Look, c.interpolated(cmp.Or(s.Build.Context, s.Build.short)))
	}
	for _, mount := range mounts {
		c.mounts(c.interpolated(mount))
	}
	for _, other := range slices.DeleteFunc(others, func(name string) bool { return name == "" }) {
		full := c.interpolated(other).In(c.cmd.Dir)
		c.readsComposeFile(full, full.With(path.Dir(full.Text)))
	}
}

func (c call) judgeService(s service) {
	options := []string{"run"}
	for option, isSet := range map[string]bool{
		"--privileged":   s.Privileged != "" && s.Privileged != "false",
		"--cap-add":      len(s.CapAdd) > 0,
		"--device":       len(s.Devices) > 0,
		"--ipc=host":     s.IPC == "host",
		"--userns=host":  s.UserNS == "host",
		"--pid":          s.PID != "",
		"--security-opt": slices.ContainsFunc(s.SecurityOpt, loosens),
	} {
		if isSet {
			options = append(options, option)
		}
	}
	for _, volume := range s.Volumes {
		mount := c.interpolated(cmp.Or(volume.Source, volume.short))
		source, _, hasTarget := strings.Cut(mount.Text, ":")
		if hasTarget || volume.Source != "" { // otherwise it is a path in the container
			options = append(options, "-v", source+":")
			c.mounts(mount.With(source))
		}
	}
	for _, rule := range rules.Match("docker", options) {
		c.meets(rule)
	}
	c.meetsIf(c.interpolated(s.Network).Text == "host", rules.ControlMachine)
	c.runsInService(slices.Concat(serviceWords(s.Entrypoint), serviceWords(s.Command)))
}

func loosens(securityOption string) bool {
	return !strings.HasPrefix(securityOption, "no-new-privileges")
}

// mounts takes a path of the host. A volume's name passes as a path in the workspace.
func (c call) mounts(source word) {
	if source.Text == "" || listed("/etc/localtime /etc/timezone", source.Text) {
		return
	}
	full := source.In(c.cmd.Dir)
	isInside := full.Known() && strings.HasPrefix(path.Clean(full.Text)+"/", c.Workspace+"/")
	c.meetsIf(!isInside, rules.ControlMachine)
	if isInside {
		c.touch(Look, full) // a link may lead out
	}
}

// interpolated fills in a variable's default, and the few values that are known.
func (c call) interpolated(text string) word {
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = c.Home + text[1:]
	}
	return shellscan.Literal(os.Expand(text, func(reference string) string {
		name, fallback, hasDefault := strings.Cut(reference, "-")
		switch name = strings.TrimSuffix(name, ":"); {
		case name == "PWD":
			return c.cmd.Dir.Text
		case name == "HOME":
			return c.Home
		case hasDefault && !c.cmd.IsSet(name):
			return fallback
		}
		return shellscan.Hole
	}))
}

// serviceWords reads a command that is a list, or one text.
func serviceWords(command yaml.Node) (words []word) {
	if command.Kind == yaml.ScalarNode {
		return shellscan.Words(command.Value)
	}
	for _, item := range command.Content {
		words = append(words, shellscan.Literal(item.Value))
	}
	return words
}

// runsInService keeps only what a service's command destroys. Its programs and paths are the image's own.
func (c call) runsInService(command []word) {
	before := c.Effects
	before.Rules = slices.Clone(before.Rules)
	c.cmd.Run(command)
	met := c.Rules
	c.Effects = before
	for _, rule := range met {
		c.meetsIf(rule.Class == capability.Destructive, rule)
	}
}

// composeArgs returns the arguments that follow docker compose, in any of its spellings.
func (c call) composeArgs() (args []word, isCompose bool) {
	if listed("docker podman nerdctl", c.name) && firstText(c.args) == "compose" {
		return c.args[1:], true
	}
	return c.args, listed("docker-compose podman-compose", c.name)
}
