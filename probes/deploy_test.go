//go:build linux

package probes

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAHostKeepsOnlyTheArchiveThatWasPlanned(t *testing.T) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	files := fstest.MapFS{"version": {Data: []byte("genuine"), Mode: 0o644}}
	if err := errors.Join(writer.AddFS(files), writer.Close()); err != nil {
		t.Fatal(err)
	}
	planned := packed.String()

	root, said := deployArchive(t, planned, planned)
	if live, _ := os.ReadFile(filepath.Join(root, "current/version")); string(live) != "genuine" {
		t.Fatalf("the planned archive is not live. The script said:\n%s", said)
	}

	// tar has no checksum of a file's content, so it unpacks this one without complaint.
	root, said = deployArchive(t, planned, strings.Replace(planned, "genuine", "changed", 1))
	if !strings.Contains(said, "problem unpack") || strings.Contains(said, "staged") {
		t.Errorf("the changed archive was not refused. The script said:\n%s", said)
	}
	// This finds a release, a half-staged one, and the link to either.
	for _, pattern := range []string{"*/*/version", "current"} {
		if kept, _ := filepath.Glob(filepath.Join(root, pattern)); len(kept) > 0 {
			t.Errorf("the host keeps %v", kept)
		}
	}
}

// deployArchive runs the deploy script in an empty home. It announces one archive, sends
// another, and asks for the switch. It returns the app's folder and the script's output.
func deployArchive(t *testing.T, announced, sent string) (root, said string) {
	t.Helper()
	const nonce = "0123456789abcdef0123456789abcdef"
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	const address = `shop \0176/shop` // ~/shop
	id := hash(announced)[:16]
	nextState := fmt.Sprintf("1 %s %s,none,1,,,,,,,,,", id, id)
	input := fmt.Sprintf("60 %s %s %d %s 0a %s", address, hash("1 none"), len(announced), hash(announced), nextState)

	home := t.TempDir()
	probe, _ := Lookup("deploy")
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-fc", probe.Script(), "sr", "deploy:"+hash(address))
	// The loader passes the nonce in $n, and the input in $t.
	shell.Dir, shell.Env = home, []string{"HOME=" + home, "PATH=/usr/bin:/bin", "n=" + nonce, "t=" + input}
	shell.Stdin = strings.NewReader(nonce + " archive\n" + sent + nonce + " switch\n")
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(home, "shop"), string(output)
}
