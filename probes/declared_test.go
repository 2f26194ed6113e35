package probes

import (
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// A probe's files share one name space, in which a later function silently replaces an earlier one.
func TestNoFunctionIsDefinedTwice(t *testing.T) {
	eachProbe(t, func(t *testing.T, probe Probe) {
		defined := map[string]bool{}
		for _, statement := range parse(t, probe.Script()).Stmts {
			if function, ok := statement.Cmd.(*syntax.FuncDecl); ok {
				if defined[function.Name.Value] {
					t.Errorf("%s is defined twice", function.Name.Value)
				}
				defined[function.Name.Value] = true
			}
		}
	})
}
