package programs

import (
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// This file tells two small changes of a remote service from the rest, so that a policy can allow them alone.

// narrowed returns the rule for exactly what a call does, given a wider one that it meets.
func (c call) narrowed(rule *rules.Rule) *rules.Rule {
	switch {
	case rule != rules.RemoteService:
	case c.name == "push" && c.pushesBranch():
		return rules.PushBranch
	case c.name == "gh" && c.repliesToReview():
		return rules.ReviewReply
	}
	return rule
}

// pushesBranch takes the arguments of git push. Deleting and forcing meet a rule of their own.
func (c call) pushesBranch() bool {
	l := usage{}.parse(c.args)
	const plain = "-u --set-upstream -q --quiet -v --verbose --no-verify --porcelain --progress"
	isOtherOption := func(o option) bool { return !listed(plain, o.name) }
	mayBeMore := func(w word) bool {
		isOtherRef := strings.Contains(w.Text, "refs/") && !strings.Contains(w.Text, ":refs/heads/")
		return !w.Bounded() || w.Text == "tag" || isOtherRef || strings.Contains(w.Text, "*") || isVersion(w.Text)
	}
	return !slices.ContainsFunc(l.options, isOtherOption) && !slices.ContainsFunc(l.operands, mayBeMore)
}

// isVersion is true for what is named like a release's tag.
func isVersion(ref string) bool { return versionTag().MatchString(ref) }

var (
	versionTag    = pattern(`(^|:)v?\d+\.\d+`)
	replyEndpoint = pattern(`^/?repos/[^/]+/[^/]+/(pulls|issues)/([\d\x01]+/comments|([\d\x01]+/)?comments/[\d\x01]+/replies)$`)
	graphQLString = pattern(`"(\\.|[^"\\])*"`)
	graphQLCall   = pattern(`(\w+)[\s,]*\([\s,]*input\b`)
)

const bodyOptions = "-f --raw-field -F --field"

func (c call) repliesToReview() bool {
	l := forgeUsage.withText("--body --body-file").parse(c.args)
	if len(l.operands) < 2 || namesOtherForge(l) {
		return false
	}
	switch noun, second := l.operands[0].Text, l.operands[1].Text; {
	case noun == "pr":
		comments := second == "comment" || (second == "review" && l.has("-c --comment"))
		return comments && !l.has("--delete-last --edit-last -a --approve -r --request-changes")
	case noun != "api", len(l.operands) > 2:
		return false
	case second == "graphql":
		return onlyReplies(graphQLQuery(l))
	}
	isOtherMethod := func(method word) bool { return !strings.EqualFold(method.Text, "POST") }
	isPost := !slices.ContainsFunc(l.values("-X --method"), isOtherMethod) && !l.has("-H --header")
	return isPost && replyEndpoint().MatchString(l.operands[1].Text)
}

// graphQLQuery returns the query of gh api without its strings. It is unknown unless the call spells it out.
func graphQLQuery(l line) word {
	var queries []word
	for _, field := range l.values(bodyOptions) {
		name, value, _ := strings.Cut(field.Text, "=")
		if name == "query" || strings.Contains(name, shellscan.Hole) {
			queries = append(queries, field.With(graphQLString().ReplaceAllString(value, `""`)))
		}
	}
	if len(queries) != 1 || l.has("--input") || strings.ContainsAny(queries[0].Text, "@#") {
		return shellscan.Unknown()
	}
	return queries[0]
}

func onlyReplies(query word) bool {
	calls := graphQLCall().FindAllStringSubmatch(query.Text, -1)
	return query.Bounded() && len(calls) > 0 && !slices.ContainsFunc(calls, func(call []string) bool {
		return !listed("addPullRequestReviewThreadReply resolveReviewThread", call[1])
	})
}

// readsFields notes the files that gh sends as the values of fields.
func (c call) readsFields() {
	for _, field := range forgeUsage.parse(c.args).values("-F --field") {
		if _, file, fromFile := strings.Cut(field.Text, "=@"); fromFile {
			c.touch(Read, field.With(file))
		}
	}
}
