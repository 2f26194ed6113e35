//go:build linux

package check

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A site is a real nginx on loopback.
type site struct{ plain, secure, certificate string }

// newCertificate makes a self-signed certificate for shop.test, with its key in the same file.
func newCertificate(w rig.World, t *testing.T, days string) string {
	path := w.Lab.Path("certificate")
	w.Lab.Run(testenv.Need(t, "openssl", "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", days,
		"-subj", "/CN=shop.test", "-addext", "subjectAltName=DNS:shop.test", "-keyout", path, "-out", path)
	w.Lab.Run("chmod", "644", path)
	return path
}

// startNginx needs the test's own network, since its ports are fixed.
func startNginx(w rig.World, t *testing.T) site {
	s := site{"127.0.0.1:8080", "127.0.0.1:8443", newCertificate(w, t, "90")}
	expiring, dir := newCertificate(w, t, "2"), w.Lab.Path("nginx")
	w.Lab.Append(dir+"/nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid %[1]s/pid; events {}
		http {
			access_log %[1]s/access;
			client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
			server {
				listen %[2]s; listen %[3]s ssl; ssl_certificate %[4]s; ssl_certificate_key %[4]s;
				location /ok { add_header X-Header only-in-a-header; return 200 "fine canary-body"; }
				location /down { return 503 "canary-body"; }
				location /moved { return 301 /followed; }
			}
			server { listen %[3]s ssl; server_name shop.test; ssl_certificate %[5]s; ssl_certificate_key %[5]s; }
		}`, dir, s.plain, s.secure, s.certificate, expiring))
	nginx := exec.Command(testenv.Need(t, "nginx", "nginx-light"), "-e", dir+"/errors", "-c", dir+"/nginx.conf")
	if err := nginx.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		nginx.Process.Kill()
		nginx.Wait()
		if log, _ := os.ReadFile(dir + "/access"); bytes.Contains(log, []byte("/followed")) {
			t.Error("a redirect was followed")
		}
	})
	testenv.Eventually(t, "nginx listens", func() bool { _, err := os.Stat(dir + "/pid"); return err == nil })
	return s
}

func TestAServiceIsCheckedWithWhicheverToolIsThere(t *testing.T) {
	const netcats = "nc.openbsd nc.traditional ncat busybox toybox"
	for _, test := range []struct {
		tool, hidden     string
		http, https, tls bool
	}{
		{"everything", "nothing", true, true, true},
		{"curl", "wget openssl " + netcats, true, true, true},
		{"wget", "curl openssl " + netcats, true, true, false},
		{"openssl", "curl wget " + netcats, false, true, true},
		{"nc", "curl wget openssl", true, false, false},
		{"BusyBox", "", true, false, false},
	} {
		t.Run(test.tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			s := startNginx(w, t)
			// None of these may change an answer.
			account := w.Lab.Add(sshtest.Account{Files: map[string]string{
				".bashrc": "export http_proxy=http://127.0.0.1:1 https_proxy=http://127.0.0.1:1 ALL_PROXY=http://127.0.0.1:1\n",
				".curlrc": "location\nproxy = 127.0.0.1:1\n", ".wgetrc": "http_proxy = 127.0.0.1:1\n",
			}, Shell: map[bool]string{true: "/bin/sh"}[test.tool == "BusyBox"]})
			if test.tool == "BusyBox" {
				w.Box(account, w.Lab.DropbearAfter(w.OnlyBusyBox(t)))
			} else {
				w.Box(account, w.Prepared(w.NoDNS()+hide(test.hidden)))
			}
			expiring, _ := os.ReadFile(newCertificate(w, t, "2"))
			issuer, _ := os.ReadFile(s.certificate)
			_, leaf, _ := strings.Cut(string(expiring), "-----BEGIN CERTIFICATE")
			all := []expectation{
				fails("expected at least", "tls", w.LabFile("\ufeff-----BEGIN CERTIFICATE"+leaf+string(issuer)), "min_valid", "14d"),
				passes("connect", s.plain), fails("refused", "connect", "127.0.0.1:1"), passes("connect", "127.0.0.1:1", "absent", true),
				passes("tls", s.certificate, "min_valid", "14d", "server_name", "shop.test"), fails("expected at least", "tls", s.certificate, "min_valid", "100d"),
			}
			where := func(possible bool, more ...expectation) {
				for _, e := range more {
					if !possible {
						e.want = "lacks a tool"
					}
					all = append(all, e)
				}
			}
			for base, possible := range map[string]bool{"http://" + s.plain: test.http, "https://" + s.secure: test.https} {
				where(possible, passes("http", base+"/ok", "contains", "fine"), passes("http", base+"/moved", "status", 301),
					fails("lacks the expected", "http", base+"/ok", "contains", "only-in-a-header"), fails("answered 503", "http", base+"/down"),
					passes("http", base+"/down", "status", 503, "contains", "canary"), fails("not followed", "http", base+"/moved"))
			}
			where(test.http, fails("refused", "http", "http://127.0.0.1:1/"))
			where(test.tls, passes("tls", s.secure, "min_valid", "14d"), fails("is for shop.test", "tls", s.secure, "server_name", "other.test"),
				fails("expected at least 14 days", "tls", s.secure, "server_name", "shop.test", "min_valid", "14d"), fails("refused", "tls", "127.0.0.1:1"))
			// Neither getent, curl nor BusyBox tells a name that does not exist from a resolver that is down.
			if !slices.Contains([]string{"curl", "BusyBox"}, test.tool) {
				all = append(all, passes("dns", "nothing.test", "absent", true))
			} else {
				all = append(all, fails("resolver may be at fault", "dns", "nothing.test", "absent", true))
			}
			expect(w, t, all...).Omits("canary-body")
			doctorAgain(w, "-v").Omits("canary-body", "PRIVATE")
			w.LeavesNothing(t, account)
		})
	}
}

func TestHTTPSBeyondLoopbackNeedsATrustedCertificate(t *testing.T) {
	for _, hidden := range []string{"nothing", "curl", "curl wget"} {
		t.Run("without "+hidden, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.OwnNetwork(t)
			startNginx(w, t)
			w.Lab.Append(w.Lab.Etc+"/hosts", "127.0.0.1 shop.test\n")
			w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()+hide(hidden)))
			expect(w, t, fails("does not trust", "http", "https://shop.test:8443/ok"))
		})
	}
}
