//go:build !unix

package changes

import "os"

// inheritOwner has nothing to do where files inherit access from their folder.
func inheritOwner(*os.Root, string, string) {}
