package judge

import (
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

// kernelSays puts lines before those of a quiet kernel, so that they win.
func kernelSays(lines ...string) string { return strings.Join(append(lines, quietKernel), "\n") }

func TestJudgeFilesystems(t *testing.T) {
	with := func(key, value string) scene { return scene{facts: hostFacts{key: value}} }
	const root = "20 1 254:0 / / rw,relatime shared:1 - ext4 /dev/vda "
	judgeRows(t, "filesystems", []row{
		{"healthy", scene{}, report.Pass, "/, with 50% free"},
		{"full", with("space", "4096 1000 0 9 5 xfs /var/my log"), report.Fail, "cd '/var/my log' && du"},
		{"no inodes", with("space", "4096 1000 900 9 0 xfs /srv"), report.Fail, "/srv is out of inodes"},
		{"no fixed inodes", with("space", "4096 1000 900 0 0 btrfs /srv"), report.Pass, ""},
		{"low", with("space", "4096 100000 1000 9 9 xfs /srv"), report.Warn, "3.9 MiB free of 391 MiB"},
		{"a small share of a huge disk", with("space", "4096 1000000000 10000000 9 9 xfs /srv"), report.Pass, ""},
		{"the failure leads", with("space", "4096 100000 1000 9 9 xfs /a\n4096 9 0 9 9 xfs /b"), report.Fail, "/b is full; /a"},
		{"cut among the tight ones", scene{facts: hostFacts{"space": "4096 1000000000 10000000 9 9 xfs /srv", "space-count": "99"}}, report.Warn, "too many"},
		{"stopped, and shown as writable", with("ext4", "1 1799999000 errors=remount-ro "+root+"rw"), report.Fail, "/ has turned read-only after an error"},
		{"stopped, by a newer kernel", with("ext4", "1 0 errors=remount-ro "+root+"rw,emergency_ro"), report.Fail, "read-only"},
		{"an error before this boot", with("ext4", "2 1799990000 errors=remount-ro "+root+"rw"), report.Warn, "has recorded 2 errors"},
		{"goes on after an error", with("ext4", "1 1799999000 errors=continue "+root+"rw"), report.Warn, "1 error"},
		{"a disk outside the container", with("ext4", "1 1799999000 errors=remount-ro "), report.Pass, ""},
		{"btrfs has stopped", with("read-only", "20 1 0:30 / /srv rw - btrfs /dev/sdb ro,ssd"), report.Fail, "/srv has turned read-only"},
		{"an overlay of images", with("read-only", "20 1 0:30 / / rw - overlay none ro"), report.Pass, ""},
		{"not Linux", with("space", absent), report.Skip, "mountinfo"},
		{"stuck", scene{stuck: "filesystems"}, report.Warn, "did not answer"},
	})
}

func TestJudgeMemoryThatRunsOut(t *testing.T) {
	low := func(kernel ...string) scene {
		return scene{facts: hostFacts{"memory-available": "60000", "kernel": kernelSays(kernel...), "process": "7340032 812 1000 my app"}}
	}
	const swap = "meminfo:SwapFree: 4000000 kB"
	killed := func(boot string, count int64) scene {
		return scene{facts: hostFacts{"kernel": kernelSays("vmstat:oom_kill 3")}, kills: &evidence.OOMKills{Boot: boot, Count: count}}
	}
	group := func(line string) scene { return scene{facts: hostFacts{"group": line}} }
	judgeRows(t, "memory", []row{
		{"no swap is left", low(), report.Fail, "my app uses 7 GiB (pid 812, uid 1000)"},
		{"swap is left", low(swap), report.Warn, "only 58.6 MiB"},
		{"it thrashes", low(swap, "pressure/memory:full avg10=50.00 avg60=40.00 avg300=9.00 total=1"), report.Fail, "40%"},
		{"a kill since the last doctor", killed("first", 2), report.Warn, "a process was killed"},
		{"kills before it", killed("first", 3), report.Pass, "3 killed for memory since the boot"},
		{"kills since a reboot", killed("earlier", 7), report.Warn, "3 processes"},
		{"a first doctor", scene{facts: killed("", 0).facts}, report.Pass, "3 killed"},
		{"a full group", group("1073741824 1073000000 inactive_file 4096 active_file 0"), report.Warn, "limit of 1 GiB"},
		{"a group full of cache", group("1073741824 1073000000 total_inactive_file 500000000"), report.Pass, ""},
	})
}

func TestJudgeLoad(t *testing.T) {
	with := func(line string) scene { return scene{facts: hostFacts{"kernel": kernelSays(line)}} }
	judgeRows(t, "load", []row{
		{"quiet", scene{}, report.Pass, "0.4 on 4 CPUs"},
		{"busy for a moment", with("loadavg:60.00 15.90 5.00"), report.Pass, ""},
		{"it is over", with("loadavg:3.00 40.00 60.00"), report.Pass, ""},
		{"overloaded", with("loadavg:16.00 16.00 9.00"), report.Warn, "16.0 on 4 CPUs"},
		{"a slow disk", with("pressure/io:full avg10=1.00 avg60=60.00 avg300=55.00 total=1"), report.Warn, "io in 55%"},
		{"not a number", with("loadavg:NaN NaN NaN"), report.Skip, "/proc/loadavg"},
		{"stuck", scene{stuck: "kernel"}, report.Warn, "did not answer"},
	})
}

func TestJudgeUnits(t *testing.T) {
	unit := func(properties string) scene {
		return scene{facts: hostFacts{"unit": properties + " StateChangeTimestamp=Fri 2027-01-15 07:59:00 UTC", "unit-count": "1"}}
	}
	shutdown := func(time, mode string) scene {
		const file = "/run/systemd/shutdown/scheduled:"
		return scene{facts: hostFacts{"kernel": kernelSays(file+"USEC="+time+"000000", file+"MODE="+mode)}}
	}
	judgeRows(t, "units", []row{
		{"healthy", scene{}, report.Pass, ""},
		{"failed", unit("Result=exit-code NRestarts=5 ExecMainStatus=3 Id=shop.service SubState=failed"), report.Warn,
			"shop.service: failed since Fri 2027-01-15 07:59:00 UTC, exit status 3, 5 restarts"},
		{"failed, with its log listed", scene{toml: "logs = ['shop']", facts: unit("Id=shop.service SubState=failed").facts},
			report.Warn, "spark-remote probe run logs box"},
		{"failed before its main process", unit("Result=exit-code ExecMainStatus=0 Id=a.service SubState=failed"), report.Warn,
			"UTC, result exit-code, 0 restarts"},
		{"between two crashes", unit("Result=success NRestarts=3 Id=shop.service SubState=running"), report.Warn, "in a loop"},
		{"restarted once", unit("Result=success NRestarts=1 Id=shop.service SubState=running"), report.Pass, ""},
		{"waits after a crash", unit("Result=signal ExecMainStatus=11 NRestarts=0 Id=a.service SubState=auto-restart"), report.Warn, "signal 11"},
		{"waits after a good run", unit("Result=success NRestarts=90 Id=a.service SubState=auto-restart"), report.Pass, ""},
		{"a login prompt", unit("Result=success NRestarts=9 Id=getty@tty1.service SubState=running"), report.Pass, ""},
		{"booting", scene{facts: hostFacts{"systemd": "starting"}}, report.Warn, "still booting"},
		{"a reboot within the hour", shutdown("1800003600", "reboot"), report.Fail, "(reboot) is scheduled in 60 minutes"},
		{"a later one", shutdown("1800003601", "reboot"), report.Pass, ""},
		{"only a message", shutdown("1800000060", "dry-poweroff"), report.Pass, ""},
		{"no systemd", scene{facts: hostFacts{"systemd": absent, "unit-count": absent}}, report.Skip, "does not run"},
		{"no D-Bus", scene{facts: hostFacts{"systemd": "Failed to connect to bus", "unit-count": absent}}, report.Skip, "connect to bus"},
		{"stuck", scene{stuck: "units"}, report.Warn, "systemctl did not answer"},
	})
}

func TestJudgeGPUHealth(t *testing.T) {
	with := func(key, rows string) scene {
		return scene{facts: hostFacts{"gpu-exit": "0", "gpus": twoGPUs, key: rows}}
	}
	judgeRows(t, "gpu", []row{
		{"one is free", with("gpu-use", "0, 1024, 97\n1, 81000, 0"), report.Pass, "GPU 0: 1 GiB free, busy (97%)\nGPU 1: 79.1 GiB free, idle"},
		{"not available", with("gpu-use", "0, [N/A], [N/A]"), report.Pass, "GPU 0: free memory unknown, use unknown"},
		{"no ECC", with("gpu-errors", "0, [N/A], [N/A]"), report.Pass, ""},
		{"memory errors", with("gpu-errors", "0, 0, No\n1, 2, No"), report.Fail, "GPU 1 has 2 uncorrected memory errors"},
		{"a page to retire", with("gpu-errors", "0, 0, Yes"), report.Fail, "needs a reset"},
		{"a pending remap", with("gpu-remap", "00000000:3B:00.0, 1, 0"), report.Fail, "3B:00.0 has a pending row remap"},
		{"a failed remap", with("gpu-remap", "00000000:3B:00.0, No, Yes"), report.Fail, "must be replaced"},
		{"hot", with("gpu-slowed", "0, 0x0000000000000048"), report.Warn, "slowed by heat"},
		{"idle, or at its power cap", with("gpu-slowed", "0, 0x0000000000000001\n1, 0x0000000000000004"), report.Pass, ""},
		{"lost in a column", with("gpu-use", "1, [GPU is lost], [GPU is lost]"), report.Fail, "a card is lost"},
		{"lost in an error", with("gpus", "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error|"), report.Fail, "lost"},
	})
}

func TestJudgePolkit(t *testing.T) {
	judgeRows(t, "privilege", []row{
		{"the default", scene{facts: hostFacts{"polkit": "2 systemd1.manage-units\n2 policykit.exec"}}, report.Pass, "no road"},
		{"a rule", scene{facts: hostFacts{"polkit": "0 systemd1.manage-units"}}, report.Fail, "systemd-run as root"},
		{"stuck", scene{stuck: "polkit"}, report.Warn, "can't tell what polkit allows"},
	})
}

func TestAnOlderScriptPassesNothingThatItCannotSee(t *testing.T) {
	for release, skipped := range map[int][]string{
		1: {"filesystems", "memory", "load", "units", "gpu", "leftovers"},
		2: {"filesystems", "memory", "load", "units", "gpu"},
	} {
		s := scene{toml: expectEverything, release: release, last: judgeDoctor(scene{}.evidence(t)).Memory.Baseline}
		for _, check := range judgeDoctor(s.evidence(t)).Checks {
			isShown := !check.NotApplicable && slices.Equal(suggestions(check), []string{"spark-remote authorize box"})
			if slices.Contains(skipped, check.ID) != (check.Status == report.Skip && isShown) {
				t.Errorf("release %d gave %+v", release, check)
			}
		}
	}
	judgeRows(t, "privilege", []row{
		{"the first missed doas's rules", scene{release: 1, facts: hostFacts{"doas": ""}}, report.Warn, "authorize box"},
		{"the second did not", scene{release: 2, facts: hostFacts{"doas": ""}}, report.Pass, "does not ask polkit"},
	})
	judgeRows(t, "memory", []row{
		{"a finding counts", scene{release: 2, toml: `expect.min_memory = "9GiB"`}, report.Fail, "expected at least"},
	})
	judgeRows(t, "listeners", []row{
		{"the first took an error for none", scene{release: 1, facts: hostFacts{"listeners": ""}}, report.Skip, "authorize"},
	})
}
