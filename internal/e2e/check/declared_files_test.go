//go:build linux

package check

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// eachToolbox adds mksh, uutils and toybox to the systems of eachSystem.
func eachToolbox(t *testing.T, test func(t *testing.T, w rig.World, account string)) {
	eachSystem(t, test)
	applets := func(w rig.World, program string, names ...string) string {
		top := w.Lab.Path("applets")
		w.Lab.Run("mkdir", "-m", "755", top)
		for _, name := range names {
			w.Lab.Run("ln", "-s", program, top+"/"+name)
		}
		return rig.Overlay(top, "/usr/bin")
	}
	common := strings.Fields("cat date head ls readlink sha256sum sleep stat")
	for _, system := range []string{"mksh", "uutils", "toybox"} {
		t.Run(system, func(t *testing.T) {
			w := rig.NewWorld(t)
			account, prepare := w.Lab.Add(sshtest.Account{Shell: "/bin/sh"}), ""
			switch system {
			case "mksh":
				prepare = "mount --bind " + testenv.Need(t, "mksh", "mksh") + " /bin/sh"
			case "uutils":
				prepare = applets(w, testenv.Need(t, "coreutils", "rust-coreutils"), append(common, "tr")...)
			case "toybox":
				prepare = applets(w, testenv.Need(t, "toybox", "toybox"), append(common, "grep", "sed")...)
			}
			w.Box(account, w.Prepared(w.NoDNS()+prepare))
			test(t, w, account)
			w.LeavesNothing(t, account)
		})
	}
}

func TestBackupsAndSettings(t *testing.T) {
	eachToolbox(t, func(t *testing.T, w rig.World, _ string) {
		top, closed, unlisted := w.Lab.Path("backups"), w.Lab.Path("closed"), w.Lab.Path("unlisted")
		put := func(name, text string, age time.Duration) {
			w.Lab.Append(top+"/"+name, text)
			if err := os.Chtimes(top+"/"+name, time.Time{}, time.Now().Add(-age)); err != nil {
				t.Fatal(err)
			}
		}
		put("db-2.sql", strings.Repeat("insert;\n", 300)+"debug on\nend\n", 25*time.Hour)
		put("db-1.sql", "create table orders;\n", 10*time.Minute)
		put(".db-3.sql", "", 0)
		put("server.key", "canary\n", 0)
		put("late.log", "", -time.Hour)
		w.Lab.Run("ln", "-s", "nowhere", top+"/gone.link")
		w.Lab.Run("mkfifo", "-m", "666", top+"/a.pipe")
		w.Lab.Run("mkdir", "-m", "700", closed)
		w.Lab.Run("mkdir", "-m", "711", unlisted)
		dumps, config := top+"/*.sql", w.LabFile("# PermitRootLogin yes\nPort 22\n")
		expect(w, t,
			passes("files", dumps, "max_age", "1h", "min_count", 2, "max_count", 2, "min_size", "10B", "lacks", "drop", "never_matches", "^on"),
			fails("the newest, db-1.sql, was changed 1", "files", dumps, "max_age", "1m"),
			fails("db-1.sql, has 21 B", "files", dumps, "min_size", "1KiB"),
			fails("2 files match; expected at least 3", "files", dumps, "min_count", 3),
			fails("expected at most 1", "files", top+"/db-?.sql", "max_count", 1),
			fails("db-2.sql contains", "files", dumps, "lacks", "debug"),
			fails("db-2.sql contains", "files", dumps, "lacks", "on\nend"),
			fails("a line of db-2.sql matches", "files", dumps, "never_matches", "^debug (on|yes)$"),
			fails("in the future", "files", top+"/*.log", "max_age", "1d"),
			passes("files", top+"/.*", "max_count", 1),
			passes("files", top+"/*.core", "absent", true), passes("files", top+"/none/*", "absent", true),
			passes("files", top+"/*.core", "min_count", 0, "max_count", 5),
			fails("no file matches", "files", top+"/*.core", "max_count", 5),
			fails("expected the folder to exist", "files", top+"/none/*", "min_count", 0, "max_count", 5),
			fails("the newest, the folder backups", "files", top, "min_size", "1B"),
			fails("expected it to be absent", "files", dumps, "absent", true),
			fails("leads nowhere", "files", top+"/*.link", "absent", true),
			fails("a.pipe is not a regular file", "files", top+"/*.pipe", "lacks", "x"),
			fails("server.key is a secret file", "files", top+"/serv*", "lacks", "x"),
			fails("can't list", "files", closed+"/*", "absent", true), fails("can't list", "files", unlisted+"/*", "absent", true),
			fails("Permission denied", "files", closed+"/below/*", "absent", true),

			passes("file", config, "never_matches", "^PermitRootLogin +yes", "max_mode", "0644", "min_size", "30B", "contains", "Port 22"),
			fails("a line matches", "file", config, "never_matches", "^Port"), fails("it contains", "file", config, "lacks", "Port"),
			fails("no bit beyond", "file", config, "max_mode", "0640"), fails("it has 30 B", "file", config, "min_size", "31B"),
			fails("is a directory", "file", top, "min_size", "1B"),
			passes("file", "/no/such/file", "absent", true), passes("file", "/no/such file", "absent", true),
			passes("file", config+"/below", "absent", true), fails("Permission denied", "file", closed+"/flag", "absent", true),
		)
	})
}

