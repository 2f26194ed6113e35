//go:build !unix

package changes

import "os"

// inheritAccess has nothing to do where files inherit access from their folder.
func inheritAccess(*os.Root, string, string) error { return nil }
