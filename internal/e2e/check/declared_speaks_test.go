//go:build linux

package check

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// A daemon is a real server in the test's own network. It runs as nobody, in a folder of its own.
type daemon struct {
	t       *testing.T
	dir     string
	address string
	process *os.Process
}

func newDaemon(w rig.World, t *testing.T, address string) *daemon {
	d := &daemon{t: t, dir: w.Lab.Path("daemon"), address: address}
	w.Lab.Run("install", "-d", "-o", "65534", d.dir)
	w.Lab.Run("install", "-o", "65534", "-m", "600", newCertificate(w, t, "90"), d.dir+"/tls.pem")
	return d
}

func (d *daemon) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = d.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}, Setpgid: true}
	return command
}

func (d *daemon) run(program string, args ...string) string {
	d.t.Helper()
	output, err := d.command(program, args...).CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return strings.TrimSpace(string(output))
}

// start returns once the server's log has the given text.
func (d *daemon) start(ready, program string, args ...string) (stop func()) {
	log, err := os.Create(d.dir + "/log")
	if err != nil {
		d.t.Fatal(err)
	}
	defer log.Close()
	server := d.command(program, args...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		d.t.Fatal(err)
	}
	d.process = server.Process
	stop = func() {
		if server.ProcessState == nil {
			syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
			server.Wait()
		}
	}
	d.t.Cleanup(stop)
	d.logs(ready)
	return stop
}

func (d *daemon) logs(text string) {
	d.t.Helper()
	testenv.Eventually(d.t, "the server logs "+text, func() bool {
		log, _ := os.ReadFile(d.dir + "/log")
		return strings.Contains(string(log), text)
	})
}

// hold takes one of the server's slots, and returns when the server has answered.
func (d *daemon) hold(opening string) net.Conn {
	conn, err := net.Dial("tcp", d.address)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { conn.Close() })
	io.WriteString(conn, opening)
	conn.Read(make([]byte, 4096))
	return conn
}

func (d *daemon) failsWhileFrozen(w rig.World, protocol string) {
	d.process.Signal(syscall.SIGSTOP)
	defer d.process.Signal(syscall.SIGCONT)
	expect(w, d.t, fails("may be frozen", "connect", d.address, "speaks", protocol, "timeout", "2s"))
}

func ownNetworkBox(t *testing.T) rig.World {
	w := rig.NewWorld(t)
	w.OwnNetwork(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.NoDNS()))
	return w
}

func TestSpeaksToRedis(t *testing.T) {
	w := ownNetworkBox(t)
	d, program := newDaemon(w, t, "127.0.0.1:6379"), testenv.Need(t, "redis-server", "redis-server")
	speaks := func(want string) { t.Helper(); expect(w, t, fails(want, "connect", d.address, "speaks", "redis")) }
	stop := d.start("Ready to accept", program, "--bind", "127.0.0.1", "--enable-debug-command", "yes")
	speaks("pass: ")
	d.failsWhileFrozen(w, "redis")
	d.run("redis-cli", "debug", "populate", "2000")
	d.run("redis-cli", "save")
	stop()
	stop = d.start("Loading RDB", program, "--bind", "127.0.0.1", "--key-load-delay", "20000", "--loading-process-events-interval-bytes", "1024")
	speaks("starting")
	stop()
	d.start("Ready to accept", program, "--bind", "127.0.0.1", "--requirepass", "unknown-to-us", "--maxclients", "1")
	speaks("pass: ")
	d.hold("PING\r\n")
	speaks("no room")
}

func TestSpeaksToPostgreSQL(t *testing.T) {
	w := ownNetworkBox(t)
	folders, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(folders) == 0 {
		testenv.Skip(t, "install the Debian package postgresql")
	}
	d, bin := newDaemon(w, t, "127.0.0.1:5432"), folders[len(folders)-1]
	speaks := func(want string) { t.Helper(); expect(w, t, fails(want, "connect", d.address, "speaks", "postgres")) }
	d.run(bin+"/initdb", "-D", "data", "-U", "shop", "-A", "trust", "--no-sync")
	start := func(ready, method string, more ...string) (stop func()) {
		if err := os.WriteFile(d.dir+"/data/pg_hba.conf", []byte("host all all 127.0.0.1/32 "+method), 0o644); err != nil {
			t.Fatal(err)
		}
		d.start(ready, bin+"/postgres", append([]string{
			"-D", "data", "-h", "127.0.0.1", "-k", "", "-F", "-N", "2", "--superuser_reserved_connections=0",
			"-l", "--ssl_cert_file=../tls.pem", "--ssl_key_file=../tls.pem",
		}, more...)...)
		stop = func() {
			d.process.Signal(syscall.SIGINT)
			d.process.Wait()
		}
		t.Cleanup(stop)
		return stop
	}
	stop := start("ready to accept", "trust")
	expect(w, t, passes("tls", d.address, "starttls", "postgres", "server_name", "shop.test"), passes("connect", d.address, "speaks", "postgres"))
	d.run(bin+"/createuser", "-h", "127.0.0.1", "-U", "shop", "spark-remote")
	d.run(bin+"/createdb", "-h", "127.0.0.1", "-U", "shop", "spark-remote")
	speaks("pass: ")
	d.failsWhileFrozen(w, "postgres")
	stop()

	stop = start("ready to accept", "scram-sha-256")
	for range 3 {
		speaks("pass: ")
	}
	if log, _ := os.ReadFile(d.dir + "/log"); strings.Contains(string(log), "FATAL") {
		t.Errorf("the server logged a failed login:\n%s", log)
	}
	for range 2 {
		d.hold("\x00\x00\x00\x13\x00\x03\x00\x00user\x00shop\x00\x00")
	}
	speaks("no room")
	stop()

	// With one slot in use and the other reserved, a plain role is turned away only after its login.
	stop = start("ready to accept", "scram-sha-256", "--superuser_reserved_connections=1")
	d.hold("\x00\x00\x00\x13\x00\x03\x00\x00user\x00shop\x00\x00")
	expect(w, t, passes("connect", d.address, "speaks", "postgres")).Says("may be one kept for superusers")
	stop()

	stop = start("ready to accept", "trust", "--ssl=off")
	expect(w, t, fails("TLS turned off", "tls", d.address, "starttls", "postgres"))
	stop()

	d.run("touch", "data/standby.signal")
	start("entering standby mode", "trust", "--hot_standby=off")
	speaks("starting")
}

