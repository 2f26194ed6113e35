//go:build linux

package check

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// hide is a Prepare script that takes programs away.
func hide(programs ...string) string {
	return "for p in " + strings.Join(programs, " ") + `; do ! p=$(command -v "$p") || mount --bind /dev/null "$p"; done` + "\n"
}

// eachSystem runs a test with three sets of shell and tools.
func eachSystem(t *testing.T, test func(t *testing.T, w rig.World, account string)) {
	for _, system := range []string{"dash", "bash", "BusyBox"} {
		t.Run(system, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{Shell: "/bin/sh", Groups: []string{"video"}})
			if system == "BusyBox" {
				w.Box(account, w.Lab.DropbearAfter(w.OnlyBusyBox(t)))
			} else {
				w.Box(account, w.Prepared(w.NoDNS()+"mount --bind "+testenv.Need(t, system, system)+" /bin/sh"))
			}
			test(t, w, account)
			w.LeavesNothing(t, account)
		})
	}
}

func TestTheSubjectsOfAHost(t *testing.T) {
	eachSystem(t, func(t *testing.T, w rig.World, account string) {
		config, link, closed := w.LabFile("workers 4\nlisten 443\n"), w.Lab.Path("link"), w.Lab.Path("closed")
		w.Lab.Run("ln", "-s", config, link)
		w.Lab.Run("mkdir", "-m", "700", closed)
		private := w.LabFile("debug\n")
		w.Lab.Run("chmod", "600", private)
		// The kernel keeps 15 bytes of a name, and no other process on this machine may share them.
		long := w.Lab.Path(rand.Text())
		w.Lab.Run("cp", testenv.Need(t, "sleep", "coreutils"), long)
		sleeper := exec.Command(long, "300")
		if err := sleeper.Start(); err != nil {
			t.Fatal(err)
		}
		defer sleeper.Wait()
		defer sleeper.Process.Kill()
		open := sshtest.Listen(t, func(net.Conn) {})
		expect(w, t,
			passes("file", config, "type", "file", "mode", "644", "owner", "root:0", "max_age", "1h", "contains", "4\nlisten", "lacks", "443\nworkers",
				"matches", "^workers [0-9]+$", "sha256", fmt.Sprintf("%x", sha256.Sum256([]byte("workers 4\nlisten 443\n")))),
			fails("contents differ", "file", config, "sha256", rig.SomeNonce+rig.SomeNonce),
			fails("no line matches", "file", config, "matches", "^listen$"),
			passes("file", link, "link_to", config, "mode", "644"), fails("it leads to", "file", link, "link_to", "/other"),
			passes("file", "~/.ssh", "type", "directory", "owner", account),
			passes("file", "/no/such/file", "absent", true), passes("file", config+"/below", "absent", true),
			fails("Permission denied", "file", closed+"/flag", "absent", true), fails("may not read", "file", private, "lacks", "debug"),
			passes("port", open, "owner", "root", "address", "127.0.0.1"), fails("held by root", "port", open, "owner", account),
			passes("process", filepath.Base(long), "args", long+" 300", "max_count", 1), fails("none with", "process", filepath.Base(long), "args", " 301"),
			fails("it has run for", "process", filepath.Base(long), "min_age", "1h"), passes("mount", "/var/run", "min_free", "1%"),
			passes("port", open, "loopback_only", true), fails("nothing listens", "port", open, "protocol", "udp"),
			passes("process", filepath.Base(long), "owner", "root"), passes("process", filepath.Base(long)+"x", "absent", true),
			// The probe's own processes do not count.
			passes("process", "sleep", "owner", account, "absent", true),
			passes("user", account, "shell", "/bin/sh", "groups", "video"), passes("user", "root", "uid", 0), passes("user", "ghost", "absent", true),
			passes("group", "video"), fails("no such group", "group", "ghost"),
			passes("mount", "/run", "type", "tmpfs", "options", "rw", "min_free", "1KiB"), fails("is free", "mount", "/run", "min_free", "1PiB"),
			fails("not a mount point", "mount", "/run/sshd"),
			passes("sysctl", "kernel.ostype", "value", "Linux"), passes("sysctl", "kernel.nothing", "absent", true),
			passes("dns", "localhost"), fails("could not look", "service", "ssh", "absent", true),
		)
	})
}

var refusedInNames = regexp.MustCompile(`[\pC*?[|:,/]`)

