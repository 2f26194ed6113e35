//go:build linux

package deploy

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/testkit/keytest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestADeploySendsNoPrivateKeyAndNotOurHome(t *testing.T) {
	w := newWorld(t)
	secret, public := keytest.Files(t)
	files := maps.Clone(public)
	maps.Copy(files, secret)
	from := testenv.Plant(t, files)
	if err := os.Rename(w.home.Dir, from+"/ops"); err != nil {
		t.Fatal(err)
	}
	w.home.Dir = from + "/ops"
	result := w.deploy(from, nil)
	w.want(result, report.OutcomeDeployed, "")
	testenv.WantTree(t, filepath.Join(w.hostHome, "shop/releases", result.Deploy.Live), public)
	for name := range secret {
		if !slices.Contains(result.Deploy.Plan.LeftOut, name) {
			t.Errorf("%s is not named among %v", name, result.Deploy.Plan.LeftOut)
		}
	}
}

func packFolder(t *testing.T, dir string, app App) (*archive, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	source := &folder{dir: dir, root: root}
	if err := source.admit(t.Context(), state.Home{Dir: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	return pack(t.Context(), source, app, false)
}

func TestAProgramThatHoldsAKeyIsRefused(t *testing.T) {
	secret, _ := keytest.Files(t)
	dir := testenv.Plant(t, map[string]string{"serve": "#!/bin/sh\n" + secret["exported"], "index.html": ""})
	os.Chmod(dir+"/serve", 0o755)
	_, err := packFolder(t, dir, App{Start: []string{"./serve"}})
	if err == nil || !strings.Contains(err.Error(), "private key") {
		t.Errorf("got %v", err)
	}
}

// Hosts know a release by this hash, so it must never change.
func TestAFolderKeepsItsHash(t *testing.T) {
	long := "a/" + strings.Repeat("long", 40)
	dir := testenv.Plant(t, map[string]string{long: "1", "a.txt": "2", "empty": "", "\xff": "3", ".env": "4"})
	modes := map[string]os.FileMode{"a": 0o777, long: 0o444, "a.txt": 0o775, "empty": 0o600, "\xff": 0o666}
	for name, mode := range modes {
		os.Chmod(filepath.Join(dir, name), mode)
	}
	os.Symlink("a.txt", dir+"/link")
	packed, err := packFolder(t, dir, App{})
	if err != nil {
		t.Fatal(err)
	}
	if packed.sha256 != "3b5cc5dd6f724a2e7bcb31ba17118bc2233f8c0a926b06f115f9fd28f8b48bb4" {
		t.Errorf("got %s", packed.sha256)
	}
}
