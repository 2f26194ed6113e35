//go:build !unix

package sshkey

import "io/fs"

// isOpenToOthers is false where a file's mode says nothing about who may read it.
func isOpenToOthers(fs.FileInfo) bool { return false }
