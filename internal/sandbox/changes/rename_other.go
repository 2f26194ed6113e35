//go:build !linux && !darwin

package changes

import (
	"errors"
	"os"
)

// renameNew fails with fs.ErrExist rather than replace anything.
func renameNew(root *os.Root, from, to string) error { return renameIfFree(root, from, to) }

func exchange(*os.Root, string, string) error { return errors.ErrUnsupported }
