//go:build linux

// Package guest tests the program on booted systems, against the tools that own each answer.
// Run it by itself, since load slows an emulated guest badly.
package guest

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/guest"
	"github.com/spark-remote/spark-remote/report"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A host is a booted guest, and a user who has its plain account as the target "box".
type host struct {
	*guest.Guest
	t    *testing.T
	user *clitest.User
}

func boot(t *testing.T, init guest.Init) host {
	t.Helper()
	h := host{guest.Boot(t, init), t, clitest.New(t)}
	h.user.Write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", h.Port, ssh.MarshalAuthorizedKey(h.HostKey)))
	h.define("deploy", "")
	return h
}

// define writes the target's file anew, with more TOML at its end.
func (h host) define(account, more string) {
	const form = "version = 1\nhost = '127.0.0.1'\nport = %d\nuser = %q\nidentity_file = %q\nconnect_timeout = '1m'\n%s"
	h.user.Write("targets/box.toml", fmt.Sprintf(form, h.Port, account, h.Key, more))
}

// doctor leaves time for a loaded machine.
func (h host) doctor(flags ...string) clitest.Reply {
	h.t.Helper()
	return h.user.Run(append([]string{"doctor", "box", "--json", "--timeout", "150s"}, flags...)...)
}

func TestAStockServerRunsItsWebServer(t *testing.T) {
	for _, init := range []guest.Init{guest.Systemd, guest.OpenRC} {
		t.Run(string(init), func(t *testing.T) {
			for _, check := range boot(t, init).judge("service = 'nginx', enabled = true", "port = 80") {
				if check.Status != report.Pass {
					t.Errorf("%+v", check)
				}
			}
		})
	}
}

// judge runs one doctor with the checks, each a TOML table's keys, and returns their outcomes in the same order.
func (h host) judge(checks ...string) []report.Check {
	h.t.Helper()
	var tables strings.Builder
	for i, keys := range checks {
		fmt.Fprintf(&tables, "{name = 'row-%d', %s},\n", i, keys)
	}
	h.define("deploy", "check = [\n"+tables.String()+"]\n")
	reply := h.doctor()
	outcomes := make([]report.Check, len(checks))
	for i := range checks {
		outcomes[i] = reply.Check(fmt.Sprint("row-", i))
	}
	return outcomes
}
