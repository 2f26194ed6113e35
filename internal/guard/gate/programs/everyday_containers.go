package programs

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// A containerUsage lists all the options of a verb that are routine. Any other may reach the host, so it asks.
type containerUsage struct {
	usage
	switches string
}

var (
	buildUsage = containerUsage{
		usage{text: "-t --tag --build-arg --target --platform --progress --label", read: "-f --file"},
		"--no-cache --pull --load --rm --force-rm -q --quiet --check",
	}
	runUsage = containerUsage{
		usage{
			text: "-e --env -p --publish -v --volume -w --workdir --name -u --user " +
				"--platform -m --memory --cpus --shm-size",
			read:    "--env-file",
			ordered: true,
		},
		"--rm -d --detach -i --interactive -t --tty -T --init --read-only --no-deps --service-ports --build",
	}
	composeUsage = containerUsage{
		usage{text: "-p --project-name --profile --progress --ansi", read: "-f --file", ordered: true},
		"",
	}
	serviceUsage = containerUsage{
		usage{
			text: "--tail -n --since --scale --timeout --wait-timeout --build-arg --exit-code-from --format --progress",
		},
		`-d --detach --build --no-build --wait --no-deps --force-recreate --remove-orphans
			--abort-on-container-exit --no-cache --pull -q --quiet -f --follow -a --all -t --timestamps --no-color
			--services --parallel --watch`,
	}
)

func (u containerUsage) read(args []word) (l line, isRoutine bool) {
	l = u.parse(args)
	isOther := func(o option) bool { return !u.takesValue(o.name) && !listed(u.switches, o.name) }
	mayBeOption := func(w word) bool { return strings.HasPrefix(w.Text, shellscan.Hole) }
	return l, !slices.ContainsFunc(l.options, isOther) && !slices.ContainsFunc(l.operands, mayBeOption)
}

// ownContainers follows the building and starting of the project's own containers.
func (c call) ownContainers() bool {
	if args, isCompose := c.composeArgs(); isCompose {
		return c.compose(args)
	}
	args := c.args
	if listed("buildx image container", firstText(args)) {
		args = args[1:]
	}
	switch firstText(args) {
	case "build":
		l, isRoutine := buildUsage.read(args[1:])
		if isRoutine {
			c.startContainers(buildUsage, l)
			c.mention(l.operands...)
		}
		return isRoutine
	case "run":
		// An image with a slash in its name is from somebody else's account.
		l, isRoutine := runUsage.read(args[1:])
		return isRoutine && len(l.operands) > 0 && !strings.Contains(l.operands[0].Text, "/") && c.runInContainer(l)
	}
	return false
}

func (c call) compose(args []word) bool {
	global, isRoutine := composeUsage.read(args)
	if !isRoutine || len(global.operands) == 0 {
		return false
	}
	verb, rest := global.operands[0].Text, global.operands[1:]
	switch {
	case listed("run exec", verb):
		l, isRoutine := runUsage.read(rest)
		if !isRoutine || len(l.operands) == 0 || !c.runInContainer(l) {
			return false
		}
		// With no option, config prints the secrets that it has filled in.
	case verb == "config" && len(rest) == 1 && listed("-q --quiet --services", rest[0].Text),
		listed("up down start stop restart build create pull watch logs ps ls top images version", verb):
		l, isRoutine := serviceUsage.read(rest)
		if !isRoutine {
			return false
		}
		c.startContainers(serviceUsage, l)
	default:
		return false
	}
	// A file from stdin is one that no review of the project has seen.
	if slices.ContainsFunc(global.values("-f --file"), isStream) {
		c.Opaque(c.output())
	}
	composeUsage.apply(c, global)
	return true
}

func (c call) startContainers(u containerUsage, l line) {
	c.startsRoutine(c.name, c.args)
	u.apply(c, l)
	for _, setting := range l.values("-e --env --build-arg") {
		if !strings.Contains(setting.Text, "=") {
			c.readVariable(setting.Text)
		}
	}
	c.buildsHere()
}

// runInContainer also judges the container's command, since it may reset a database or reach a mounted workspace.
func (c call) runInContainer(l line) bool {
	var mounts []word
	for _, volume := range l.values("-v --volume") {
		source, _, _ := strings.Cut(volume.Text, ":")
		mount := volume.With(source).In(c.cmd.Dir)
		if !mount.Known() || !strings.HasPrefix(path.Clean(mount.Text)+"/", c.Workspace+"/") {
			return false
		}
		mounts = append(mounts, mount)
	}
	c.startContainers(runUsage, l)
	c.touch(Write, mounts...)
	before := len(c.Files)
	c.launch(l.operands[1:])
	// Any other path is the container's own.
	inside := slices.DeleteFunc(slices.Clone(c.Files[before:]), func(file File) bool {
		return file.Access != Remove && !strings.HasPrefix(file.Path.Text, c.Workspace+"/")
	})
	c.Files = append(c.Files[:before], inside...)
	return true
}
