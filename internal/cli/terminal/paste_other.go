//go:build !unix

package terminal

import "os"

// restOfPaste reads nothing, since this system gives no way to wait for a console with a time limit.
func restOfPaste(*os.File) string { return "" }
