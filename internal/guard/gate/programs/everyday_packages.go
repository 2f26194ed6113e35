package programs

import (
	"slices"
	"strings"
)

// restoring lists the subcommands that fetch only what the project declares, as long as they name no package.
func restoring(program string) []string {
	return map[string][]string{
		"npm":        {"ci", "clean-install", "install", "i", "install-test", "it", "audit", "outdated"},
		"pnpm":       {"install", "i", "fetch", "audit", "outdated"},
		"yarn":       {"", "install", "audit", "outdated"},
		"bun":        {"install", "i", "ci"},
		"deno":       {"install"},
		"pip":        {"install"},
		"uv":         {"sync", "lock", "pip install", "pip sync", "pip compile", "python install"},
		"poetry":     {"install", "lock", "sync"},
		"pdm":        {"install", "lock", "sync"},
		"pipenv":     {"install", "lock", "sync"},
		"rye":        {"sync", "lock"},
		"go":         {"mod download", "get"},
		"cargo":      {"fetch", "install"},
		"helm":       {"dependency build"},
		"bundle":     {"", "install"},
		"composer":   {"install"},
		"dotnet":     {"restore", "tool restore"},
		"mix":        {"deps.get"},
		"pod":        {"install"},
		"pre-commit": {"install", "install-hooks"},
		"playwright": {"install", "install chromium", "install firefox", "install webkit"},
	}[program]
}

// These options fetch from another source than the project's, or install beyond it.
const leavesProject = "-g --global --location --registry -i --index --index-url --extra-index-url " +
	"--default-index --find-links --source --system --user --break-system-packages --target --root " +
	"--with-deps --config-settings --userconfig --proxy --upgrade-package --git -from-module"

// This is a whole option, though it is also the start of one above.
const staysInProject = "--upgrade"

func (c call) restoresDependencies() bool {
	verbs := restoring(c.name)
	if listed("terraform tofu", c.name) && slices.Contains(texts(c.args), "-backend=false") {
		verbs = []string{"init"}
	}
	if verbs == nil {
		return false
	}
	u := usage{
		text: `--filter -F -w --workspace --python -p --extra --extras -E --group -G --with --without --only
			--no-group --only-group --package --omit --include --audit-level --loglevel --network-timeout -j
			--jobs --retry -t --hook-type --resolution`,
		read:   "-r --requirement -c --constraint --manifest-path",
		write:  "-o --output-file",
		chdir:  "--prefix -C --dir --cwd --directory --project",
		runs:   "--script-shell --node-options",
		single: verbs[0] == "init",
	}
	l := u.parse(c.args)
	isElsewhere := func(o option) bool {
		// These programs take any start of a long option. One of their own may also be the start of another.
		isShortened := !u.takesValue(o.name) && !listed(staysInProject, o.name)
		if c.name == "pip" && o.name != "--pre" && listedOrAbbreviated("-f -t --prefix --requirement --constraint", o.name) {
			return !listed(u.read, o.name)
		}
		return listed(leavesProject, o.name) || (isShortened && listedOrAbbreviated(leavesProject, o.name))
	}
	if slices.ContainsFunc(l.options, isElsewhere) {
		return false
	}
	var words []string
	var paths []word
	for _, operand := range l.operands {
		if isProjectPath(operand) || (c.name == "helm" && len(words) == 2) {
			paths = append(paths, operand)
		} else {
			words = append(words, operand.Text)
		}
	}
	if !slices.Contains(verbs, strings.Join(words, " ")) {
		return false
	}
	c.startsRoutine(c.name, c.args)
	c = u.apply(c, l)
	for _, list := range l.values(u.read) {
		if isURL(list.Text) {
			c.fetch(list, false)
		}
	}
	for _, path := range paths {
		name, _, _ := strings.Cut(path.Text, "[") // as in .[test]
		c.mention(path.With(name))
	}
	c.buildsHere()
	return true
}

// isProjectPath tells a file or a folder from the name of a package.
func isProjectPath(w word) bool {
	isFile := hasAnySuffix(w.Text, ".txt", ".in", ".toml", ".whl", ".sln", ".csproj")
	return w.Bounded() && !strings.ContainsAny(w.Text, ":@") && (strings.HasPrefix(w.Text, ".") || isFile)
}
