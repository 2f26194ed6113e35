//go:build !unix

package tree

import "io/fs"

// IsHardLinked can't tell here.
func IsHardLinked(fs.FileInfo) bool { return false }
