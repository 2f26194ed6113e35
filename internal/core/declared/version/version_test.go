package version

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// versions draws pairs that are often equal in their first parts, since the order is decided late.
func versions(t *rapid.T, pieces ...string) (a, b string) {
	part := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3).Draw(t, "pieces"), "")
	})
	start := rapid.SampledFrom([]string{"1", "1", "1", "0:1", "2:1", "10"})
	shared := part.Draw(t, "shared")
	release := rapid.SampledFrom([]string{"-1", "-1", "-2", "-10", "-1.a", "-0"})
	draw := func() string {
		return start.Draw(t, "start") + shared + part.Draw(t, "own") + release.Draw(t, "release")
	}
	return draw(), draw()
}

var pieces = []string{".", ".", "0", "1", "2", "10", "007", "a", "b", "rc", "Z", "+"}

func TestDpkgOrdersAsDpkgDoes(t *testing.T) {
	dpkg := testenv.Need(t, "dpkg", "dpkg")
	testenv.Property(t, func(t *rapid.T) {
		for range 3 {
			a, b := versions(t, append(pieces, "~", "~", "-")...)
			operator := []string{"lt", "eq", "gt"}[Dpkg(a, b)+1]
			if out, err := exec.Command(dpkg, "--compare-versions", a, operator, b).CombinedOutput(); err != nil {
				t.Fatalf("dpkg denies that %s %s %s: %s", a, operator, b, out)
			}
		}
	})
}

func TestRPMOrdersAsRPMDoes(t *testing.T) {
	rpm := testenv.Need(t, "rpm", "rpm")
	testenv.Property(t, func(t *rapid.T) {
		var pairs [][2]string
		var lua, want string
		for range 20 {
			a, b := versions(t, append(pieces, "~", "^", "_")...)
			pairs = append(pairs, [2]string{a, b})
			lua += fmt.Sprintf(`print(rpm.vercmp("%s", "%s") .. " ");`, a, b)
			want += fmt.Sprint(RPM(a, b), " ")
		}
		if out, _ := exec.Command(rpm, "--eval", "%{lua:"+lua+"}").CombinedOutput(); string(out) != want+"\n" {
			t.Fatalf("for %v\nrpm gives %swe give  %s", pairs, out, want)
		}
	})
}

func TestPacmanOrdersAsVercmpDoes(t *testing.T) {
	vercmp := testenv.Need(t, "vercmp", "makepkg")
	testenv.Property(t, func(t *rapid.T) {
		for range 3 {
			a, b := versions(t, append(pieces, "_", "~")...)
			if out, _ := exec.Command(vercmp, a, b).Output(); string(out) != fmt.Sprintln(Pacman(a, b)) {
				t.Fatalf("vercmp %s %s gives %s", a, b, out)
			}
		}
	})
}

// No apk can be installed here, so this follows its manual.
func TestAPKOrder(t *testing.T) {
	ascending := strings.Fields("1.2_alpha 1.2_beta2 1.2_beta10 1.2_pre 1.2_rc1 1.2 1.2-r1 1.2-r10 1.2_git5 1.2_p1 1.2a 1.2.0 1.2.01 1.2.1 1.10 2")
	for i, a := range ascending {
		for j, b := range ascending {
			if got := APK(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%s against %s gives %d", a, b, got)
			}
		}
	}
}

func TestRanges(t *testing.T) {
	for _, test := range []struct {
		text  string
		order Order
		holds bool
	}{
		{">=3.0.11, <4", Dpkg, true}, {">= 3.0.11 < 4", Dpkg, true}, {">>3.0.11-1", Dpkg, false}, {"!=3.0.11-1", Dpkg, false},
		{"3.0.11", Dpkg, false}, {"3.0.11", RPM, true}, {"==3.0.11-1", APK, true}, {"<=3.0.10", Pacman, false},
	} {
		if bounds, err := ParseRange(test.text); err != nil || bounds.Holds("3.0.11-1", test.order) != test.holds {
			t.Errorf("%q: %v, and want %t", test.text, err, test.holds)
		}
	}
	for _, text := range []string{"", " ", "latest", "=>1", "~1.2", "^1", "1.*", "1.x", ">=1 || <0", ">=", "1,,2"} {
		if _, err := ParseRange(text); err == nil {
			t.Errorf("%q is taken for a range", text)
		}
	}
}