// The client has no rule of its own for these answers, so each refusal here is the host's.
func TestTheHostSearchesNoSecretFileThatACheckDoesNotName(t *testing.T) {
	eachToolbox(t, func(t *testing.T, w rig.World, _ string) {
		top := w.Lab.Path("app")
		for _, name := range []string{"a.conf", "b.KEY.bak", "c.env.example", ".env", ".aws/config"} {
			w.Lab.Append(top+"/"+name, "canary\n")
		}
		for name, target := range map[string]string{"d.link": ".env", "e.link": "a.conf", "cloud": ".aws", "f.env": ".env"} {
			w.Lab.Run("ln", "-s", target, top+"/"+name)
		}
		expect(w, t,
			fails("b.KEY.bak is a secret file", "files", top+"/b*", "lacks", "canary"),
			fails("/.env is a secret file", "files", top+"/*.link", "never_matches", "^c"),
			fails(".aws/config is a secret file", "files", top+"/cloud/*", "lacks", "canary"),
			fails("/.env is a secret file", "file", top+"/d.link", "contains", "canary"),
			fails(".aws/config is a secret file", "file", top+"/cloud/config", "never_matches", "^c"),
			passes("files", top+"/c.*", "lacks", "x"), passes("files", top+"/e*", "lacks", "x"),
			passes("file", top+"/e.link", "contains", "canary"), passes("files", top+"/b*", "max_count", 1),
		)
		w.Run("set", "box", "manifest.secrets=named-env").Exits(0)
		expect(w, t, passes("file", top+"/f.env", "contains", "canary"), passes("files", top+"/.env*", "lacks", "x"))
	})
}

func TestAHardLinkDoesNotHideASecretFile(t *testing.T) {
	eachToolbox(t, func(t *testing.T, w rig.World, account string) {
		top := w.Lab.Path("app")
		for name, file := range map[string]string{
			"a.conf": top + "/conf/.env", "b.conf": top + "/shared/tls.key", "c.conf": top + "/store/0a1b",
			"d.conf": w.Lab.Dir + "/" + account + "/.config/gh/hosts.yml",
		} {
			w.Lab.Append(file, "canary\n")
			w.Lab.Run("mkdir", "-p", top+"/conf")
			w.Lab.Run("ln", file, top+"/conf/"+name)
		}
		expect(w, t,
			fails("/.env is a secret file", "file", top+"/conf/a.conf", "contains", "canary"),
			fails("tls.key is a secret file", "files", top+"/conf/b*", "lacks", "x"),
			fails("hosts.yml is a secret file", "file", top+"/conf/d.conf", "contains", "canary"),
			passes("file", top+"/conf/c.conf", "contains", "canary"), passes("files", top+"/conf/c*", "lacks", "x"),
		)
	})
}

