//go:build unix

package sshkey

import (
	"io/fs"
	"os"
	"syscall"
)

// isOpenToOthers follows OpenSSH, which judges only a key that the user owns.
// Another account may share its key on purpose, as a mounted secret does.
func isOpenToOthers(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() && info.Mode().Perm()&0o077 != 0
}
