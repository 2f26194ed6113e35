package sshlane

import "syscall"

// endWithUs has the kernel kill a program when the thread that started it ends, even by kill -9.
func endWithUs(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