// MariaDB counts bad connections only from an address other than 127.0.0.1.
func TestSpeaksToMariaDB(t *testing.T) {
	w := ownNetworkBox(t)
	w.Lab.Run("ip", "address", "add", "192.0.2.7/32", "dev", "lo")
	d, program := newDaemon(w, t, "192.0.2.7:3306"), testenv.Need(t, "mariadbd", "mariadb-server")
	speaks := func(want string) { t.Helper(); expect(w, t, fails(want, "connect", d.address, "speaks", "mysql")) }
	sql := func(statements string) string {
		return d.run("mariadb", "--no-defaults", "-S", d.dir+"/socket", "-u", "root", "-Ne", statements)
	}
	badConnections := func() string {
		return sql("select sum(count_handshake_errors) from performance_schema.host_cache")
	}
	d.run("mariadb-install-db", "--no-defaults", "--datadir="+d.dir+"/data", "--auth-root-authentication-method=normal",
		"--skip-test-db", "--skip-name-resolve", "--innodb-log-file-size=4M")
	d.start("ready for connections", program, "--no-defaults", "--datadir="+d.dir+"/data", "--socket="+d.dir+"/socket",
		"--bind-address=192.0.2.7", "--innodb-log-file-size=4M", "--performance-schema", "--max-connections=10",
		"--plugin-load-add=auth_ed25519", "--ssl-cert="+d.dir+"/tls.pem", "--ssl-key="+d.dir+"/tls.pem")
	speaks("turns clients away (1130)")
	sql("create user shop identified by 'unknown-to-us'; flush hosts")
	speaks("pass: ")
	expect(w, t, passes("tls", d.address, "starttls", "mysql", "server_name", "shop.test"))
	d.failsWhileFrozen(w, "mysql")
	// For an account that it does not know, the server acts out the login of any one that it does.
	sql("create user 'spark-remote' identified via ed25519 using password('unknown-to-us')")
	speaks("pass: ")
	count := badConnections()
	if count != "0" {
		t.Errorf("the server counted %s bad connections", count)
	}
	d.hold("").Close()
	testenv.Eventually(t, "the server counts a bare connection", func() bool { return badConnections() != count })
	for range 9 {
		d.hold("")
	}
	speaks("pass: ")
	d.hold("")
	speaks("no room")
}

// The mail and FTP servers are stand-ins.
func TestSpeaksWithEachTool(t *testing.T) {
	chatty := func(greeting, toEHLO string) string {
		return fmt.Sprint("127.0.0.1:", sshtest.Listen(t, func(conn net.Conn) {
			defer conn.Close()
			fmt.Fprint(conn, greeting)
			for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "QUIT"; {
				fmt.Fprint(conn, toEHLO)
			}
			fmt.Fprint(conn, "221 bye\r\n")
		}))
	}
	mail, terse := chatty("220-mail ESMTP canary\r\n220 ready\r\n", ""), chatty("220 ready\r\n", "250-mail\r\n250 SIZE\r\n")
	ftp, closing := chatty("220 FTP\r\n", "500 what\r\n"), chatty("421 too many\r\n", "")
	for _, tool := range append([]string{"bash", "none"}, everyNetcat...) {
		t.Run(tool, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Shell: "/bin/sh"})
			if tool == "none" {
				w.Box(account, w.Prepared(onlyTool(t, "curl")+hide("bash")))
				expect(w, t, fails("install nc, ncat or bash", "connect", mail, "speaks", "smtp"))
				return
			}
			prepare := onlyTool(t, tool)
			if tool != "bash" {
				prepare += hide("bash")
			}
			w.Box(account, w.Prepared(w.NoDNS()+prepare))
			other := w.Lab.OpenSSH(sshtest.Options{})
			ssh := fmt.Sprint("127.0.0.1:", other.Port)
			all := []expectation{
				passes("connect", ssh, "speaks", "ssh"), passes("connect", mail, "speaks", "smtp"), passes("connect", terse, "speaks", "smtp"),
				fails("another protocol", "connect", ftp, "speaks", "smtp"), fails("away (421)", "connect", closing, "speaks", "smtp"),
				fails("refused", "connect", "127.0.0.1:1", "speaks", "redis"),
			}
			for _, protocol := range []string{"postgres", "mysql", "redis"} {
				all = append(all, fails("another protocol", "connect", mail, "speaks", protocol))
			}
			expect(w, t, all...).Omits("canary")
			if other.Logged("kex_exchange_identification") > 0 {
				t.Errorf("sshd took us for a scanner:\n%s", other.Log())
			}
			w.LeavesNothing(t, account)
		})
	}
}
