//go:build linux

package deploy

import (
	"fmt"
	"strings"
	"testing"
)

func TestLabelsAreShownAndARollbackNeverGoesForward(t *testing.T) {
	s := plainShop(t)
	s.describe("keep = 5")
	apply := func(args ...string) []string { return append(args, "shop", "box", "--apply", "--doctor") }
	deploy := func(label string) []string { return apply("deploy", "--from", s.build(label), "--label", label) }
	outcomeOf := func(args []string, status int, want string) {
		t.Helper()
		lines := strings.Split(strings.TrimSpace(s.Run(args...).Exits(status).Stdout), "\n")
		if last := lines[len(lines)-1]; !strings.HasSuffix(last, want) {
			t.Errorf("%v ends with %q, and not with %q", args, last, want)
		}
	}
	outcomeOf(apply("rollback"), 3, " none")
	check := fmt.Sprintf(`http = "http://127.0.0.1:%d/healthz"`, s.port)
	outcomeOf(deploy("v1"), 0, "On box, doctor will not notice if shop stops: add a [[check]] with "+check)
	s.Write("profiles/shop.toml", "version = 1\n[[check]]\nname = 'up'\n"+check)
	s.Run("set", "box", "use=shop").Exits(0)
	outcomeOf(deploy("v2"), 0, " (v2)")
	s.Run("rollback", "shop", "box").Exits(0).Says(" (v1)\n", " (v2)\n")
	outcomeOf(apply("rollback"), 0, " (v1)")
	outcomeOf(deploy("v3"), 0, " (v3)")
	outcomeOf(apply("rollback"), 0, " (v1)")
	s.Run("releases", "shop", "box").Exits(0).Omits("a rollback goes to")
	outcomeOf(apply("rollback"), 3, " (v1)")
	s.Write("policy.toml", "version = 1\n")
	s.AtTerminal(apply("rollback", "--to", "v2")...).Answer("Type yes", "yes\n").Reply().Exits(0).Says("(v2), in place of")
	s.serves("v2")
}
