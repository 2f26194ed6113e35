package gate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
)

// A Suggestion is a setting that would have spared some questions.
type Suggestion struct {
	Setting
	Asks  int      `json:"asks"`
	Rules []string `json:"rules"` // that asked
	// Wide is true if the setting would allow more than the kind of call that was asked about. It is not proposed.
	Wide bool `json:"wide,omitempty"`
}

// Suggest returns the settings for the commonest asks in the audit log, commonest first. It leaves out those that the
// policy has, and those that turn off a rule with calls of many kinds. It fails if the log's chain is broken.
func (g *Gate) Suggest() ([]Suggestion, error) {
	found := map[Setting]Suggestion{}
	_, err := g.log.Read(func(record audit.Record) {
		if record.Gate == nil || rules.ByID(record.Gate.Rule) == nil {
			return
		}
		settings := slices.DeleteFunc(settingsOf(record), g.has)
		if slices.ContainsFunc(settings, func(s Setting) bool { return s.rule() != nil && !s.rule().Narrow }) {
			return // the others alone would not allow this call, only different ones
		}
		for _, s := range settings {
			old := found[s]
			found[s] = Suggestion{s, old.Asks + 1, including(old.Rules, record.Gate.Rule), s.Key == keyPreset}
		}
	})
	if err != nil {
		return nil, err
	}
	all := slices.SortedFunc(maps.Values(found), func(a, b Suggestion) int {
		return cmp.Or(b.Asks-a.Asks, cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	return all[:min(len(all), maxSuggestions)], nil
}
