//go:build !unix

package agent

import "io/fs"

// giveTo does nothing where a new file inherits its folder's rights.
func giveTo(fs.FileInfo, string) error { return nil }
