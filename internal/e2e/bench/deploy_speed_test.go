//go:build linux

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// BenchmarkDeploy gives the figures of docs/deploy.md.
func BenchmarkDeploy(b *testing.B) {
	t := newTrack(b)
	t.Register("box", t.account, t.server.Port, t.server.Keys[0], "tags=prod")
	t.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['site:prod']\n")
	t.Write("apps/site.toml", "version = 1\npath = '~/site'\nrunner = 'none'\nkeep = 50\n")
	t.Run("doctor").Exits(0)
	dir, data, round := b.TempDir(), make([]byte, 50_000), 0
	for i := range 1000 {
		rand.Read(data)
		os.WriteFile(fmt.Sprint(dir, "/", i), data, 0o644)
	}
	ours := func() *exec.Cmd {
		round++
		os.WriteFile(dir+"/version", fmt.Append(nil, round), 0o644)
		return t.Command("deploy", "site", "--from", dir, "--apply")
	}
	theirs := func() *exec.Cmd {
		return exec.Command("sh", "-c", fmt.Sprintf("tar -C %s -c . | ssh %s -p %d %s@127.0.0.1 'mkdir c%[5]d && tar -C c%[5]d -x && sync -f c%[5]d'",
			dir, t.sshOptions(), t.server.Port, t.account, round))
	}
	laps := t.race(9, ours, theirs)
	b.ReportMetric(laps[0].clock/laps[1].clock, "x-tar-ssh")

	os.Truncate(dir+"/0", 1e9)
	large := t.Start("deploy", "site", "--from", dir, "--apply")
	b.ReportMetric(float64(large.PeakMemory())/1e6, "1GB-peak-MB")
	large.Reply().Exits(0)
}
