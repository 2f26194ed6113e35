//go:build unix

package engine

import "syscall"

// parallelWithinFileLimit allows each target a socket, a lease and a file being
// written, with one to spare.
func parallelWithinFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 32
	}
	return max(1, (int(min(limit.Cur, 1<<20))-24)/4)
}
