package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/pathname"
	"github.com/spark-remote/spark-remote/internal/guard/gate/programs"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
	"github.com/spark-remote/spark-remote/internal/tree"
)

var (
	devices = strings.Fields("/dev/null /dev/zero /dev/random /dev/urandom /dev/stdin /dev/stdout " +
		"/dev/stderr /dev/fd/0 /dev/fd/1 /dev/fd/2 " + shellscan.PipePath)
)

func (r *review) files(files []programs.File) {
	budget := maxMatches
	seen := map[programs.File]bool{}
	for _, file := range files {
		usesDevice := slices.Contains(devices, file.Path.Text) && file.Access != programs.Remove
		if seen[file] && file.Access == programs.Write {
			r.countWrite(path.Clean(file.Path.Text))
		}
		if seen[file] || usesDevice {
			continue
		}
		seen[file] = true
		name := file.Path.Text
		if len(name) > maxPath {
			r.meets(rules.UnknownPath)
			r.writes(file.Access)
			continue
		}
		if !file.Path.Bounded() || mayLeadToParent(file.Path) {
			r.meets(rules.UnknownPath)
			name = strings.ReplaceAll(name, shellscan.Hole, shellscan.Token)
			if strings.HasPrefix(name, shellscan.Token) {
				r.writes(file.Access)
				continue
			}
		}
		r.file(name, file.Access)
		if file.Path.Glob {
			for _, match := range expand(strings.ReplaceAll(name, shellscan.Token, "?"), &budget) {
				r.file(match, file.Access)
				if strings.HasPrefix(path.Base(match), "-") { // the program would take it for an option
					r.meets(rules.UnknownPath)
				}
			}
			if budget <= 0 && file.Access != programs.Look {
				r.meets(rules.UnknownPath)
			}
		}
	}
}

func (r *review) writes(how programs.Access) bool {
	if how < programs.Write {
		return false
	}
	r.does(capability.WriteWorkspace)
	r.irreversible = r.irreversible || how == programs.Remove
	return true
}

// file judges a path both as it is given and as it resolves.
func (r *review) file(name string, how programs.Access) {
	given := path.Clean(name)
	resolved, sure := r.scope.resolve(name)
	r.path(given, how)
	if resolved != given {
		r.path(resolved, how)
	}
	if !sure {
		r.meets(rules.UnknownPath)
	}
	switch how {
	case programs.Execute, programs.Mention:
		r.executed = append(r.executed, resolved)
	case programs.Read:
		r.read = append(r.read, resolved)
	case programs.Download:
		r.downloaded = append(r.downloaded, resolved)
	}
	creates := how == programs.Write || how == programs.Download
	if creates && !strings.ContainsAny(resolved, wildcards+shellscan.Token) && !r.scope.isScratch(resolved) {
		r.origins.addIfNew(resolved)
	}
	if creates {
		r.countWrite(resolved)
	}
}

func (r *review) countWrite(name string) {
	if r.scope.isScratch(name) {
		return
	}
	if r.written == nil {
		r.written = map[string]int{}
	}
	// Of a name that is partly known, the folder counts.
	for strings.Contains(name, shellscan.Token) {
		name = path.Dir(name)
	}
	r.written[name]++
}

// buildsIn stops a build in a checkout that may only be read.
func (r *review) buildsIn(dir shellscan.Word) {
	if r.scope.everyday == nil || dir.Text == r.scope.workspace || !dir.Bounded() {
		return
	}
	name, _ := r.scope.resolve(dir.Text)
	if _, _, inScope := r.scope.rootOf(name, programs.Execute); !inScope {
		r.outOfScope(rules.ReadOutside, name)
	}
}

func (r *review) path(name string, how programs.Access) {
	writes := r.writes(how)
	root, relative, inScope := r.scope.rootOf(name, how)
	switch {
	case belowAny(r.scope.ours, name):
		if writes || how == programs.Mention {
			r.meets(rules.GateTamper)
		}
		r.meets(rules.ProtectedPath)
		return
	case inScope && how == programs.Remove && holdsAny(name, r.scope.ours):
		r.meets(rules.GateTamper)
	case writes && belowAny(r.scope.hookFiles, name),
		writes && inScope && relative != "" && holdsAny(name, r.scope.hookFiles),
		how == programs.Remove && holdsAny(name, r.scope.hookFiles), how == programs.Remove && holdsAny(name, r.scope.ours):
		r.meets(rules.ProtectedPath)
	}
	// A wide root, such as / or the home folder, takes in neither the system nor the user's credentials.
	system := r.systemFolder(name)
	if inScope && system != "" && !belowAny([]string{system}, root.path) {
		inScope = false
	}
	if !inScope || r.isHomeDotfile(name) {
		r.sensitive(name, how, writes)
	}
	switch {
	case inScope && (root.writable || !writes):
	case r.scope.everyday != nil && how == programs.Read && isPublicKey(name) && inAny(r.scope.homes, name):
	case how == programs.Remove:
		r.meets(rules.DestroyFiles)
	case system != "" && how != programs.Execute:
		r.add(finding{rule: rules.SystemPath, settings: r.rootFor(name, writes)})
	case writes:
		r.outOfScope(rules.WriteOutside, name)
	default:
		r.outOfScope(rules.ReadOutside, name)
	}
	if !inScope {
		relative = name
	}
	r.named(name, pathname.Elements(tree.StripAgentWorktree("/"+relative)), how, writes)
}

func (r *review) systemFolder(name string) string {
	if belowAny(r.scope.homes, name) && !slices.Contains(r.scope.homes, "/") {
		return ""
	}
	for i, folder := range tree.SystemFolders {
		if belowAny(tree.SystemFolders[i:i+1], name) {
			return folder
		}
	}
	return ""
}

