package sparkremote_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/spark-remote/spark-remote"

// Folders are written without "internal/". A folder covers those below it.

// base is what every package may import. The base itself imports nothing else.
var base = []string{"report", "capability", "targets", "redact", "fault", "outcome", "trace", "text", "backend", "declared", "net/netguard"}

var lanes = []string{"sshlane", "locallane", "dockerlane", "modallane", "e2blane", "railwaylane", "vmlane"}

// layers says what each group of packages may import, besides the base and its own group.
func layers() map[string][]string {
	table := map[string][]string{
		".":                {"action/check", "inventory", "engine", "lane", "store"},
		"cmd/spark-remote": append([]string{"cli", "lane"}, lanes...),
		"release":          {"cli", "policy", "action/deploy"},
		"cli": {
			"mcp", "watch", "bundle", "agent", "render", "action", "engine", "inventory", "gate",
			"lane", "policy", "store", "evidence", "net", "probes", "hostkeys",
		},
		"mcp":           {"action", "inventory", "engine", "render", "probes"},
		"watch":         {"action/check", "engine", "render", "store"},
		"bundle":        {"inventory", "render", "store"},
		"agent":         {"gate", "store"},
		"render":        {},
		"action/check":  {"engine", "lane", "probes", "evidence", "store"},
		"action/run":    {"engine", "gate", "lane", "net", "policy", "store"},
		"action/deploy": {"engine", "gate", "lane", "probes", "evidence", "policy", "store"},
		"engine":        {"inventory", "lane", "probes", "policy", "store"},
		"inventory":     {"lane", "probes", "hostkeys", "store"},
		"gate":          {"policy", "net", "store"},
		"lane":          {"probes", "evidence", "hostkeys", "store"},
		"policy":        {"net", "store"},
		"store":         {"evidence"},
		"probes":        {"evidence"},
		"hostkeys":      {},
		"evidence":      {},
		"net":           {},
		"testkit":       {},
	}
	for _, lane := range lanes {
		table[lane] = []string{"lane", "probes", "hostkeys", "net", "store"}
	}
	for _, folder := range base {
		table[folder] = nil
	}
	return table
}

func isIn(folder string, groups ...string) bool {
	return slices.ContainsFunc(groups, func(group string) bool {
		return folder == group || strings.HasPrefix(folder, group+"/")
	})
}

func TestImportsPointDown(t *testing.T) {
	table := layers()
	for dir, p := range packages(t) {
		folder := strings.TrimPrefix(dir, "internal/")
		var allowed []string
		// In this order a folder's own row comes after its parent's.
		for _, group := range slices.Sorted(maps.Keys(table)) {
			if isIn(folder, group) {
				allowed = slices.Concat(base, table[group], []string{group})
			}
		}
		if allowed == nil {
			t.Errorf("%s is in no group of the table", dir)
			continue
		}
		for _, imported := range p.Imports {
			path, ours := strings.CutPrefix(imported, module+"/")
			if !ours {
				continue
			}
			onlyForTests := strings.HasSuffix(path, "/lanetest")
			if onlyForTests || !isIn(strings.TrimPrefix(path, "internal/"), allowed...) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}
