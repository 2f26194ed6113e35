//go:build unix

package artifacts

import (
	"io/fs"
	"syscall"
)

func hardLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }
