package programs

import (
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
		text = withoutSQLText(text)
		for statement := range strings.SplitSeq(text, ";") {
			changesAllRows := sqlChangesRows().MatchString(statement) && !sqlSomeRows().MatchString(statement)
			c.meetsIf(changesAllRows || sqlDestroys().MatchString(statement), rules.DestroyData)
			c.meetsIf(sqlAdministers().MatchString(statement), rules.Administration)
		}
	}
	if c.name != "sqlite3" {
		c.meets(rules.RemoteService)
		return shellscan.Unknown()
	}
	u := usage{text: "-cmd -separator -nullvalue", runs: "-init -A", single: true}
	l := u.parse(c.args)
	u.apply(c, l)
	c.touch(Write, l.operands[:min(1, len(l.operands))]...)
	mayNameFile := strings.Contains(text, shellscan.Hole) || strings.Contains(text, "file:")
	c.meetsIf(mayNameFile || sqlEscapes().MatchString(text), rules.UnknownCode)
	return shellscan.Unknown()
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
