//go:build linux

package check

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func serve(t *testing.T, handle http.HandlerFunc) (url string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// everyNetcat is each real program that can carry plain bytes.
var everyNetcat = []string{"nc.openbsd", "nc.traditional", "ncat", "busybox", "toybox"}

// onlyTool is a Prepare script that leaves one of the programs that can reach a server.
func onlyTool(t *testing.T, tool string) string {
	packages := map[string]string{"nc.openbsd": "netcat-openbsd", "nc.traditional": "netcat-traditional"}
	if packages[tool] == "" {
		packages[tool] = tool
	}
	path := testenv.Need(t, tool, packages[tool])
	others := slices.DeleteFunc(append([]string{"curl", "wget", "openssl"}, everyNetcat...), func(other string) bool {
		return other == tool || (strings.HasPrefix(tool, "nc.") && strings.HasPrefix(other, "nc."))
	})
	if strings.HasPrefix(tool, "nc.") {
		return hide(others...) + "mount --bind " + path + " /usr/bin/nc\n"
	}
	return hide(others...)
}

const metricsPage = `# HELP jobs Waiting.
jobs_total 9
jobs{queue="mail",zone="a} 7"} 5.0e+04 1700000000
jobs{zone="b", queue="say \"hi\""} 3
trap{note="queue=\"mail\"",myqueue="mail"} 1
workers 4
twice 1
twice 1
ratio NaN
word canary-body
`

func shopPages(stranger string) http.HandlerFunc {
	return func(answer http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/go", "/a/b/go":
			answer.Header().Set("Location", strings.NewReplacer("OWN", request.Host, "STRANGER", stranger).Replace(request.FormValue("to")))
			answer.WriteHeader(http.StatusFound)
			fmt.Fprintln(answer, "on the way")
		case "/loop":
			http.Redirect(answer, request, "/loop", http.StatusFound)
		case "/metrics":
			fmt.Fprint(answer, metricsPage)
		case "/cut":
			answer.Header().Set("Content-Length", "99")
			fmt.Fprint(answer, "workers 4\n")
		case "/long":
			fmt.Fprint(answer, "workers 4\n", strings.Repeat("filler 1\n", 200_000), "workers 5\nlast 1\n")
		case "/", "/a/here":
			answer.Header().Set("Cache-Control", "no-store")
			answer.Header().Set("X-Secret", "canary-header")
			fmt.Fprintf(answer, "<%s> Link: in-the-body\n", request.Host)
		default:
			http.NotFound(answer, request)
		}
	}
}

func TestAPageIsCheckedWithEachTool(t *testing.T) {
	for _, tool := range append([]string{"curl", "wget"}, everyNetcat...) {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			account := w.Lab.Add(sshtest.Account{})
			w.Box(account, w.Prepared(w.NoDNS()+onlyTool(t, tool)))
			var strayed atomic.Bool
			stranger, err := net.Listen("tcp", "127.0.0.2:0")
			if err != nil {
				t.Fatal(err)
			}
			defer stranger.Close()
			go http.Serve(stranger, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
			shop := serve(t, shopPages(stranger.Addr().String()))
			banner := sshtest.Listen(t, func(conn net.Conn) { fmt.Fprint(conn, "220 ready\r\n"); conn.Close() })
			via := func(want, location string, more ...any) expectation {
				return fails(want, append([]any{"http", shop + "/a/b/go?to=" + location, "follow_redirects", true}, more...)...)
			}
			sample := func(want, path, selector string, bounds ...any) expectation {
				return fails(want, append([]any{"http", shop + path, "metric", selector}, bounds...)...)
			}
			const pass = "pass: "
			all := []expectation{
				passes("connect", shop[len("http://"):]), passes("connect", "127.0.0.1:1", "absent", true),
				passes("http", shop, "contains", "<127.0.0.1:"), passes("http", "http://127.0.0.1:1/", "absent", true),
				fails("could not look", "http", fmt.Sprint("http://127.0.0.1:", banner), "absent", true),
				passes("http", shop+"/none", "absent", true), fails("only a 4xx", "http", shop+"/loop", "absent", true),
				passes("http", shop, "host", "shop.test", "contains", "<shop.test>", "headers", "cache-control:no-store"),
				fails("without the expected header", "http", shop, "headers", "Cache-Control: no"),
				fails("without the expected header", "http", shop, "headers", "Link: in-the-body"),
				passes("http", shop+"/go?to=https://shop.test/", "status", 302, "headers", "Location: https://shop.test/"),

				via(pass, "/", "headers", "Cache-Control: no-store"), via(pass, "../here"), via(pass, "//OWN/%23top"), via(pass, "HTTP://OWN"),
				via(pass, "http://shop.test/", "host", "shop.test", "contains", "<shop.test>"),
				via("lacks the expected", "/", "contains", "on the way"), via("answered 404", "/none"),
				via("another host", "http://STRANGER/"), via("another host", "//STRANGER/"), via("another host", "http://OWN@STRANGER/"),
				via("another host", "http://127.0.0.1.test/"), via("another host", "ftp://OWN/"), via("no usable Location", "/a%20b"),
				via("after a redirect", "http://127.0.0.1:1/", "absent", true), via("more than 10", "/loop", "status", 302),

				sample(pass, "/metrics", "workers", "min", 4, "max", 4), sample("workers is 4; expected at least 4.5", "/metrics", "workers", "min", 4.5),
				sample("is 50000; expected at most 1000", "/metrics", `jobs{queue="mail"}`, "max", 1000),
				sample(pass, "/metrics", `jobs{queue="say \"hi\"", zone="b"}`, "max", 3),
				sample("no sample", "/metrics", `trap{queue="mail"}`, "max", 3), sample("no sample", "/metrics", "work", "max", 9),
				sample("several", "/metrics", "jobs", "min", 0), sample("several", "/metrics", "twice", "min", 0),
				sample("not a finite", "/metrics", "ratio", "max", 1), sample("not a finite", "/metrics", "word", "max", 1),
				sample("cut short", "/cut", "workers", "max", 9), sample("several", "/long", "workers", "max", 9), sample(pass, "/long", "last", "max", 1),
			}
			// ncat loads every authority at each start, which is slow with so many at once.
			for i := range all {
				all[i].check += "timeout = '25s'\n"
			}
			expect(w, t, all...).Omits("canary")
			if strayed.Load() {
				t.Error("a redirect reached another host")
			}
			w.LeavesNothing(t, account)
		})
	}
}

