package tree

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/keytest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func holdsKey(t *testing.T, text string) bool {
	t.Helper()
	found, err := HoldsPrivateKey(strings.NewReader(text), int64(len(text)))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAKeyIsFoundInEveryForm(t *testing.T) {
	secret, public := keytest.Files(t)
	body := strings.Repeat("q83vEjRW", 8)
	secret["PGP"] = "x\n-----BEGIN PGP PRIVATE KEY BLOCK-----\nComment: a key\n\n" + body
	secret["PuTTY"] = "x\nPuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\nComment: a\nPublic-Lines: 2\n"
	secret["commented out"] = "# -----BEGIN RSA PRIVATE KEY-----\n# " + body
	secret["only a first line"] = "-----BEGIN RSA PRIVATE KEY-----\n"
	public["empty"] = ""
	public["placeholder"] = "Paste:\n-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("X", 64)
	public["public key"] = "-----BEGIN PUBLIC KEY-----\n" + body
	for name, text := range secret {
		if !holdsKey(t, text) {
			t.Errorf("%s: the key was missed", name)
		}
	}
	for name, text := range public {
		if holdsKey(t, text) {
			t.Errorf("%s was taken for a key", name)
		}
	}
}

func TestWhatSSHKeygenWritesIsFoundAfterOtherText(t *testing.T) {
	keygen := testenv.Need(t, "ssh-keygen", "openssh-client")
	for _, format := range []string{"RFC4716", "PEM", "PKCS8"} {
		for _, passphrase := range []string{"", "a passphrase"} {
			file := filepath.Join(t.TempDir(), "key")
			err := exec.Command(keygen, "-t", "ecdsa", "-a", "1", "-m", format, "-N", passphrase, "-f", file).Run()
			key, _ := os.ReadFile(file)
			if err != nil || !holdsKey(t, "notes\n"+string(key)) {
				t.Errorf("%s with the passphrase %q was missed: %v", format, passphrase, err)
			}
		}
	}
}

func TestAKeyIsFoundAcrossTheBorderOfAChunk(t *testing.T) {
	secret, _ := keytest.Files(t)
	key, filler := secret["exported"], strings.Repeat(".", 3*chunkSize)
	for _, border := range []int{chunkSize - chunkOverlap, chunkSize, 2*chunkSize - chunkOverlap} {
		for start := border - len(key); start <= border; start++ {
			if !holdsKey(t, filler[:start]+key) {
				t.Fatalf("a key at %d was missed", start)
			}
		}
	}
}

type failingDisk struct{}

func (failingDisk) ReadAt([]byte, int64) (int, error) { return 0, io.ErrNoProgress }

func TestAFileThatCannotBeReadIsNotPassed(t *testing.T) {
	if _, err := HoldsPrivateKey(failingDisk{}, 1); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
}

func TestWhichNamesAreLeftOut(t *testing.T) {
	secret, public := keytest.Files(t)
	bundle := public["roots.pem"]
	for _, test := range []struct {
		name, text  string
		wantLeftOut bool
	}{
		{"main.go", "", false},
		{".env", bundle, true},
		{".env.example", "", false},
		{"ops/policy.toml", "", true},
		{"ops/roots.pem", bundle, true},
		{"ops-notes", "", false},
		{"roots.pem", bundle, false},
		{"Roots.PEM", bundle, false},
		{"listed.pem", bundle, true},
		{".ssh/roots.pem", bundle, true},
		{"with-key.pem", secret["cert.pem"], true},
		{"cut-off.pem", bundle + "-----BEGIN EC PRIV", true},
		{"unknown.pem", "some text", true},
	} {
		dir := testenv.Plant(t, map[string]string{test.name: test.text})
		filter := NewRules([]string{"listed.pem"}, nil).Below(dir, filepath.Join(dir, "ops"))
		if got := filter.LeavesOut(test.name); got != test.wantLeftOut {
			t.Errorf("%s: left out is %t", test.name, got)
		}
	}
}

func TestWhichFoldersAreOffLimits(t *testing.T) {
	t.Setenv("HOME", "/var/users/me")
	for folder, want := range map[string]bool{
		"/": true, "/etc": true, "/var/lib": true, "/var/users/me": true, "/var/users/me/.config": true,
		"/var/users/me/.config/autostart/new": true, "/var/users/me/.config/nvim": false, "/var/users/me/etc": false,
		"/var/lib/ci/job": false, "/usr/src/app": false, "/srv/app": false,
	} {
		if why := OffLimits(folder, []string{"/", "/var/lib/ci"}); (why != "") != want {
			t.Errorf("%s: got %q", folder, why)
		}
	}
}

func TestAnArchiveRefusesAFileThatChangedItsSize(t *testing.T) {
	for _, text := range []string{"a", "abc"} {
		if err := NewArchive(io.Discard).Add(Entry{Name: "a", Size: 2}, strings.NewReader(text)); err != ErrChanged {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
