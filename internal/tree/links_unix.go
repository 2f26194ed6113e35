//go:build unix

package tree

import (
	"io/fs"
	"syscall"
)

// IsHardLinked reports whether a file has another name.
func IsHardLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }
