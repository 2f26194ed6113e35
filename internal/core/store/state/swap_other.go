//go:build !linux

package state

func swapFile(path string, data []byte) error { return WriteFile(path, data, 0o600) }
