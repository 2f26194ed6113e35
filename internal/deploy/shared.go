package deploy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// isWithin reports whether a clean name is top, or lies below it. Either may end in a slash.
func isWithin(name, top string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(top, "/")+"/")
}

func isWithinAny(name string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return isWithin(name, top) })
}

func overlap(a, b string) bool { return isWithin(a, b) || isWithin(b, a) }

func (a App) sharedProblem() string {
	for i, name := range a.Shared {
		if !isInside(name) || strings.HasPrefix(name+"/", "~/") || name != strings.TrimSpace(name) {
			return fmt.Sprintf(`holds %q, but each must be a path inside the release, such as "uploads"`, name)
		}
		if strings.Contains(name, "*") {
			return fmt.Sprintf("holds %q, but takes no pattern; name each file, or their folder", name)
		}
		if database := databaseOf(name); database != name && slices.Contains(a.Shared, database) {
			return fmt.Sprintf("holds %q, which goes along with %q by itself; leave it out", name, database)
		}
		for _, earlier := range a.Shared[:i] {
			if overlap(path.Clean(name), path.Clean(earlier)) {
				return fmt.Sprintf("holds %q and %q, which overlap; keep one", earlier, name)
			}
		}
		if len(a.Start) > 0 && isWithin(path.Clean(a.Start[0]), path.Clean(name)) {
			return fmt.Sprintf("holds %q, so no deploy could replace the program that the app starts", name)
		}
	}
	return ""
}

// sharedPaths are clean and sorted. A slash at the end tells the host to make a folder if there is nothing yet.
// A name with a dot is taken for a file, unless the user wrote that slash.
func (a App) sharedPaths() []string {
	var names []string
	for _, written := range a.Shared {
		name := path.Clean(written)
		if strings.HasSuffix(written, "/") || path.Ext(name) == "" {
			name += "/"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// journalEnding fits the files that SQLite keeps beside a database. A host carries them along with it.
var journalEnding = regexp.MustCompile(`-(wal|shm|journal)$`)

// databaseOf returns any other name as it is.
func databaseOf(name string) string { return journalEnding.ReplaceAllString(name, "") }

// mostNamedInFolder is how many of a folder's files are worth sharing one by one.
const mostNamedInFolder = 5

// toShare returns the shared paths that would also carry over these files.
func toShare(shared, written []string) []string {
	inFolder := map[string]int{}
	for _, name := range written {
		inFolder[path.Dir(name)]++
	}
	var all []string
	for _, name := range shared {
		all = append(all, strings.TrimSuffix(name, "/"))
	}
	for _, name := range written {
		if database := databaseOf(name); slices.Contains(written, database) {
			name = database
		}
		if folder := path.Dir(name); folder != "." && inFolder[folder] > mostNamedInFolder {
			name = folder
		}
		all = append(all, name)
	}
	slices.Sort(all)
	var tops []string
	for _, name := range all {
		if !isWithinAny(name, tops) {
			tops = append(tops, name)
		}
	}
	return tops
}
