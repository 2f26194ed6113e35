package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/targets"
)

// givenTags returns the tags of a target that imports gave it, by their source.
func givenTags(target targets.Target) map[string][]string {
	given := map[string][]string{target.Imported.From: target.Imported.Tags}
	for _, record := range target.Imported.Also {
		tag, origin, _ := strings.Cut(record, " from ")
		given[origin] = append(given[origin], tag)
	}
	return given
}

// ownTags are those that no import is known to have given.
func ownTags(target targets.Target) []string {
	return without(target.Tags, slices.Concat(slices.Collect(maps.Values(givenTags(target)))...))
}

// retag returns the settings that give a target this source's tags, and record that they are this source's.
// With --sync it also loses those that the source has taken back, unless another source gives them too.
func (p *planner) retag(target targets.Target, wanted []string) (settings []targets.Setting) {
	change := func(key string, items []string) {
		if len(items) > 0 {
			settings = append(settings, targets.Setting{Key: key, Value: listOrEmpty(items)})
		}
	}
	given := givenTags(target)
	before := given[p.origin]
	gained := without(without(wanted, ownTags(target)), before)
	var lost []string
	if p.source.Sync {
		lost = without(before, wanted)
	}
	delete(given, p.origin)
	givenByOthers := slices.Concat(slices.Collect(maps.Values(given))...)
	change("tags-", among(without(lost, givenByOthers), target.Tags))
	change("tags+", without(wanted, target.Tags))
	change("imported.also-", among(p.records(lost), target.Imported.Also))
	if target.Imported.From == p.origin {
		change("imported.tags-", among(lost, target.Imported.Tags))
		change("imported.tags+", gained)
	} else {
		change("imported.also+", p.records(gained))
	}
	return settings
}

// records spells tags as imported.also holds them.
func (p *planner) records(tags []string) (records []string) {
	for _, tag := range tags {
		records = append(records, tag+" from "+p.origin)
	}
	return records
}

func among(items, others []string) []string { return without(items, without(items, others)) }

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}