// The oracle is the matcher of ssh_config's patterns, in which only * and ? are special too.
func TestAPatternIsOnlyAPattern(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"a", "b", " ", "'", `"`, "$(touch ran)", "`touch ran`", ";", "\n", "[a]", "[", "]", "!", "{a,b}", "@(a|b)", `\`, "-", "~", "*", "?",
	})
	text := rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), "") })
	eachToolbox(t, func(t *testing.T, w rig.World, _ string) {
		folder, names := w.Lab.Path("odd [a]"), []string{"a", "b", "ab"}
		for seed := range 40 {
			names = append(names, text.Example(seed))
		}
		slices.Sort(names)
		names = slices.Compact(names)
		for _, name := range names {
			w.Lab.Append(folder+"/"+name, "")
		}
		var all []expectation
		for i, name := range names {
			pattern := strings.ReplaceAll(name+[]string{"", "*", "?"}[i%3], "**", "*")
			count := len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !wildcard.Match(pattern, name) }))
			if strings.Contains(pattern, "**") {
				continue
			} else if count == 0 {
				all = append(all, fails("no file matches", "files", folder+"/"+pattern))
			} else {
				all = append(all, passes("files", folder+"/"+pattern, "min_count", count, "max_count", count))
			}
		}
		expect(w, t, all...)
	})
}

func TestTooManyMatchesAreNotSearched(t *testing.T) {
	w := rig.NewWorld(t)
	w.OpenSSHBox()
	folder := w.Lab.Path("spool")
	for i := range 1001 {
		w.Lab.Append(fmt.Sprint(folder, "/", i), "")
	}
	expect(w, t, fails("more than 1000 files", "files", folder+"/*", "lacks", "x"), passes("files", folder+"/*", "min_count", 1001),
		passes("files", folder+"/???", "lacks", "x"))
}

func TestAStatWithOtherWordsStillShowsAbsence(t *testing.T) {
	for edit, want := range map[string]string{"s/No such file or directory/ENOENT/": "pass: ", "s/: [^:]*$/: failed/": "could not look"} {
		t.Run(want, func(t *testing.T) {
			w := rig.NewWorld(t)
			closed, stat := w.Lab.Path("closed"), w.Lab.Path("stat")
			w.Lab.Run("mkdir", "-m", "700", closed)
			w.Lab.Run("cp", testenv.Need(t, "stat", "coreutils"), stat)
			w.Box(w.Lab.Add(sshtest.Account{}), w.Prepared(w.StandIns("/usr/bin", map[string]string{
				"stat": fmt.Sprintf(`{ said=$(%s "$@" 2>&1 >&3); status=$?; } 3>&1
				[ -z "$said" ] || echo "$said" | sed '%s' >&2; exit $status`, stat, edit),
			})))
			expect(w, t, fails(want, "file", "/no/such/file", "absent", true), fails("could not look", "file", closed+"/flag", "absent", true))
		})
	}
}

// Each program that the probe starts first copies the argument lists of all the account's processes from /proc.
func TestNoArgumentListHoldsAText(t *testing.T) {
	for _, shell := range []string{"dash", "bash", "mksh"} {
		t.Run(shell, func(t *testing.T) {
			w := rig.NewWorld(t)
			text, lists, kept := rand.Text(), w.LabFile(""), w.Lab.Path("kept")
			w.Lab.Run("chmod", "666", lists)
			w.Lab.Run("mkdir", "-m", "755", kept)
			spies := map[string]string{}
			for program := range strings.FieldsSeq("cat curl grep head printf sed setsid sha256sum stat test tr") {
				w.Lab.Run("cp", testenv.Need(t, program, "coreutils"), kept)
				spies[program] = fmt.Sprintf(`own=; for p in /proc/[0-9]*; do [ -O $p ] && own="$own $p/cmdline"; done
					%[1]s/cat $own >>%[2]s 2>/dev/null; exec %[1]s/%[3]s "$@"`, kept, lists, program)
			}
			w.Box(w.Lab.Add(sshtest.Account{Shell: "/bin/sh"}),
				w.Prepared(w.StandIns("/usr/bin", spies)+"mount --bind "+testenv.Need(t, shell, shell)+" /bin/sh"))
			config := w.LabFile("token " + text + "\nend\n")
			page := serve(t, func(answer http.ResponseWriter, _ *http.Request) {
				answer.Header().Set("X-Token", text)
				fmt.Fprintln(answer, "token", text)
			})
			expect(w, t,
				passes("file", config, "contains", "token "+text, "lacks", text+"\nx", "matches", "^token "+text, "never_matches", "^"+text),
				passes("files", config+"*", "lacks", text+" x", "never_matches", "^"+text),
				passes("http", page, "contains", "token "+text), passes("http", page, "contains", text, "headers", "X-Token: "+text))
			seen, err := os.ReadFile(lists)
			if err != nil || !strings.Contains(string(seen), filepath.Base(config)) || !strings.Contains(string(seen), "spark-remote-probe") {
				t.Fatalf("the argument lists were not copied: %v", err)
			}
			if strings.Contains(string(seen), text) {
				t.Error("any account could read the text in the process list")
			}
		})
	}
}

func TestALockedKeyCannotChangeAnyKeyThatTheHostAnswers(t *testing.T) {
	w := rig.NewWorld(t)
	account, config := w.Lab.Add(sshtest.Account{}), w.LabFile("pin = 4711\n")
	w.Box(account, w.StartServer("OpenSSH"))
	const closed = "127.0.0.1:1"
	for _, change := range [][]any{
		{"file", config, "never_matches", "a", "b"}, {"files", config + "*", "lacks", "a", "b"},
		{"http", "http://" + closed, "host", "a", "b"}, {"http", "http://" + closed, "headers", "A: a", "A: b"},
		{"http", "http://" + closed, "follow_redirects", false, true}, {"http", "http://" + closed, "min", 1, "metric", "a", "b"},
		{"tls", closed, "starttls", "smtp", "imap"}, {"connect", closed, "speaks", "redis", "ssh"},
	} {
		last := len(change) - 1
		w.Declare(rig.Check(change[:last]...))
		w.LockKey(account, strings.NewReplacer())
		if checks := doctorAgain(w).Result().Checks; !slices.ContainsFunc(checks, func(c report.Check) bool { return c.Declared }) {
			t.Errorf("%v was not answered", change[:last])
		}
		w.Declare(rig.Check(slices.Delete(slices.Clone(change), last-1, last)...))
		doctorAgain(w).Fails(1, report.ChecksNotAuthorized)
	}
}

func TestAWaiverHoldsWhenTheHostRefusesTheQuestions(t *testing.T) {
	w := rig.NewWorld(t)
	account := w.Lab.Add(sshtest.Account{})
	w.Box(account, w.StartServer("OpenSSH"))
	w.LockKey(account, strings.NewReplacer())
	w.Declare(rig.Check("port", 1), rig.Check("ssh_offers", "none-such", "name", "offer"),
		"\n[[waive]]\ncheck = 'offer'\nuntil = 2999-01-01\nreason = 'OPS-12'\n")
	rig.Finds(t, doctorAgain(w).Exits(1).Says("authorize"), "offer", report.Skip, "OPS-12")
}
