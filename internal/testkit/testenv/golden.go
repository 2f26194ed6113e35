package testenv

import (
	"bytes"
	"os"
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
