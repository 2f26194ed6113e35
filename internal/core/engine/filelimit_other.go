//go:build !unix

package engine

func parallelWithinFileLimit() int { return 1024 }
