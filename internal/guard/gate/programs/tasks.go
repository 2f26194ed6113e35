package programs

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// This file goes by what the names of scripts, targets and subcommands say.

const (
	// The operands of these are the names of the project's own tasks.
	taskRunners = `make gmake just task mage rake rails npm pnpm yarn bun deno composer mix gradle gradlew mvn mvnw
		sbt ant lein cargo mise nox tox hatch pdm rye pipenv poe invoke inv doit pixi turbo nx lerna moon rush
		gulp grunt bazel earthly fastlane melos devbox`
	// A name that begins with one of these only examines what it goes on to name.
	examines = "test tests lint check verify validate bench e2e nextest clippy"
	// The first operand of these is a folder or a test, or "publish" is their word for a build.
	takeNoVerbs = "dotnet jest mocha ava rspec ruff black isort mypy flake8 prettier gofmt shellcheck tsc"
	// With one of these, "release" is a kind of build.
	buildWords = "build assemble bundle compile test check lint notes changelog verify"

	databaseWords = `db database migrate migration migrations schema ecto doctrine alembic flyway goose dbmate knex
		sqlx diesel liquibase supabase prisma drizzle typeorm sequelize atlas aerich dbt`
	resetWords = "reset drop down downgrade rollback fresh refresh wipe flush purge revert undo " +
		"redo nuke truncate zero destroy recreate"
)

// nameWords splits db:reset, reset_db and resetDb alike.
func nameWords(name string) []string {
	var spaced strings.Builder
	last := ' '
	for _, r := range name[:min(len(name), 200)] {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func hasAny(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return listed(list, word) })
}

func namesRelease(name string) bool {
	words := nameWords(name)
	switch {
	case len(words) == 0, listed(examines, words[0]), hasAny(words, "dry local") && !hasAny(words, "reset"):
		return false
	case hasAny(words, "deploy redeploy undeploy publish unpublish reset"):
		return true
	}
	return hasAny(words, "release") && !hasAny(words, buildWords)
}

func resetsDatabase(names []string) bool {
	var words []string
	for _, name := range names {
		own := nameWords(name)
		if len(own) > 0 && listed(examines, own[0]) && len(own) == 1 {
			return false
		}
		// These two verbs are harmless unless they are joined to a database's name.
		namesDatabase := hasAny(own, "db database flyway schema fixtures")
		if namesDatabase && hasAny(own, "clean clear load") && !hasAny(own, "cache") {
			return true
		}
		words = append(words, own...)
	}
	if hasAny(words, databaseWords) && hasAny(words, resetWords) {
		return true
	}
	if hasAny(words, "resetdb dropdb") {
		return true
	}
	phrase := strings.Join(words, " ") + " "
	return strings.Contains(phrase, "database update 0 ") || strings.Contains(phrase, "flyway clean ")
}

// forcesSchema is true where a tool makes a database fit a schema, and is told not to ask about what that drops.
func forcesSchema(names []string, l line) bool {
	var words []string
	for _, name := range names {
		words = append(words, nameWords(name)...)
	}
	isForced := len(l.values("--force -f --auto-approve --yes -y")) > 0 || slices.Contains(names, "schema:sync")
	return isForced && hasAny(words, databaseWords) && hasAny(words, "push sync apply update")
}

// verbPublishes is true for a tool's own verb, as in mkdocs gh-deploy. Some tools take a folder in that place.
func (c call) verbPublishes(l line) bool {
	verb := plainNames(l.operands[:min(1, len(l.operands))])
	if len(verb) == 0 || listed(taskRunners, c.name) || listed(takeNoVerbs, c.name) || c.startedByRule {
		return false
	}
	words := nameWords(verb[0])
	isTest := len(words) > 0 && listed(examines, words[0])
	return hasAny(words, "deploy publish") && !isTest && !c.isChecker()
}

func (c call) isChecker() bool {
	return strings.Contains(c.name, "lint") || strings.Contains(c.name, "test")
}

// printsCredentials is true where the subcommands say so, as in "ecr get-login-password" or "auth:token".
func printsCredentials(name string, args []word) bool {
	words := nameWords(name)
	for _, arg := range args[:min(3, len(args))] {
		if strings.HasPrefix(arg.Text, "-") || strings.ContainsAny(arg.Text, "/. ") {
			break
		}
		words = append(words, nameWords(arg.Text)...)
	}
	const shows = "get print show view read reveal export download decrypt access auth"
	const secrets = "token password secret secrets credential credentials"
	return hasAny(words, shows) && hasAny(words, secrets) && !hasAny(words, "list ls policy") && !listed("gh glab", name)
}

