//go:build !unix

package artifacts

import "io/fs"

// hardLinked can't tell here. Only contents are ever copied, so no link comes over.
func hardLinked(fs.FileInfo) bool { return false }
