package programs

import (
	"cmp"
	"path"
	"strings"

	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

var (
	// MySQL runs what is in /*! … */, so that is no comment.
	sqlText = pattern(`'[^'\\]*'|"[^"]*"|\x60[^\x60]*\x60|\[[^\]]*\]` + // quoted text
		`|/\*(?:[^!*]|\*[^/])(?s:.*?)\*/|/\*\*/|-- .*`) // comments
	sqlDestroys    = pattern(`\bdrop\s+(?:table|database|schema|keyspace|column|owned)\b|\btruncate\s+[^(\s]`)
	sqlChangesRows = pattern(`\bdelete\s+from\b|\bupdate\s+\S+\s+set\b`)
	sqlSomeRows    = pattern(`\bwhere\s+(?:[^1t\s]|t[^r]|tr[^u])`)
	sqlAdministers = pattern(`\b(?:grant|revoke)\s|\b(?:create|alter|drop|rename)\s+(?:user|role|login|group)\b` +
		`|\balter\s+system\b|\bset\s+(?:global|password)\b`)
	// Dot commands, and functions that reach other files or run programs.
	sqlEscapes = pattern(`(?m)^\s*\.(?:sh|sy|lo|re|ou|on|ope|im|ba|sa|cl|ex|ar|cd|tr|ww)` +
		`|\b(?:attach|load_extension|readfile|writefile|edit|fsdir|zipfile|into\s+'|vacuum\s+into)\b`)

	storeDestroys    = pattern(`\bflush(?:all|db)\b|\.drop(?:database)?\s*\(|\.(?:deletemany|remove)\s*\(\s*\{\s*\}`)
	storeAdministers = pattern(`\b(?:config\s+set|acl\s+(?:set|del)user|module\s+load|replicaof|slaveof)\b` +
		`|\.(?:create|update|drop)(?:user|role)\s*\(|\.grantroles`)
)

func (c call) database() word {
	text := c.statements()
	c.spend(2 * len(text)) // it goes through several patterns
	if c.overBudget() {
		return shellscan.Unknown()
	}
	if c.cmd.Stdin.Fetched {
		c.meets(rules.RunDownload)
	}
	if strings.HasSuffix(c.name, "-cli") || strings.HasPrefix(c.name, "mongo") {
		c.meetsIf(storeDestroys().MatchString(text), rules.DestroyData)
		c.meetsIf(storeAdministers().MatchString(text), rules.Administration)
	} else {
		text = c.judgeSQL(text)
	}
	if c.name != "sqlite3" {
		c.meets(rules.RemoteService)
		return shellscan.Unknown()
	}
	u := usage{text: "-cmd -separator -nullvalue", runs: "-init -A", single: true}
	l := u.parse(c.args)
	u.apply(c, l)
	c.touch(Write, l.operands[:min(1, len(l.operands))]...)
	hasStatements := len(l.operands) > 1 || c.cmd.Stdin.Text != "" || l.has("-version -help")
	c.meetsIf(!hasStatements, rules.OpenPrompt)
	mayNameFile := strings.Contains(text, shellscan.Hole) || strings.Contains(text, "file:")
	c.meetsIf(mayNameFile || sqlEscapes().MatchString(text), rules.UnknownCode)
	return shellscan.Unknown()
}

// judgeSQL takes statements in lower case, and returns them without their strings and comments.
func (r *reader) judgeSQL(text string) string {
	if text == "" {
		return ""
	}
	text = withoutSQLText(text)
	for statement := range strings.SplitSeq(text, ";") {
		changesAllRows := sqlChangesRows().MatchString(statement) && !sqlSomeRows().MatchString(statement)
		r.meetsIf(changesAllRows || sqlDestroys().MatchString(statement), rules.DestroyData)
		r.meetsIf(sqlAdministers().MatchString(statement), rules.Administration)
	}
	return text
}

// storePorts are the usual ports of data stores that speak HTTP, such as Elasticsearch, CouchDB and MinIO.
const storePorts = "4566 5984 6333 7474 7700 8086 8108 8123 8500 8529 8983 9000 9200 9201 15672 19530"

// deletesData is true for a request that deletes from a data store, or a whole collection of any service.
func deletesData(address, method, body string) bool {
	_, rest, _ := strings.Cut(address, "://")
	authority, resource, _ := strings.Cut(cmp.Or(rest, address), "/")
	isStore := listed(storePorts, authority[strings.LastIndex(authority, ":")+1:])
	if strings.EqualFold(method, "DELETE") {
		resource, _, _ = strings.Cut(resource, "?")
		namesOneItem := strings.ContainsAny(path.Base(resource), "0123456789"+shellscan.Token)
		return isStore || !namesOneItem
	}
	if !isStore {
		return false
	}
	request := strings.ToLower(strings.NewReplacer("+", " ", "%20", " ").Replace(resource) + " " + body)
	return strings.Contains(request, "delete") || sqlDestroys().MatchString(request)
}

// statements is all that a client is given, in lower case.
func (c call) statements() string {
	all := append(texts(c.args), c.cmd.Stdin.Text)
	for _, arg := range c.args { // a statement may be joined to its option, as in -cDROP
		if len(arg.Text) > 2 && arg.Text[0] == '-' {
			all = append(all, ";"+arg.Text[2:])
		}
	}
	return strings.ToLower(strings.Join(all, " \n"))
}

// withoutSQLText drops strings and comments. A quoted name becomes a plain one, so that no quote in it starts a string.
func withoutSQLText(statements string) string {
	return sqlText().ReplaceAllStringFunc(statements, func(text string) string {
		if strings.ContainsAny(text[:1], "\"`[") {
			return " name "
		}
		return " "
	})
}