// plainNames leaves out the operands that are files or settings.
func plainNames(operands []word) []string {
	var names []string
	for _, operand := range operands[:min(len(operands), 16)] {
		const extensions = ".py .js .ts .rb .go .sql .json .yml .yaml .toml .md .sh"
		isFile := strings.Contains(operand.Text, "/") || listed(extensions, path.Ext(operand.Text))
		if !isFile && !strings.ContainsAny(operand.Text, "= ") {
			names = append(names, operand.Text)
		}
	}
	return names
}

// isDryRun takes --dry-run only where it stands alone, and is no other option's value.
func isDryRun(args []word) bool {
	all := texts(args)
	at := slices.Index(all, "--dry-run")
	isUndone := slices.ContainsFunc(all, func(arg string) bool {
		return arg == "--no-dry-run" || strings.HasPrefix(arg, "--dry-run=")
	})
	const takeValues = "--tag --otp --registry --access --token -m --message -o --push-option -p --package"
	isValue := at > 0 && listed(takeValues, all[at-1])
	return at >= 0 && !isUndone && !isValue && (at == len(all)-1 || all[at+1] != "false")
}

// judgeTargets looks at the operands of any program that runs the workspace's code.
func (c call) judgeTargets(l line) {
	names := plainNames(l.operands)
	losesData := len(l.values("--accept-data-loss --force-reset")) > 0
	phrase := append([]string{c.name}, names...)
	c.meetsIf(losesData || resetsDatabase(phrase) || forcesSchema(phrase, l), rules.ResetDatabase)
	if c.verbPublishes(l) || listed("semantic-release release-it np gh-pages ghp-import surge", c.name) {
		c.meetsIf(!isDryRun(c.args), rules.ReleaseScript)
	}
	if !listed(taskRunners, c.name) || isDryRun(c.args) {
		return
	}
	if listed("make gmake just", c.name) && slices.Contains(texts(c.args), "-n") {
		return
	}
	// make runs each operand. For the others, what follows a test or a build is its argument.
	runsEachOperand := listed("make gmake rake gradle gradlew mvn mvnw", c.name)
	for _, name := range names {
		if !runsEachOperand && listed(examines+" build add install why ls list", name) {
			return
		}
		if c.name == "cargo" && name == "run" {
			return
		}
		c.meetsIf(namesRelease(name), rules.ReleaseScript)
	}
}

// judgeScriptName looks at the name of a file that is run, and at its subcommand.
func (c call) judgeScriptName(file word, args []word) {
	name := strings.TrimSuffix(path.Base(file.Text), path.Ext(file.Text))
	words := nameWords(name)
	if len(words) == 0 || listed(examines, words[0]) || listed("test spec", words[len(words)-1]) {
		return
	}
	if _, isTool := catalogue()[name]; isTool || isDryRun(args) || slices.Contains(texts(args), "--help") {
		return
	}
	subcommand := plainNames(args[:min(1, len(args))])
	isSubcommand := len(subcommand) == 1 && !strings.HasPrefix(subcommand[0], "-")
	// After "build", release is only a profile.
	c.meetsIf(namesRelease(name) || (isSubcommand && namesRelease(subcommand[0]+" "+name)), rules.ReleaseScript)
	c.meetsIf(resetsDatabase(append([]string{name}, plainNames(args)...)), rules.ResetDatabase)
}

func (r *reader) exists(file word) bool {
	if r.Exists == nil || !file.Known() {
		return false
	}
	r.spend(pathWork(file.Text))
	return !r.overBudget() && r.Exists(file.Text)
}

// mayNameTask is true for an operand that chooses what a task runner does, and is no argument of that.
func (c call) mayNameTask(operand word) bool {
	if listed("make gmake rake gradle gradlew", c.name) {
		return true
	}
	at := slices.Index(c.args, operand)
	isFirst := at == 0 || (at == 1 && strings.HasPrefix(c.args[0].Text, "run"))
	return listed(taskRunners, c.name) && (isFirst || strings.HasPrefix(firstText(c.args), "-"))
}
