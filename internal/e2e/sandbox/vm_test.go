//go:build linux && amd64

package sandbox

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func guestProject(t testing.TB, settings ...string) rig.Project {
	testenv.Need(t, "qemu-system-x86_64", "qemu-system-x86")
	return rig.ProjectOn(t, "vm", nil, append(settings, "accelerator=emulate")...)
}

func TestRunInAGuestThatDiesWithTheClient(t *testing.T) {
	p := guestProject(t, "manifest.network=allowlist")
	p.Script("", "--allow-host", "index.test").Fails(126, report.PolicyDenied)
	host, _ := exec.Command("uname", "-r").Output()
	p.Script("uname -r; echo after >data.txt; echo 1 >$OUT/log", "--apply", "--out", "out").Exits(0).Omits(strings.TrimSpace(string(host)))
	p.Holds(map[string]string{"data.txt": "after\n"})

	killed := p.Start(p.Scripted("sleep 600")...)
	var label string
	testenv.Eventually(t, "its monitor runs", func() bool {
		folders := p.RunFolders()
		label = "/box/" + filepath.Base(strings.Join(folders, ""))
		return len(folders) == 1 && anyCommandLineHas(label)
	})
	time.Sleep(time.Second)
	killed.Process.Kill()
	killed.Wait()
	testenv.Eventually(t, "its monitor is gone", func() bool { return !anyCommandLineHas(label) })
	p.Run("cleanup", "box").Exits(0)
	p.LeftNothing()
}

// BenchmarkGuestRun takes turns with a guest whose first process only reboots.
func BenchmarkGuestRun(b *testing.B) {
	p := guestProject(b)
	initramfs, _ := filepath.Glob(p.Home + "/state/vm/*.cpio")
	kernels, _ := filepath.Glob("/boot/vmlinuz-*")
	bare := append(strings.Fields("-M microvm,acpi=on,pit=on,pic=on,rtc=on -accel tcg -cpu max -m 256 -nodefaults -display none -no-reboot -serial null"),
		"-kernel", kernels[len(kernels)-1], "-initrd", initramfs[0],
		"-append", "console=ttyS0 quiet cryptomgr.notests reboot=t tsc=reliable tsc_early_khz=2500000 rdinit=/guest/bin/busybox -- reboot -f")
	var whole, boot, peer time.Duration
	for b.Loop() {
		began := time.Now()
		p.Must(exec.Command("qemu-system-x86_64", bare...).Run())
		peer += time.Since(began)
		began = time.Now()
		reply := p.Run("run", "box", "-v", "--", "true").Exits(0)
		whole += time.Since(began)
		booted, _ := time.ParseDuration(regexp.MustCompile(`booted in (\S+)`).FindStringSubmatch(reply.Stderr)[1])
		boot += booted
	}
	b.ReportMetric(boot.Seconds()/float64(b.N), "boot-s")
	b.ReportMetric((whole-boot).Seconds()/float64(b.N), "rest-s")
	b.ReportMetric(whole.Seconds()/peer.Seconds(), "x-bare")
}

func BenchmarkGuestWorkspace(b *testing.B) {
	p := guestProject(b)
	peak := func(megabytes int) float64 {
		data := make([]byte, megabytes*1e6)
		rand.NewChaCha8([32]byte{}).Read(data)
		p.Must(os.WriteFile(p.Dir+"/data", data, 0o644))
		running := p.Start(p.Scripted("true")...)
		defer func() { running.Reply().Exits(0) }()
		return float64(running.PeakMemory()) / 1e6
	}
	for b.Loop() {
		b.ReportMetric(peak(10), "MB-for-10")
		b.ReportMetric(peak(100), "MB-for-100")
	}
}
