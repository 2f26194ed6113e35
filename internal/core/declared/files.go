package declared

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// The most files that a pattern may match, and the most that are searched.
const maxMatches, maxSearched = 10000, 1000

// files are the entries of one folder whose names fit a pattern.
type files struct {
	folder, pattern    string
	minCount, maxCount int64 // -1 if not given
	newest             freshness
	contents           contents
}

func readFiles(value string, keys *reader) assertion {
	f := files{
		minCount: keys.number("min_count", 0, maxMatches),
		maxCount: keys.number("max_count", 0, maxMatches),
		newest:   readFreshness(keys),
		contents: readContents(keys, "lacks", "never_matches"),
	}
	f.folder, f.pattern = path.Split(keys.path("files", value))
	keys.require(!strings.ContainsAny(f.folder, "*?"), "files",
		"is %q, but only its last part may have * or ?; write one check for each folder", value)
	keys.require(f.folder != "" && !slices.Contains([]string{"", ".", ".."}, f.pattern), "files",
		`is %q, but must end in a pattern, such as "/var/backups/*.sql"`, value)
	keys.require(!strings.Contains(f.pattern, "**"), "files", "holds **, but no folder below is searched; write *")
	if keys.saysAbsent() || f.minCount == 0 {
		keys.refuseSlips("files", value)
	}
	keys.require(f.maxCount != 0, "max_count", "is 0; write absent = true instead")
	keys.require(f.maxCount < 0 || f.minCount <= f.maxCount, "max_count", "is below min_count")
	checksMore := f.maxCount > 0 || len(f.contents) > 0 || f.newest != freshness{}
	keys.require(f.minCount != 0 || checksMore, "min_count", "is 0, which checks nothing; add max_count, or remove it")
	return f
}

func (f files) value() string { return f.folder + f.pattern }

// specialToAShell fits what some shell reads in a pattern, apart from * and ?. In brackets, each is only itself.
var specialToAShell = regexp.MustCompile(`[\[\](){}|]`)

func (f files) questions() []question {
	pattern := strings.ReplaceAll(specialToAShell.ReplaceAllString(f.pattern, "[$0]"), `\`, `[\\]`)
	most := maxMatches
	if len(f.contents) > 0 {
		most = maxSearched
	}
	searchesSecrets := len(f.contents) > 0 && isSecret(f.value())
	fields := []string{f.folder, pattern, strconv.Itoa(most), secretsField(searchesSecrets)}
	q := alone("folder", batchSeconds, append(fields, f.contents.fields()...)...).onlyToday()
	if searchesSecrets {
		q = q.needs(capability.SecretAccess)
	}
	return []question{q}
}

func (f files) judge(a *answers) finding {
	result := look(fault.OnTarget("ls -lAt %s | head -n 20", f.folder))
	r := a.to(f.questions()[0])
	count, err := strconv.ParseInt(r.first("count"), 10, 32)
	switch {
	case r.problem != "":
		return result.couldNotLook(r.problem)
	case r.has("nofolder"):
		result.expects = "the folder to exist"
		return result.is(missing, "there is no such folder")
	case err != nil || count < 0:
		return result.couldNotLook("the target left out the count")
	}
	result.measures = []report.Measure{{Name: "files", Value: float64(count)}}
	if count == 0 {
		return f.judgeNone(result)
	}
	matching := fmt.Sprint(count, " files match")
	if count == 1 {
		matching = "1 file matches"
	}
	newest := shown(r.first("newest"))
	status, hasStatus := parseStatus(r.first("status"))
	if hasStatus && status.kind() == "directory" {
		newest = "the folder " + newest
	}
	result = result.is(present, "%s; the newest is %s", matching, newest)
	result.expect(count >= f.minCount, "%s; expected at least %d", matching, f.minCount)
	result.expect(f.maxCount < 0 || count <= f.maxCount, "%s; expected at most %d", matching, f.maxCount)
	if f.newest != (freshness{}) {
		if !hasStatus {
			return result.couldNotLook("the newest file has no status: " + cmp.Or(shown(r.first("status")), "none came"))
		}
		f.newest.judge(&result, "the newest, "+newest+",", status, r.first("now"))
	}
	if len(f.contents) > 0 {
		f.contents.judge(&result, r)
	}
	return result
}

// judgeNone lets min_count = 0 pass, unless the newest file has to be judged.
func (f files) judgeNone(result finding) finding {
	if f.minCount == 0 && f.newest == (freshness{}) {
		return result.is(present, "no file matches")
	}
	return result.is(missing, "no file matches")
}
