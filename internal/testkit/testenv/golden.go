package testenv

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
)

func updating() bool { return os.Getenv("UPDATE") != "" }

// Golden fails unless the file holds exactly what is given. With UPDATE set it writes the file.
func Golden(t testing.TB, path string, got []byte) {
	t.Helper()
	if want, _ := os.ReadFile(path); bytes.Equal(got, want) {
		return
	}
	if !updating() {
		t.Errorf("%s is out of date; run the test with UPDATE=1, and review the change", path)
	} else if err := os.WriteFile(path, got, 0o644); err != nil {
		t.Fatal(err)
	}
}

// Frozen is Golden for a list of promises: even UPDATE only adds lines.
func Frozen(t testing.TB, path string, lines []string) {
	t.Helper()
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	promised, _ := os.ReadFile(path)
	kept := true
	for line := range strings.Lines(string(promised)) {
		if _, found := slices.BinarySearch(lines, strings.TrimSuffix(line, "\n")); !found {
			t.Errorf("%s promises %q, which is gone", path, line)
			kept = false
		}
	}
	if kept {
		Golden(t, path, []byte(strings.Join(lines, "\n")+"\n"))
	}
}
