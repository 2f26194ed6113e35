//go:build !unix

package demo

import "syscall"

func unprivileged() *syscall.SysProcAttr { return nil }

func giveToProbe(string) error { return nil }
