package jail

import "syscall"

// withTwoAccounts starts a process in a user namespace of root and the plain account. Bubblewrap would map only one.
func withTwoAccounts() *syscall.SysProcAttr {
	ids := []syscall.SysProcIDMap{
		{ContainerID: 0, HostID: 0, Size: 1},
		{ContainerID: plainID, HostID: plainIDOutside, Size: 1},
	}
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
	}
}