func TestAnyTextStaysText(t *testing.T) {
	eachSystem(t, func(t *testing.T, w rig.World, account string) {
		piece := rapid.SampledFrom([]string{
			"a", " ", "'", `"`, "$(touch /tmp/ran)", "`touch /tmp/ran`", ";touch /tmp/ran;", "\n", "\t", "\r", "\x01", "\x7f", "*", "?", "[a]", "-",
			"--help", `\`, `\0101`, `\c`, "%s", ",", "|", "~", "#", "!", "grün", "\u0081", ": No such file or directory",
		})
		text := rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "pieces"), "") })
		site := sshtest.Listen(t, func(conn net.Conn) {
			defer conn.Close()
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\n<%s>", request.URL.Path)
			}
		})
		// One doctor asks many seeded cases, since each doctor costs a login.
		var all []expectation
		for seed := range 40 {
			odd := text.Example(seed)
			folder := w.Lab.Path("odd")
			path := folder + "/" + strings.ReplaceAll(odd, "/", "_")
			w.Lab.Append(path, "<"+odd+">\n")
			name := "zq" + refusedInNames.ReplaceAllString(odd, "") + "z"
			all = append(all,
				passes("file", path, "mode", "644", "contains", odd, "lacks", odd+odd+"z"), passes("file", folder+"/"+name, "absent", true),
				passes("user", name, "absent", true), passes("process", name, "absent", true), passes("mount", folder+"/"+name, "absent", true),
				passes("process", "sh", "owner", account, "args", strings.ReplaceAll(odd, "\n", "")+"zq", "absent", true),
				passes("http", fmt.Sprintf("http://127.0.0.1:%d/%s", site, url.PathEscape(odd)), "contains", "</"+odd+">"))
		}
		expect(w, t, all...)
	})
}

func TestAStuckCheckCostsOnlyItself(t *testing.T) {
	w := rig.NewWorld(t)
	account, pipe, huge, dead := w.Lab.Add(sshtest.Account{}), w.Lab.Path("pipe"), w.Lab.Path("huge"), w.Lab.Path("dead")
	w.Lab.Run("mkfifo", "-m", "666", pipe)
	w.Lab.Run("truncate", "-s", "100G", huge)
	w.Lab.Run("mkdir", dead)
	// The mount's daemon is a process that holds the device open and never answers.
	w.Box(account, w.Prepared(fmt.Sprintf(`exec 9<>/dev/fuse
		mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other dead %s
		tail -f --pid=$$ /dev/null &`, dead)), "expect.ignore=tmp,disk")
	silent := fmt.Sprint("127.0.0.1:", sshtest.Listen(t, func(net.Conn) {}))
	expect(w, t,
		passes("file", "/etc/hosts", "contains", "localhost"), passes("file", "/nothing", "absent", true), passes("connect", silent),
		fails("no answer", "file", dead+"/flag", "absent", true), fails("no answer", "mount", dead, "min_free", "1KiB"),
		fails("does not work (no answer", "mount", dead), fails("does not work (no answer", "mount", dead, "absent", true),
		fails("not a regular file", "file", pipe, "lacks", "x"), fails("not a regular file", "file", "/dev/zero", "lacks", "x"),
		fails("larger than", "file", huge, "lacks", "x"), fails("not a regular file", "tls", pipe),
		fails("no answer in 1s", "http", "http://"+silent+"/", "timeout", "1s"), fails("no answer in 1s", "tls", silent, "timeout", "1s"),
	)
	w.LeavesNothing(t, account)
}

func TestWhatIsHiddenIsNotAbsent(t *testing.T) {
	w := rig.NewWorld(t)
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(hide("dpkg-query", "rpm", "pacman", "ss")+"mount -t proc -o hidepid=2 proc /proc"))
	open := sshtest.Listen(t, func(net.Conn) {})
	expect(w, t, fails("hidepid", "process", "cron", "absent", true), fails("none of dpkg", "package", "telnetd", "absent", true), passes("port", open))
}

func TestAToolThatCouldNotLookProvesNoAbsence(t *testing.T) {
	w := rig.NewWorld(t)
	long := w.Lab.Path("a-retitled-long-program")
	w.Lab.Run("cp", testenv.Need(t, "sleep", "coreutils"), long)
	sleeper := exec.Cmd{Path: long, Args: []string{"worker: idle", "300"}}
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer sleeper.Wait()
	defer sleeper.Process.Kill()
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"ss":   "echo 'Cannot open netlink socket: Permission denied' >&2; echo 'Netid State Recv-Q Send-Q Local Peer'",
		"curl": `echo "curl: (7) Failed to connect to 127.0.0.1 port 1: Couldn't connect to server" >&2; exit 7`,
	})))
	open := sshtest.Listen(t, func(net.Conn) {})
	expect(w, t, passes("port", open), fails("answered 200", "http", serve(t, shopPages("")), "absent", true),
		fails("the rest can't be seen", "process", filepath.Base(long), "absent", true))
}

// systemIs is a Prepare script that gives the host another system's name.
func systemIs(w rig.World, id string) string {
	return "mount --bind " + w.LabFile("ID="+id+"\n") + " /etc/os-release\n"
}

func TestEachPackageManager(t *testing.T) {
	for manager, prepare := range map[string]func(t *testing.T, w rig.World, account string) string{
		"dpkg": func(_ *testing.T, w rig.World, _ string) string {
			return "mount --bind " + w.LabFile("Package: shop\nStatus: install ok installed\nArchitecture: all\nVersion: 2:1.10-3\n") + " /var/lib/dpkg/status"
		},
		"rpm": func(t *testing.T, w rig.World, account string) string {
			top := w.Lab.Path("rpm")
			spec := w.LabFile("Name: shop\nEpoch: 2\nVersion: 1.10\nRelease: 3\nSummary: s\nLicense: MIT\nBuildArch: noarch\n%description\n%files\n")
			// Debian's rpm keeps its database in the account's home.
			database := w.Lab.Dir + "/" + account + "/.rpmdb"
			w.Lab.Run(testenv.Need(t, "rpmbuild", "rpm"), "-bb", "--dbpath", database, "--define", "_topdir "+top, spec)
			w.Lab.Run("rpm", "-i", "--justdb", "--nodeps", "--dbpath", database, top+"/RPMS/noarch/shop-1.10-3.noarch.rpm")
			w.Lab.Run("chmod", "-R", "a+rwX", database)
			// One package of another kind must not hide the system's own.
			return systemIs(w, "fedora") + "mount --bind " + w.LabFile("Package: agent\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n") + " /var/lib/dpkg/status"
		},
		"pacman": func(t *testing.T, w rig.World, _ string) string {
			testenv.Need(t, "pacman", "pacman-package-manager")
			top := w.Lab.Path("lib")
			w.Lab.Append(top+"/pacman/local/ALPM_DB_VERSION", "9\n")
			w.Lab.Append(top+"/pacman/local/shop-2:1.10-3/desc", "%NAME%\nshop\n\n%VERSION%\n2:1.10-3\n\n")
			return systemIs(w, "arch") + "mount --bind " + top + " /var/lib"
		},
	} {
		t.Run(manager, func(t *testing.T) {
			w := rig.NewWorld(t)
			account := w.Lab.Add(sshtest.Account{})
			w.Box(account, w.Prepared(prepare(t, w, account)))
			all := []expectation{
				passes("package", "shop", "version", ">2:1.9, <3:0"), fails("2:1.10-3", "package", "shop", "version", "<2:1.10-2"),
				fails("2:1.10-3", "package", "shop", "version", ">=1.11"), passes("package", "sho", "absent", true),
			}
			if manager == "rpm" {
				for _, name := range strings.Fields("shop.noarch shop-1.10 shop-1.10-3 shop-1.10-3.noarch shop-2:1.10-3.noarch") {
					w.Lab.Run("rpm", "-q", "--dbpath", w.Lab.Dir+"/"+account+"/.rpmdb", name)
					all = append(all, passes("package", name))
				}
			}
			expect(w, t, all...)
		})
	}
}

// apk can't run here, so this is a database in its documented format.
func TestAStandInForAPK(t *testing.T) {
	w := rig.NewWorld(t)
	account, top := w.Lab.Add(sshtest.Account{}), w.Lab.Path("lib")
	w.Lab.Append(top+"/apk/db/installed", "C:Q1a=\nP:musl\nV:1.2.5-r0\nA:x86_64\n\nC:Q1b=\nP:shop\nV:1.10_rc1-r3\n")
	w.Box(account, w.Prepared(rig.Overlay(top, "/usr/lib")+systemIs(w, "alpine")+hide("dpkg-query")))
	expect(w, t, passes("package", "shop", "version", ">1.9 <1.10"), passes("package", "sho", "absent", true))
}

func TestAGetentThatStopsAtTheFirstUnknownName(t *testing.T) {
	w := rig.NewWorld(t)
	getent := w.Lab.Path("getent")
	w.Lab.Run("cp", testenv.Need(t, "getent", "libc-bin"), getent)
	// As musl's does.
	w.Box(w.Lab.Add(sshtest.Account{Groups: []string{"video"}}), w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"getent": `database=$1; shift; for name; do ` + getent + ` $database "$name" || exit; done`,
	})))
	expect(w, t, passes("user", "root"), passes("user", "zed", "absent", true), passes("group", "video"), passes("group", "ghost", "absent", true))
}

func TestADirectoryServiceAnswersInItsOwnSpelling(t *testing.T) {
	w := rig.NewWorld(t)
	account, getent := w.Lab.Add(sshtest.Account{Groups: []string{"video"}}), w.Lab.Path("getent")
	w.Lab.Run("cp", testenv.Need(t, "getent", "libc-bin"), getent)
	// As SSSD does with case_sensitive = false.
	w.Box(account, w.Prepared(w.StandIns("/usr/bin", map[string]string{
		"getent": "exec " + getent + ` $(echo "$@" | sed s/@corp//g | tr A-Z a-z)`,
	})))
	expect(w, t, passes("user", strings.ToUpper(account)), passes("user", "root@corp", "uid", 0),
		passes("user", "Ghost", "absent", true), passes("user", account, "groups", "Video"))
	expect(w, t, fails("uid 0", "user", "Root", "absent", true), fails("gid 0", "group", "root", "absent", true))
}

func TestAMountWhoseDaemonHasDiedDoesNotPass(t *testing.T) {
	w := rig.NewWorld(t)
	dead, closed := w.Lab.Path("dead"), w.Lab.Path("closed")
	w.Lab.Run("mkdir", "-p", dead, closed+"/disk", closed+"/share")
	w.Lab.Run("chmod", "700", closed)
	const fuse = "mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other gone %s 9<>/dev/fuse\n"
	w.Box(w.Lab.Add(sshtest.Account{}),
		w.Prepared(fmt.Sprintf(fuse+fuse+"mount -t tmpfs none %s", dead, closed+"/share", closed+"/disk")))
	expect(w, t, fails("not connected", "mount", dead), fails("may be dead", "mount", closed+"/share"), passes("mount", closed+"/disk"))
}

func TestANameIsAbsentOnlyIfEachDirectoryServiceAnswered(t *testing.T) {
	w := rig.NewWorld(t)
	sources, etc, getent := w.LabFile("passwd: files\ngroup: files\n"), w.Lab.Path("etc"), w.Lab.Path("getent")
	w.Lab.Run("cp", testenv.Need(t, "getent", "libc-bin"), getent)
	w.Lab.Append(etc+"/sssd/conf.d/README", "")
	// The service "alive" lists an account. The others are asked through the real getent.
	w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared("cp -a /etc/passwd /etc/group /etc/shadow "+etc+"\n"+rig.Overlay(etc, "/etc")+"mount --bind "+etc+"/sssd /etc/sssd\n"+
		"mount --bind "+sources+" /etc/nsswitch.conf\n"+w.StandIns("/usr/bin", map[string]string{
		"getent": `[ "$2" != alive ] || exec echo far:x:5000:5000::/:; exec ` + getent + ` "$@"`,
	})))
	ask := func(line string, ghost expectation) {
		t.Helper()
		os.WriteFile(sources, []byte("passwd:\t"+line+"\ngroup: files systemd\n"), 0o644)
		expect(w, t, ghost, passes("user", "root"), passes("group", "ghost", "absent", true))
	}
	for _, line := range []string{"files [SUCCESS=return NOTFOUND=continue] systemd # ldap", "compat", "files alive", "sss files"} {
		ask(line, passes("user", "ghost", "absent", true))
	}
	ask("files alive ldap", fails("directory service ldap", "user", "ghost", "absent", true))
	ask("files winbind", fails("directory service winbind", "user", "ghost", "absent", true))
	w.Lab.Append(etc+"/sssd/sssd.conf", "")
	ask("sss files", fails("directory service sss", "user", "ghost", "absent", true))
}
