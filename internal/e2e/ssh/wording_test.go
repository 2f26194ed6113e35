//go:build linux

package ssh

import (
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/report"
)

func TestAProxysArgumentIsInNoError(t *testing.T) {
	w := rig.NewWorld(t)
	w.Register("box", "me", sshtest.FreePort(t), w.Lab.Key)
	w.Run("set", "box", `proxy_command=["sh", "-c", "echo refused $0 $1 ${2#*=} >&2", "quincejam", "--key=plumjam", "pin=pearjam"]`).Exits(0)
	w.Run("doctor", "box", "--json").Says("said: refused").Omits("quincejam", "plumjam", "pearjam").Fails(1, report.ProxyFailed)
}

func TestStatusNamesTheKeyThatWasRefused(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	server := w.Lab.OpenSSH(sshtest.Options{})
	w.Register("box", account, server.Port, server.Keys[0])
	w.LockKey(account, strings.NewReplacer())
	w.Lab.Append(w.Home+"/targets/box.toml", "\n[[check]]\nfile = '/etc/passwd'\n")
	again := "authorize box -i " + string(w.Lab.Key)
	w.Run("doctor", "box", "-i", string(w.Lab.Key)).Says(again + "\n")
	w.Run("status", "--json").Says(again + `"`)
}

func TestACheckOfASecretIsNamedWhereItDoesNotApply(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("targets/box.toml", "version = 1\nhost = '127.0.0.1'\nuser = 'me'\n[[check]]\nsecret = 'stripe-prod1'\n")
	w.Run("show", "box").Says(`"stripe-prod1" does not apply`)
}
