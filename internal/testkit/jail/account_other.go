//go:build unix && !linux

package jail

import "syscall"

// withTwoAccounts is never reached, since only Linux has bubblewrap.
func withTwoAccounts() *syscall.SysProcAttr { return nil }
