//go:build !unix

package transfer

// makePipe leaves the pipe out, since no folder here can hold one.
func makePipe(string) error { return nil }