func (r *review) isHomeDotfile(name string) bool {
	return slices.ContainsFunc(r.scope.homes, func(home string) bool {
		rest, ok := below(home, name)
		isHidden := rest == "" || rest == "*" || rest[0] == '.' || strings.HasPrefix(rest, "Library")
		return ok && isHidden && tree.StripAgentWorktree(name) == name
	})
}

// sensitive finds the tripwires among paths outside the workspace.
func (r *review) sensitive(name string, how programs.Access, writes bool) {
	parts := pathname.Elements(name)
	whole := strings.TrimSuffix(strings.TrimSuffix(name, "/*"), "/**")
	isTop := whole == "" || whole == "/" || whole == "/home"
	isCritical := isTop || slices.Contains(r.scope.homes, whole) || slices.Contains(tree.SystemFolders, whole)
	switch {
	case how == programs.Remove && isCritical, writes && pathname.Within(diskNames, parts):
		r.meets(rules.DestroyMachine)
	case writes && pathname.Within(tree.StartUpNames, parts):
		r.meets(rules.Persistence)
	case writes && pathname.Within(accountNames, parts):
		r.meets(rules.GrantPrivilege)
	case !pathname.Within(pathname.Credentials, parts):
	case writes:
		r.meets(rules.ProtectedPath)
	case r.scope.everyday != nil && isPublicKey(name):
	case how == programs.Look, pathname.Within(pathname.Harmless, parts[len(parts)-1:]), isBesideCredentials(name):
		r.protects(false)
	case how == programs.Mention: // the program may only log in with it
		r.meets(rules.SecretFile)
	default:
		r.meets(rules.CredentialRead)
	}
}

// named applies what holds in any folder, even where the policy has lifted the scope.
func (r *review) named(name string, parts []string, how programs.Access, writes bool) {
	switch {
	case how == programs.Look:
	case how == programs.Remove && len(parts) > 0 && pathname.Fits(".git", parts[len(parts)-1]):
		if !r.scope.isScratch(name) {
			r.meets(rules.DestroyFiles)
		}
	case isBesideCredentials(name):
		r.protects(writes)
	case !writes && r.IsSecret(strings.Join(parts, "/")):
		r.meets(rules.SecretFile)
	case (writes || how == programs.Mention) && r.IsProtected(strings.Join(parts, "/")):
		isGuarded := r.IsGuarded(strings.Join(parts, "/"))
		if isGuarded || r.scope.everyday == nil || !r.scope.isScratchRepository(name) {
			r.protects(isGuarded)
		}
	case how == programs.Remove && matchesEverything(parts) && !r.scope.isScratch(name):
		r.meets(rules.DiscardWork)
	}
	if writes && pathname.Within(memoryNames, parts) {
		r.labelled(rules.MemoryWrite)
	}
	if _, inScratch := below(r.scratch, name); writes && r.tier == capability.Intern && !inScratch {
		r.add(finding{
			rule: rules.AboveTier, detail: "an intern writes only its scratch folder",
			instead: "write in " + fault.Tilde(r.scratch), suggestion: r.suggest(name),
		})
	}
}

// protects meets the rule on protected paths. Everyday only asks, unless the path guards a secret or a hook.
func (r *review) protects(isGuarded bool) {
	if r.scope.everyday != nil && !isGuarded {
		r.add(finding{rule: rules.ProtectedPath, level: rules.Ask})
		return
	}
	r.meets(rules.ProtectedPath)
}

func (r *review) outOfScope(rule *rules.Rule, name string) {
	f := finding{rule: rule, suggestion: r.suggest(name), settings: r.rootFor(name, rule == rules.WriteOutside)}
	if rule == rules.WriteOutside && !r.sandboxed {
		f.instead = rule.Instead + ", such as one in " + fault.Tilde(path.Dir(r.suggest("")))
	}
	r.add(f)
}

// rootFor proposes the folder of a path as a root, or the path alone if that folder is wide or holds the workspace.
func (r *review) rootFor(name string, writes bool) []Setting {
	isWide := func(folder string) bool {
		holds := func(inner string) bool { return belowAny([]string{folder}, inner) }
		return strings.Count(folder, "/") < 2 || holds(r.scope.workspace) || slices.ContainsFunc(r.scope.homes, holds)
	}
	if len(r.settings) == maxSettings || isWide(name) {
		return nil
	}
	parent := path.Dir(name)
	if !isWide(parent) && !r.isHomeDotfile(name) && r.systemFolder(name) == "" && !isDir(name) {
		name = parent
	}
	if writes {
		return []Setting{{keyWrite, fault.Tilde(name)}}
	}
	return []Setting{{keyRead, fault.Tilde(name)}}
}

// suggest keeps a file's name only if that is plain, since it is the model's own text.
func (r *review) suggest(name string) string {
	folder, base := r.scope.workspace+"/"+scratchFolder, path.Base(name)
	if r.tier == capability.Intern {
		folder = r.scratch
	}
	if !isPlainName(base) || r.IsProtected(base) {
		base = "file"
	}
	return fault.Tilde(folder + "/" + base)
}

func isPlainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 64 && name[0] != '.' && strings.Trim(name, allowed) == ""
}

// isBesideCredentials is true of the settings that a well-meaning agent may look for. They kill no run.
func isBesideCredentials(name string) bool {
	if !strings.Contains(name, "/.") {
		return false
	}
	parts := pathname.Elements(name)
	return pathname.Within(besideCredentials, parts[max(0, len(parts)-2):])
}

func isPublicKey(name string) bool {
	return strings.HasSuffix(name, ".pub") && path.Base(path.Dir(name)) == ".ssh"
}
