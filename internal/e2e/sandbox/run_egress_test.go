//go:build linux

package sandbox

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// greeter says hello to each connection, on loopback.
func greeter(t testing.TB) (address string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			io.WriteString(conn, "hello from the server\n")
			conn.Close()
		}
	}()
	return listener.Addr().String(), connections
}

// viaProxy defines the shell function "reach HOST:PORT".
const viaProxy = `reach() { printf 'CONNECT %s HTTP/1.1\r\n\r\n' "$1" | busybox nc 127.0.0.1 "${HTTPS_PROXY##*:}"; }` + "\n"

func TestRunReachesOnlyTheGrantedHost(t *testing.T) {
	onlyTheGrantedHost(rig.NewProject(t, "manifest.network=allowlist"))
}

func onlyTheGrantedHost(p rig.Project) {
	testenv.Need(p.T, "busybox", "busybox-static")
	granted, arrivals := greeter(p.T)
	other, intrusions := greeter(p.T)
	// Being listed is not being granted, whichever the list.
	p.RunPolicy("tool_hosts", []string{granted, other})
	direct := "busybox nc " + strings.Replace(granted, ":", " ", 1) + " </dev/null || echo no route\n"
	p.Script(direct+`echo "proxy=$HTTPS_PROXY."`).Exits(0).Says("no route", "proxy=.")
	reply := p.Script(fmt.Sprintf("%s%sreach %s; reach %s; reach %[4]s", viaProxy, direct, granted, other), "--allow-host", granted).Exits(0)
	reply.Says("no route", "hello from the server", "403 Forbidden")
	if check := reply.Check("egress"); arrivals.Load() != 1 || intrusions.Load() != 0 || !strings.Contains(check.Summary, "refused 2") {
		p.T.Errorf("%d and %d connections; %+v", arrivals.Load(), intrusions.Load(), check)
	}
	records := p.Audited("egress")
	if len(records) != 2 || records[1].Decision != capability.Deny || records[1].Run != reply.Result().Run.ID || !strings.Contains(records[1].Params, other) {
		p.T.Errorf("%+v", records)
	}
	p.LeftNothing()
}

func TestRunCannotFillTheAuditLog(t *testing.T) {
	testenv.Need(t, "busybox", "busybox-static")
	p := rig.NewProject(t, "manifest.network=allowlist")
	granted, _ := greeter(t)
	other, _ := greeter(t)
	p.RunPolicy("tool_hosts", []string{granted})
	script := fmt.Sprintf("%sfor i in $(seq 8); do for j in $(seq 250); do reach %s; done >/dev/null & done; wait; sleep 60", viaProxy, other)
	p.Script(script, "--allow-host", granted).Says("1000 connections").Fails(126, report.PolicyDenied)
	if count := len(p.Audited("egress")); count < 1000 || count >= 2000 {
		t.Errorf("%d records", count)
	}
}

// These are dry runs: no name is looked up, and nothing is dialled.
func TestRunHostListsNeverGrantEachOther(t *testing.T) {
	p := rig.NewProject(t)
	p.RunPolicy("tool_hosts", []string{"index.tools.test"}, "model_hosts", []string{"api.models.test"})
	unlisted, _ := greeter(t)
	const allow, ask, deny = report.Code(""), report.ApprovalRequired, report.PolicyDenied
	for column, network := range []string{"off", "allowlist", "on"} {
		p.Run("set", "box", "manifest.network="+network).Exits(0)
		p.Run("doctor", "box").Exits(0)
		for hosts, want := range map[string][3]report.Code{
			"index.tools.test":                 {deny, allow, allow},
			"API.models.test.:443":             {deny, allow, allow},
			"index.tools.test:8443":            {deny, ask, allow},
			"other.test":                       {deny, ask, allow},
			"*.models.test":                    {deny, deny, deny},
			"api.models.test:8443":             {deny, deny, deny},
			"api.models.test index.tools.test": {deny, ask, ask},
			unlisted:                           {deny, deny, deny},
		} {
			reply := p.Run(strings.Fields("run box --json --dry-run --allow-host " + strings.ReplaceAll(hosts, " ", " --allow-host ") + " -- true")...)
			if want[column] == allow {
				reply.Exits(0)
			} else {
				reply.Fails(126, want[column])
			}
		}
	}
}
