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
	// Risky is true if the setting turns off a rule that guards against loss, or against a change to other systems.
	Risky bool `json:"risky,omitempty"`
}

// Suggest returns the settings for the commonest asks in the audit log, commonest first. It leaves out those that the
// policy has, and fails if the log's chain is broken.
func (g *Gate) Suggest() ([]Suggestion, error) {
	found := map[Setting]Suggestion{}
	_, err := g.log.Read(func(record audit.Record) {
		if record.Gate == nil || rules.ByID(record.Gate.Rule) == nil {
			return
		}
		for _, s := range settingsOf(record) {
			if !g.has(s) {
				old := found[s]
				found[s] = Suggestion{s, old.Asks + 1, including(old.Rules, record.Gate.Rule), isRisky(s.rule())}
			}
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