func TestHTTPSAsksForTheNamedHost(t *testing.T) {
	for _, tool := range []string{"curl", "openssl"} {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+onlyTool(t, tool)))
			secure := httptest.NewTLSServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
				if request.URL.Path == "/down" {
					http.Redirect(answer, request, "http://"+request.Host, http.StatusFound)
				}
				fmt.Fprintf(answer, "<%s %s>", request.TLS.ServerName, request.Host)
			}))
			defer secure.Close()
			all := []expectation{
				passes("http", secure.URL, "host", "shop.test", "contains", "<shop.test shop.test>"),
				fails("from HTTPS to HTTP", "http", secure.URL+"/down", "follow_redirects", true),
			}
			if tool == "curl" {
				upgrade := serve(t, shopPages("")) + "/go?to=" + strings.Replace(secure.URL, "127.0.0.1", "shop.test", 1)
				all = append(all, passes("http", upgrade, "host", "shop.test", "follow_redirects", true, "contains", "<shop.test shop.test:"))
			}
			expect(w, t, all...)
		})
	}
}

func TestABrokenToolGivesWayToAnother(t *testing.T) {
	w := rig.NewWorld(t)
	const broken = "echo 'error while loading shared libraries' >&2; exit 127"
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+w.StandIns("/usr/bin", map[string]string{"nc": broken, "curl": broken, "openssl": broken})))
	shop := serve(t, shopPages(""))
	expect(w, t, passes("http", shop, "contains", "Link"), passes("connect", shop[len("http://"):]),
		passes("connect", "127.0.0.1:1", "absent", true), passes("dns", "nothing.test", "absent", true))
}

func TestAnAddressWithNoRouteIsAbsent(t *testing.T) {
	for _, tool := range append([]string{"curl", "wget", "openssl"}, everyNetcat...) {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			w.Lab.Run("ip", "route", "add", "unreachable", "192.0.2.1")
			w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+onlyTool(t, tool)))
			expect(w, t, passes("connect", "192.0.2.1:23", "absent", true), fails("no route", "connect", "192.0.2.2:23"),
				fails("could not look", "connect", "unreachable.test:23", "absent", true))
			if slices.Contains([]string{"wget", "openssl", "ncat"}, tool) {
				expect(w, t, passes("dns", "nothing.test", "absent", true))
			}
		})
	}
}

func TestANetcatThatTriesOneAddressShowsNoAbsenceOfAName(t *testing.T) {
	for _, tool := range everyNetcat {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			// Whichever address the resolver puts first, one of the two ports is open only at the other.
			for _, address := range []string{"127.0.0.1:2301", "127.0.0.2:2302"} {
				listener, err := net.Listen("tcp", address)
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			}
			w.Lab.Append(w.Lab.Etc+"/hosts", "127.0.0.1 twice.test\n127.0.0.2 twice.test\n")
			multi := "mount --bind " + w.LabFile("multi on\n") + " /etc/host.conf\n"
			w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+multi+onlyTool(t, tool)))
			expect(w, t,
				fails("fail: ", "connect", "twice.test:2301", "absent", true), fails("fail: ", "connect", "twice.test:2302", "absent", true),
				fails("fail: ", "http", "http://twice.test:2301/", "absent", true), fails("fail: ", "http", "http://twice.test:2302/", "absent", true),
				passes("connect", "127.0.0.1:2302", "absent", true), passes("http", "http://127.0.0.1:2302/", "absent", true))
		})
	}
}

func TestARefusalAtOneAddressOfANameIsNoAbsence(t *testing.T) {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	server, err := net.Listen("tcp", "127.0.0.2:2323")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	w.Lab.Append(w.Lab.Etc+"/hosts", "127.0.0.1 twice.test\n127.0.0.2 twice.test\n")
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+"mount --bind "+w.LabFile("multi on\n")+" /etc/host.conf\n"+
		hide("ncat", "toybox")+"mount --bind "+testenv.Need(t, "nc.traditional", "netcat-traditional")+" /usr/bin/nc"))
	expect(w, t, fails("can connect", "connect", "twice.test:2323", "absent", true), passes("connect", "twice.test:1", "absent", true))
}
