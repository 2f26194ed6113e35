//go:build unix

package jail

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// The plain account's ids, inside a jail and outside it.
const (
	plainID        = 1000
	plainIDOutside = 101000
)

// Bubblewrap mounts everything nosuid, so the real sudo can't work. The account keeps the right to change its ids
// instead. Until it uses that, the kernel keeps it from root's files and processes.
const sudoScript = `#!/bin/sh
[ "$1" != -n ] || shift
exec setpriv --reuid 0 --regid 0 --clear-groups -- "$@"
`

var asPlainAccount = strings.Fields(`setpriv --reuid 1000 --regid 1000 --clear-groups
	--inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid --`)

// NeedPlainAccount skips a test unless a jail can have a second account.
func NeedPlainAccount(t testing.TB) {
	t.Helper()
	Need(t)
	testenv.Need(t, "setpriv", "util-linux")
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root, to map a second account into a user namespace")
	}
}

func addAccount(root string) error {
	const accounts = "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n"
	home, tmp := filepath.Join(root, "home/user"), filepath.Join(root, "tmp")
	return errors.Join(
		os.MkdirAll(home, 0o755),
		os.Chown(home, plainIDOutside, plainIDOutside),
		os.Mkdir(tmp, 0o755),
		os.Chmod(tmp, os.ModeSticky|0o777),
		os.Mkdir(filepath.Join(root, "etc"), 0o755),
		os.WriteFile(filepath.Join(root, "etc/passwd"), []byte(accounts), 0o644),
	)
}
