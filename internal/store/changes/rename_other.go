//go:build !linux

package changes

import "os"

// renameNew fails with fs.ErrExist rather than replace anything.
func renameNew(root *os.Root, from, to string) error { return renameIfFree(root, from, to) }
