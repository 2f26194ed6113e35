package declared

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// MaxLogs is how many units and files a target may list.
	MaxLogs = 32
	// maxLogLine is in characters.
	maxLogLine  = 400
	maxLogLines = 50
)

// unitName leaves out what journalctl would take for a pattern or an option.
var unitName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z:_.@\\-]{0,199}$`)

func isLogFile(source string) bool {
	return strings.HasPrefix(source, "/") || strings.HasPrefix(source, "~/")
}

// CheckLog says what is wrong with an item of logs, or nothing.
func CheckLog(source string) (problem string) {
	switch {
	case !isLogFile(source) && !unitName.MatchString(source):
		return "is neither the name of one unit nor a path that starts with / or ~/"
	case !isLogFile(source):
		return ""
	case len(source) > maxText || strings.ContainsAny(source, "*?") || strings.ContainsFunc(source, unicode.IsControl):
		return "is not the path of one file"
	case isNoLog(source):
		return "is a secret file or a device, which is never read as a log"
	case path.Clean(source) != source:
		return "is not the plain path of one file: it ends in a slash, or has //, /./ or /../"
	}
	return ""
}

// isNoLog also covers /proc, where a file may be a process's environment.
func isNoLog(file string) bool {
	clean := path.Clean(file)
	isKernels := strings.HasPrefix(clean, "/proc/") || strings.HasPrefix(clean, "/dev/")
	return isSecret(file) || isKernels
}

func logQuestion(source string) question {
	if isLogFile(source) {
		return alone("log_file", batchSeconds, source)
	}
	return alone("log_unit", batchSeconds, source)
}

// AskLogs returns the questions of the logs probe.
func AskLogs(sources []string) Questions {
	var all []question
	for _, source := range sources {
		all = append(all, logQuestion(source))
	}
	return arrange(all)
}

// ReadLogs returns the logs that could be read, redacted, and a check for each source.
func ReadLogs(sources []string, e Evidence) (logs []report.Log, checks []report.Check) {
	a := newAnswers(AskLogs(sources), e)
	for _, source := range sources {
		r := a.to(logQuestion(source))
		problem := r.problem
		if isLogFile(source) && isNoLog(r.first("real")) {
			problem = "it leads to a secret file or a device"
		}
		lines := joinPieces(r.all("line"))
		check := fault.Passed("log:"+source, "%s", excerpt.Count(len(lines), "line"))
		if problem == "" {
			logs = append(logs, report.Log{Source: source, Lines: cleanLog(lines)})
		} else {
			check = fault.Failed(check.ID, inspectLog(source, r), "could not look: %s", problem)
			check.Details = adviseOnLog(r)
		}
		check.Source = report.Target
		checks = append(checks, check)
	}
	return logs, checks
}

func inspectLog(source string, r *reply) report.Next {
	switch {
	case isLogFile(source):
		return fault.OnTarget("namei -l %s || ls -ld %[1]s", source)
	case r.has("closed"):
		return fault.OnTarget("sudo usermod -aG systemd-journal %s", r.first("closed"))
	}
	return fault.OnTarget("systemctl status %s", source)
}

// adviseOnLog says what to look for in the output of namei. The probe tells neither a file's group nor its mode.
func adviseOnLog(r *reply) []string {
	const join = "if that group may read it, and is one for logs such as adm: sudo usermod -aG GROUP ACCOUNT"
	switch r.first("error") {
	case "this account may not read it":
		return []string{"the last line of the command below shows the file's mode, owner and group", join}
	case "it does not exist, or this account can't reach it":
		return []string{"the command below stops at what is missing, or shows the group of the closed folder", join}
	}
	return nil
}

// OfferLogs returns the command that reads a target's logs, if those list one of the units. It needs no shell.
func OfferLogs(target string, sources []string, units ...string) *report.Next {
	for _, unit := range units {
		if slices.Contains(sources, unit) || slices.Contains(sources, strings.TrimSuffix(unit, ".service")) {
			return new(fault.Ours("probe run logs %s", target))
		}
	}
	return nil
}

// joinPieces returns the last lines that tell_lines sent. A piece that ends in + goes on in the next.
func joinPieces(pieces []string) (lines []string) {
	var line strings.Builder
	for _, piece := range pieces {
		text, goesOn := strings.CutSuffix(piece, "+")
		if goesOn {
			line.WriteString(text)
			continue
		}
		lines = append(lines, line.String()+strings.TrimSuffix(text, "."))
		line.Reset()
	}
	return lines[max(0, len(lines)-maxLogLines):]
}

// cleanLog redacts the lines together, since a secret may span several.
func cleanLog(lines []string) []string {
	clean := []string{}
	for line := range strings.Lines(redact.String(strings.Join(lines, "\n"))) {
		line = strings.TrimRight(line, "\r\n")
		if utf8.RuneCountInString(line) > maxLogLine {
			line = excerpt.Line(line, maxLogLine)
		}
		clean = append(clean, line)
	}
	return clean
}
