//go:build linux

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// BenchmarkDeploy gives the figures of docs/performance.md.
func BenchmarkDeploy(b *testing.B) {
	b.Run("1000 files", func(b *testing.B) {
		t, dir := raceTar(b, 1000, 50_000, 9)
		os.Truncate(dir+"/0/0", 1e9)
		large := t.Start("deploy", "site", "--from", dir, "--apply")
		b.ReportMetric(float64(large.PeakMemory())/1e6, "1GB-peak-MB")
		large.Reply().Exits(0)
	})
	b.Run("100000 files", func(b *testing.B) { raceTar(b, 100_000, 500, 3) })
}

// raceTar returns the folder that it has deployed.
func raceTar(b *testing.B, files, size, rounds int) (track, string) {
	t := newTrack(b)
	t.Register("box", t.account, t.server.Port, t.server.Keys[0], "tags=prod")
	t.Write("policy.toml", "version = 1\n[deploy]\npreapproved = ['site:prod']\n")
	t.Write("apps/site.toml", "version = 1\npath = '~/site'\nrunner = 'none'\nkeep = 50\n")
	t.Run("doctor").Exits(0)
	dir, data, round := b.TempDir(), make([]byte, size), 0
	for i := range files {
		rand.Read(data)
		os.Mkdir(fmt.Sprint(dir, "/", i/100), 0o755)
		os.WriteFile(fmt.Sprint(dir, "/", i/100, "/", i), data, 0o644)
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
	laps := t.race(rounds, ours, theirs)
	b.ReportMetric(laps[0].clock/laps[1].clock, "x-tar-ssh")
	return t, dir
}
