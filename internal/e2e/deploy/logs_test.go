//go:build linux

package deploy

import (
	"fmt"
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestTheLogsProbeMasksTheEnvFileOfAnApp(t *testing.T) {
	for _, system := range []string{"GNU", "BusyBox"} {
		t.Run(system, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Shell: "/bin/sh"})
			if system == "BusyBox" {
				w.Box(account, w.Lab.DropbearAfter(w.OnlyBusyBox(t)))
			} else {
				w.Box(account, w.Lab.OpenSSH(sshtest.Options{}))
			}
			s := newShop(t, w, account)
			s.describe("env_file = 'shared/app.env'")
			s.putEnvFile("GREETING=quince99\n")
			masks := func(log string) {
				t.Helper()
				s.Run("set", "box", "logs="+log).Exits(0)
				s.Run("probe", "run", "logs").Exits(0).Says("no database at [REDACTED]").Omits("quince")
			}
			// No state names the env file of a first release that failed.
			s.deploy("dead", report.OutcomeRolledBack)
			masks("~/shop/app.log")

			// A folder from an earlier version has only its state.
			s.deploy("1", report.OutcomeDeployed)
			s.Lab.Run("find", s.root+"/.spark-remote-shop", "-name", "env-*", "-delete")
			masks("~/shop/app.log.1")

			// Another account's state must not choose what this one reads.
			s.Lab.Run("chmod", "-R", "a+rX", s.root+"/.spark-remote-shop")
			s.Lab.Run("chown", "root", s.root+"/.spark-remote-shop")
			s.Run("probe", "run", "logs").Exits(1).Says("another account").Omits("no database")
		})
	}
}

// The guests have the real systemd.
func TestTheLogsProbeMasksTheEnvironmentFileOfAUnit(t *testing.T) {
	w := rig.NewWorld(t)
	tool := func(script string) string {
		path := w.LabFile("#!/bin/sh\n" + script + "\n")
		os.Chmod(path, 0o755)
		return path
	}
	env := w.LabFile("export A='quince1'\nB=quince2\n")
	journalctl := tool(`case $* in *--user-unit*) echo "saw quince1, quince2 and medlar" ;; esac`)
	systemctl := tool(`case $* in *' api') echo "EnvironmentFiles=` + env + ` (ignore_errors=no)" ;; esac`)
	mounts := fmt.Sprintf("mount --bind %s /usr/bin/journalctl; mount --bind %s /usr/bin/systemctl", journalctl, systemctl)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(mounts), "logs=api,spark-remote-gone")
	w.Run("probe", "run", "logs").Exits(1).Omits("quince").
		Says("saw [REDACTED], [REDACTED] and medlar", "systemd does not know this app")
}
