//go:build unix && !linux

package sshlane

import "syscall"

// endWithUs can do nothing here. After kill -9, the program only sees its input end.
func endWithUs(*syscall.SysProcAttr) {}
