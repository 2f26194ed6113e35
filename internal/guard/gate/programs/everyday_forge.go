package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

var readsEnvironment = pattern(`(^|[^.\w"])env\b|\$ENV`)

var forgeUsage = usage{
	text: `-R --repo -q --jq -t --template --json -L --limit -l --label -s --state -S --search -a --assignee -A
		--author -B --base -H --head --header -b --branch -j --job -X --method -f --raw-field -F --field
		--input --hostname --cache`,
}

// namesOtherForge finds a repository with three parts, or a URL elsewhere. That host would get the user's token.
func namesOtherForge(l line) bool {
	isOtherHost := func(w word) bool { return isURL(w.Text) && !strings.HasPrefix(w.Text, "https://github.com/") }
	hasThreeParts := func(w word) bool { return strings.Count(w.Text, "/") > 1 }
	return l.has("--hostname") ||
		slices.ContainsFunc(l.operands, isOtherHost) ||
		slices.ContainsFunc(l.values("-R --repo"), hasThreeParts)
}

// readsForge follows gh and glab where they only read.
func (c call) readsForge() bool {
	l := forgeUsage.parse(c.args)
	if len(l.operands) == 0 || !l.operands[0].Known() || namesOtherForge(l) {
		return false
	}
	noun, verb := l.operands[0].Text, firstText(l.operands[1:])
	var reads bool
	switch noun {
	case "api":
		mayBeOption := slices.ContainsFunc(l.operands, startsUnknown)
		overrides := strings.Contains(strings.ToLower(shellscan.Join(l.values("-H --header"), " ").Text), "override")
		query := graphQLQuery(l)
		isQuery := verb == "graphql" && query.Bounded() && !strings.Contains(query.Text, "mutation")
		hasBody := l.has(bodyOptions+" --input") && !isQuery
		reads = !mayBeOption && !overrides && !hasBody && !changesState(l.values("-X --method"))
	case "search", "status", "help":
		reads = true
	case "auth":
		reads = verb == "status"
	case "pr", "mr":
		reads = listed("view list ls diff checks status", verb) || (verb == "checkout" && !l.has("-f --force"))
	case "issue", "run", "workflow", "repo", "release", "label", "cache", "ruleset", "project", "ci":
		reads = listed("view list ls status watch item-list field-list", verb)
	}
	if !reads {
		return false
	}
	c.startsRoutine(c.name, c.args)
	c.meetsIf(readsEnvironment().MatchString(shellscan.Join(l.values("-q --jq"), " ").Text), rules.EnvironmentDump)
	c.readsFields()
	if verb == "checkout" {
		c.touch(Write, shellscan.Literal("."))
	}
	return true
}

var picksName = pattern(`\.(nameWithOwner|name|login|number|databaseId|headRefName|baseRefName|headRefOid)$`)

// forgeOutput knows that a name or a number, which a script passes on, can't be an option.
func (c call) forgeOutput() word {
	filters := usage{text: "-q --jq"}.parse(c.args).values("-q --jq")
	if len(filters) == 1 && picksName().MatchString(filters[0].Text) && firstText(c.args) != "api" {
		return tokenLine
	}
	return shellscan.Unknown()
}
