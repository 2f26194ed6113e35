//go:build unix && !linux

package changes

import (
	"io/fs"
	"os"
)

// inheritACL knows only Linux's ACLs.
func inheritACL(_ *os.Root, _, _ string, _ bool, mode fs.FileMode) (fs.FileMode, error) {
	return mode, nil
}
