package declared

import "testing"

func TestPendingReboot(t *testing.T) {
	const check = `sysctl = "kernel.osrelease"; pending_reboot = false`
	const rocky = "running 5.14.0-9.el9.x86_64\nbooted btime 100\nrpm kernel 5.14.0-9.el9 50\n"
	const debian = "running 6.1.0-9-amd64\nkernel 6.1.0-9-amd64\n"
	judgeRows(t, []row{
		{check, said{"reboot": rocky + "rpm kernel 5.14.0-8.el9 40\nrpm glibc 2.34-1 60\nrpm kernel-uek 6.1-1 50"}, "pass"},
		{check, said{"reboot": rocky + "rpm kernel 5.14.0-10.el9 140"}, "fail: the kernel 5.14.0-10.el9 is installed"},
		{check, said{"reboot": rocky + "rpm glibc 2.34-1 160"}, "fail: glibc was upgraded after the boot"},
		{check, said{"reboot": "running 6.1\nbooted btime 100\nrpm glibc 2.34-1 160"}, "pass"},
		{check, said{"reboot": debian + "kernel 6.1.0-10-rt-amd64"}, "pass"},
		{check, said{"reboot": debian + "kernel 6.1.0-10-amd64"}, "fail: the kernel 6.1.0-10-amd64"},
		{check, said{"reboot": debian + "flag /run/reboot-required"}, "fail: /run/reboot-required asks for a reboot"},
	})
}

// A line from the release is bound to the questions of the released builtin/baseline.
func TestPendingRebootAsksTheReleasedScriptWhatTheBaselineDid(t *testing.T) {
	today := AskReleased([]Check{one(t, `sysctl = "kernel.osrelease"; pending_reboot = false`), one(t, `file = "/tmp"`)})
	then := AskReleased([]Check{one(t, `file = "/var/run/reboot-required"; absent = true`), one(t, `file = "/tmp"`)})
	if today.Input != then.Input {
		t.Errorf("it asks %q, and the release asked %q", today.Input, then.Input)
	}
}
