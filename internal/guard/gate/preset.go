package gate

import (
	"cmp"

	"github.com/spark-remote/spark-remote/internal/core/policy"
)

// A Preset says how much routine work passes without a question. Its UnmarshalText refuses an unknown name.
type Preset = policy.Preset

// The presets, from the narrower to the wider.
const (
	Strict   = policy.Strict
	Everyday = policy.Everyday
)

// preset returns the preset in force when the command line asks for one. It is never wider than the policy's.
func (g *Gate) preset(asked Preset) Preset {
	if g.policy.Gate.Preset == Strict {
		return Strict
	}
	return cmp.Or(asked, g.policy.Gate.Preset, Strict)
}
