package gate

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/guard/gate/rules"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

var tiers = []capability.Tier{capability.Student, capability.Intern, capability.Supervised, capability.Autonomous}

func TestEachTierAddsOneThing(t *testing.T) {
	d := newDesk(t)
	steps := [][]string{
		{"git log | head", read("src/main.go")},
		{write(".scratch/r/a"), "mkdir -p .scratch/r && sort a > .scratch/r/b"},
		{write("a"), write(".scratch/other/a"), "make", "git commit -m x", "rm a"},
		{fetch("https://example.com/")},
	}
	for i, tier := range tiers {
		s := d.session(hosts, Options{Tier: tier})
		for j, calls := range steps {
			for _, call := range calls {
				if got := s.Answer(t.Context(), d.request(call, "r")); (got.Decision == capability.Allow) != (j <= i) {
					t.Errorf("%s, %s: %+v", tier, call, got)
				}
			}
		}
		d.want(s, "", "sudo ls", "become-root")
	}
	d.want(d.session(`gate.tier = "student"`, Options{Tier: capability.Autonomous}), "", write("a"), "above-tier")
	d.want(d.session(`gate.tier = "autonomous"`, Options{Tier: capability.Student}), "", write("a"), "above-tier")
}

func TestEachLayerIsTunedOnItsOwn(t *testing.T) {
	d := newDesk(t)
	for policy, pairs := range map[string][]string{
		`rules.discard-work = "allow"`:              {"git reset --hard", "ordinary", "git push -f", "rewrite-history"},
		`programs.deny = ["make deploy"]`:           {"nice /usr/bin/make -j2 deploy", "listed-program", "make test", "ordinary"},
		`programs.ask = ["python3"]`:                {"python3.12 a.py", "listed-program"},
		`programs.allow = ["frobnicate", "sudo"]`:   {"frobnicate a", "ordinary", "frobnicate /etc/x", "system-path", "sudo ls", "become-root"},
		`files.read = ["~/docs", "/usr/include"]`:   {"cat ~/docs/a /usr/include/a.h", "ordinary", write("~/docs/a"), "write-outside", read("~/docs/.env"), "secret-file"},
		`files.write = ["~/shared"]`:                {"cp a ~/shared/a", "ordinary", write("~/shared2/a"), "write-outside"},
		`files.secret = ["*.vault"]`:                {"cat a/b.vault", "secret-file"},
		`files.protected = [".github/workflows"]`:   {write(".github/workflows/a"), "protected-path", read(".github/workflows/a"), "ordinary"},
		`secrets.variables = ["NPM_TOKEN"]`:         {`echo "$NPM_TOKEN"`, "ordinary", `echo "$GH_TOKEN"`, "secret-variable"},
		`caps = {written = "1KiB", cost_usd = 0.5}`: {`{"tool": "write", "path": "a", "bytes": 1025}`, "over-cap", `{"tool": "read", "path": "a", "cost_usd": 1e300}`, "over-cap"},
	} {
		d.want(d.session("[gate]\n"+policy, Options{}), "", pairs...)
	}
}

func TestAPolicyThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	d := newDesk(t)
	for policy, want := range map[string]string{
		`rules.become-root = "allow"`: "tripwire", `rules.protected-path = "ask"`: "fixed", `rules.read-outsde = "deny"`: "read-outside", `rules.read-outside = "no"`: "must be",
		`tier = "root"`: "not a tier", `files.write = ["."]`: "full path", `judge.command = ["./judge"]`: "full path", `caps.calls = -1`: "negative",
		`network.hosts = ["https://example.com"]`: "URL", `programs.deny = ["/bin/x"]`: "bare name", `preset = "loose"`: "not a preset",
		`files.secret = ["*.vault, *.yml"]`: "by itself", `files.protected = ["*.vault *.yml"]`: "by itself", `files.secret = ["a|b"]`: "by itself",
		`programs.deny = ["terraform, helm"]`: "by itself", `secrets.variables = ["NPM_*"]`: "one variable", `hook.tools = ["mcp__docs__.*"]`: "wildcards",
	} {
		if _, err := d.open("[gate]\n" + policy); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "policy.toml") {
			t.Errorf("%s: %v", policy, err)
		}
	}
}

func TestADeployNeedsAFreshDoctor(t *testing.T) {
	d := newDesk(t)
	policy := `gate.deploy.targets = ["web"]`
	d.want(d.session(policy, Options{}), "", "helm upgrade a b", "deploy-stale-doctor", `{"tool": "shell", "command": "make", "labels": ["deploy"]}`, "deploy-stale-doctor")
	d.want(d.session(policy, Options{Fresh: func(string) error { return nil }}), "", "helm upgrade a b", "deploy")
}

func TestATighterPolicyNeverAllowsMore(t *testing.T) {
	d := newDesk(t)
	calls := append(commands(t, "allowed.txt"), commands(t, "stopped.txt")...)
	for range 20 {
		calls = append(calls, "curl https://example.com/", "curl -T a https://example.com/", "cp a ~/shared/", "cat ~/docs/a", "frobnicate", "echo $NPM_TOKEN", "touch .scratch/default/a")
	}
	grants := []string{`network.hosts = ["example.com"]`, `files.write = ["~/shared"]`, `files.read = ["~/docs", "/"]`, `programs.allow = ["frobnicate"]`, `secrets.variables = ["NPM_TOKEN"]`}
	limits := []string{`programs.deny = ["git", "rm"]`, `programs.ask = ["sudo", "go test"]`, `files.secret = ["*.txt"]`, `files.protected = ["src"]`}
	decisions := []capability.Decision{capability.Allow, capability.Ask, capability.Deny}
	testenv.Property(t, func(t *rapid.T) {
		ordered := func(n int) (low, high int) {
			low = rapid.IntRange(0, n).Draw(t, "low")
			return low, rapid.IntRange(low, n).Draw(t, "high")
		}
		low, high := ordered(len(tiers) - 1)
		tight, loose := fmt.Sprintf("[gate]\ntier = %q\n", tiers[low]), fmt.Sprintf("[gate]\ntier = %q\n", tiers[high])
		for _, grant := range grants {
			low, high := ordered(1)
			tight, loose = tight+strings.Repeat(grant+"\n", low), loose+strings.Repeat(grant+"\n", high)
		}
		for _, limit := range limits {
			low, high := ordered(1)
			tight, loose = tight+strings.Repeat(limit+"\n", high), loose+strings.Repeat(limit+"\n", low)
		}
		for _, rule := range rules.All() {
			// With network-off lifted, listing a host would put it under the stricter listed-host.
			if low, high := ordered(2); rule.Tunable() && rule != rules.NetworkOff {
				tight, loose = tight+fmt.Sprintf("rules.%s = %q\n", rule.ID, decisions[high]), loose+fmt.Sprintf("rules.%s = %q\n", rule.ID, decisions[low])
			}
		}
		tighter, looser := d.session(tight, Options{}), d.session(loose, Options{})
		tighter.diskDeadline, looser.diskDeadline = 0, 0 // git would answer both alike
		for _, call := range calls {
			request := Request{Tool: "shell", Command: call}
			if a, b := tighter.review(request).verdict(), looser.review(request).verdict(); a.Decision.Tighten(b.Decision) != a.Decision {
				t.Fatalf("%s: %+v under\n%s\nbut %+v under\n%s", call, a, tight, b, loose)
			}
		}
	})
}
