//go:build linux

package deploy

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

const static = "runner = 'none'\nkeep = 2\n"

func version(n string) map[string]string { return map[string]string{"static/version": n} }

func TestAPruneRemovesOnlyWhatADeployPutThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static)
	first := "releases/" + w.deployed(map[string]string{
		"code/a": "1", "code/odd\n./name ": "2", "count": "0", "backdated": "0", "-rf": "3",
	}).Deploy.Live
	shipped, _ := os.Stat(w.path("current/backdated"))
	written := map[string]string{
		"uploads/orders.db": "42", "count": "1", "backdated": "1", "code/a\n": "new", "code/__pycache__/a.pyc": "",
		"x\n- 1 1 1 ./count": "a name that imitates a record",
	}
	for name, text := range written {
		w.write("current/"+name, text)
	}
	os.Chtimes(w.path("current/backdated"), shipped.ModTime(), shipped.ModTime())
	w.says(w.deployed(version("2")), "will not see", `"count", "uploads"`)
	third := w.deployed(version("3"))
	w.says(third, first+" still holds", "uploads")
	if prunes := third.Deploy.Plan.Prunes; len(prunes) != 1 || "releases/"+prunes[0] != first {
		t.Errorf("the plan prunes %v", prunes)
	}
	w.holdsOnly(first, written)
	w.deployed(version("4"))
	if kept, _ := os.ReadDir(w.path("releases")); len(kept) != 3 {
		t.Errorf("it keeps %v", kept)
	}
}

func TestAPrunedReleaseCanComeAgainBesideItsRemains(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static)
	first := "releases/" + w.deployed(version("1")).Deploy.Live
	w.write("current/orders.db", "42")
	w.deployed(version("2"))
	w.deployed(version("3"))
	w.says(w.deployed(version("1")), "kept as "+first+".kept")
	w.holds(first+".kept/orders.db", "42")
	w.holdsOnly(first, version("1"))
}

func TestByteCodeNeedsNoWarning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static)
	w.deployed(version("1"))
	w.write("current/static/__pycache__/a.cpython-311.pyc", "")
	for _, n := range []string{"2", "3"} {
		if checks := w.deployed(version(n)).Checks; len(checks) > 0 {
			t.Errorf("%+v", checks)
		}
	}
}

func TestReleasesOfTheFirstVersionRollBackAndStayWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static)
	const older, newer = "00000000000000aa", "00000000000000bb"
	w.write(".spark-remote-shop/state", "1 "+newer+" "+older+",none,30,,,,,,,,, "+newer+",none,30,,,,,,,,,\n")
	w.write("releases/"+older+"/static/version", "older")
	w.write("releases/"+newer+"/static/version", "newer")
	os.Symlink("releases/"+newer, w.path("current"))
	w.want(w.run(Options{Rollback: &Rollback{}}), report.OutcomeDeployed, "")
	w.holds("current/static/version", "older")
	w.says(w.deployed(version("1")), newer+" came with no list")
	w.deployed(version("2"))
	w.holds("releases/"+older+"/static/version", "older")
	w.holds("releases/"+newer+"/static/version", "newer")
}

func TestSharedPathsCarryDataForthAndBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe("runner = 'none'\n")
	files := func(n string) map[string]string { return map[string]string{"version": n, "var/app.db": "seed " + n} }
	first := w.deployed(files("1")).Deploy.Live
	w.deployed(files("2"))
	w.write("current/var/app.db", "rows")
	w.write("current/up loads/photo", "first")
	w.describe("runner = 'none'\nshared = ['./up loads', 'var/app.db', 'new/er/folder', 'new/file.txt']\n")
	w.deployed(files("3"))
	w.write("current/new/er/folder/a", "a")
	w.write("current/new/file.txt", "b")
	w.want(w.release(files("3")), report.OutcomeUnchanged, "")
	data := map[string]string{"var/app.db": "rows", "up loads/photo": "first", "new/er/folder/a": "a", "new/file.txt": "b"}
	for _, to := range []string{"", first[:6]} {
		w.want(w.run(Options{Rollback: &Rollback{To: to}}), report.OutcomeDeployed, "")
		for name, text := range data {
			w.holds("current/"+name, text)
		}
	}
	w.describe(static + "shared = ['up loads']\n")
	w.says(w.deployed(files("4")), "will not see", "var/app.db")
	w.deployed(files("5"))
	w.holdsOnly("shared", data)
	if kept, _ := os.ReadDir(w.path("releases")); len(kept) != 2 {
		t.Errorf("it keeps %v", kept)
	}
}

// crashAfter runs SQL in an SQLite that is then killed, as a stopped app is. So its journal stays.
func crashAfter(t *testing.T, database, statements string) {
	sqlite := exec.Command(testenv.Need(t, "sqlite3", "sqlite3"), database)
	sqlite.Stdin = strings.NewReader(statements + "\n.system kill -9 $PPID\n")
	sqlite.Run()
	if journals, _ := filepath.Glob(database + "-*"); len(journals) == 0 {
		t.Fatal("SQLite left no journal")
	}
}

func TestADatabaseIsMovedWithItsJournal(t *testing.T) {
	const rows = "create table orders(n); insert into orders values (40), (2);"
	const halfDone = "pragma cache_size = 1; begin; update orders set n = 0; create table big as select zeroblob(900000);"
	for name, test := range map[string]struct{ shipped, written string }{
		"rows in the log alone":     {written: "pragma journal_mode = wal;" + rows},
		"a shipped file, unchanged": {shipped: "pragma journal_mode = wal;", written: rows},
		"half a transaction":        {written: rows + halfDone},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ask := func(database, statements string) string {
				answer, _ := exec.Command(testenv.Need(t, "sqlite3", "sqlite3"), database, statements).CombinedOutput()
				return strings.TrimSpace(string(answer))
			}
			w := newWorld(t)
			w.describe(static)
			from := w.build("1")
			if test.shipped != "" {
				ask(from+"/app.db", test.shipped)
			}
			w.want(w.deploy(from, nil), report.OutcomeDeployed, "")
			crashAfter(t, w.path("current/app.db"), test.written)
			w.write("shared/app.db-wal", "from an interrupted move")
			w.describe(static + "shared = ['app.db']\n")
			for _, check := range w.deployed(version("2")).Checks {
				if check.ID == "data" {
					t.Errorf("it warns that %s", check.Summary)
				}
			}
			if sum := ask(w.path("current/app.db"), "select sum(n) from orders"); sum != "42" {
				t.Errorf("the new release sees %q", sum)
			}
			w.holds("shared/app.db-wal.kept", "from an interrupted move")
		})
	}
}

func TestARollbackLeavesDataThatNeedsAMerge(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static + "shared = ['uploads']\n")
	w.deployed(version("1"))
	w.write("current/uploads/photo", "shared")
	w.describe(static)
	second := "releases/" + w.deployed(version("2")).Deploy.Live
	w.write("current/uploads/photo", "apart")
	result := w.run(Options{Rollback: &Rollback{}})
	w.want(result, report.OutcomeDeployed, "")
	w.says(result, second+"/uploads holds data that is not in shared/uploads")
	w.holds("current/uploads/photo", "shared")
	w.holds(second+"/uploads/photo", "apart")
}

func TestTheSameReleaseAgainKeepsItsLabelAndItsLinks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static + "shared = ['uploads']\n")
	w.want(w.run(Options{From: w.build("1"), Label: "v1"}), report.OutcomeDeployed, "")
	w.describe(static + "health_timeout = '9s'\n")
	w.deployed(version("1"))
	w.says(w.deployed(version("2")), "holds uploads, which", "will not see")
	w.want(w.run(Options{Rollback: &Rollback{To: "v1"}}), report.OutcomeDeployed, "")
}

func TestALabelThatIsNotRecordedIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.want(w.run(Options{From: w.build("1"), Label: "v1"}), report.OutcomeDeployed, "")
	if again := w.run(Options{From: w.build("1"), Label: "v1"}); again.Status != report.Pass {
		t.Errorf("the same label again: %+v", again.Checks)
	}
	other := w.run(Options{From: w.build("1"), Label: "v2"})
	w.want(other, report.OutcomeUnchanged, "")
	w.says(other, `the label "v2" is not recorded`)
}

func TestASharedPathIsNoPatternAndNoJournal(t *testing.T) {
	for _, shared := range [][]string{{"var/*.db"}, {"app.db-wal", "app.db"}} {
		if (App{Shared: shared}).sharedProblem() == "" {
			t.Errorf("%q is taken", shared)
		}
	}
	if got := toShare(nil, []string{"app.db", "app.db-shm", "app.db-wal"}); !slices.Equal(got, []string{"app.db"}) {
		t.Errorf("it suggests %q", got)
	}
}

func TestSharedDataIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deployed(version("1"))
	w.describe("runner = 'none'\nshared = ['app.db']\n")
	w.write("current/app.db", "the app's")
	w.afterPlan = func() { w.write("shared/app.db", "a person's") }
	for range 2 { // The host finds it first, and then the plan.
		result := w.release(version("2"))
		w.want(result, report.OutcomeRefused, report.PolicyDenied)
		w.says(result, "Neither is overwritten")
	}
	w.holds("current/app.db", "the app's")
	w.holds("shared/app.db", "a person's")
}

func TestAReleaseThatIsNotWholeIsNeverUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	files := map[string]string{"a/b/c": "1", "a/d": "2"}
	w.deployed(files)
	os.RemoveAll(w.path("current/a/b"))
	w.write("current/a/theirs", "3")
	w.deployed(files)
	w.want(w.release(files), report.OutcomeUnchanged, "")
	w.write("current/a/d", "x")
	result := w.release(files)
	w.want(result, report.OutcomeRefused, report.PolicyDenied)
	w.says(result, "changed a/d")
	os.Remove(w.path("current/a/d"))
	id := w.deployed(files).Deploy.Live
	whole := maps.Clone(files)
	whole["a/theirs"] = "3"
	w.holdsOnly("releases/"+id, whole)

	w.deployed(version("2"))
	w.afterPlan = func() { os.Remove(w.path("releases/" + id + "/a/d")) }
	result = w.run(Options{Rollback: &Rollback{}})
	w.want(result, report.OutcomeRolledBack, report.DeployFailed)
	w.says(result, "lost the file a/d")
	w.want(w.run(Options{Rollback: &Rollback{}}), report.OutcomeRefused, report.PolicyDenied)
}

func TestAnAlteredFolderIsRefusedByName(t *testing.T) {
	for _, test := range []struct {
		want  string
		alter func(w *world, id string)
	}{
		{"current is not our link", func(w *world, _ string) { w.write("current/theirs", "") }},
		{"current leads to /tmp", func(w *world, _ string) { os.Symlink("/tmp", w.path("current")) }},
		{"is a file or a link", func(w *world, id string) {
			os.Rename(w.path("releases/"+id), w.path("elsewhere"))
			os.Symlink("../elsewhere", w.path("releases/"+id))
		}},
	} {
		w := newWorld(t)
		id := w.deployed(version("1")).Deploy.Live
		w.afterPlan = func() {
			os.Remove(w.path("current"))
			test.alter(w, id)
			w.afterPlan = func() {}
		}
		for range 2 { // The host finds it first, and then the plan.
			result := w.release(version("2"))
			w.want(result, report.OutcomeRefused, report.PolicyDenied)
			w.says(result, test.want)
		}
	}
}

func TestThePlanNamesEveryObstacleAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	closed := strings.NewReplacer(`"host"`, `"temp"`, `"on"`, `"off"`).Replace(boxFile)
	os.WriteFile(w.home.Path("targets", "box.toml"), []byte(closed), 0o600)
	w.describe("runner = 'process'\nstart = ['missing']\nenv_file = 'shared/app.env'\n")
	w.says(w.release(version("1")), "4 things", "network = off", "filesystem = temp", "no such file", "env_file is missing")
}

func TestIncludeSendsOnlyTheSecretsThatItNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	from := testenv.Plant(t, map[string]string{".env": "A=b", ".env.local": "C=d", ".ssh/config": "", "index": ""})
	options := Options{From: from, Include: []string{".env", "*/config"}}
	w.says(w.run(options), "manifest.secrets=")
	os.WriteFile(w.home.Path("targets", "box.toml"), []byte(boxFile+"secrets = 'named-env'\n"), 0o600)
	result := w.run(options)
	w.want(result, report.OutcomeDeployed, "")
	w.holdsOnly("releases/"+result.Deploy.Live, map[string]string{".env": "A=b", "index": ""})
}

func TestAFleetsRollbackStopsAtTheLastAgreedRelease(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		hosts, keep := make([]host, 3), rapid.IntRange(1, 3).Draw(t, "keep")
		// Each deploy switches so many hosts before it stops.
		reaches := append([]int{3, 3}, rapid.SliceOfN(rapid.IntRange(1, 3), 0, 8).Draw(t, "reaches")...)
		agreed := ""
		for n, reach := range reaches {
			id, lives := string(rune('a'+n)), []string{hosts[0].live, hosts[1].live, hosts[2].live}
			for i := range reach {
				hosts[i].hostState = hosts[i].afterDeploy(release{id: id}, keep, lives...)
			}
			if reach == len(hosts) {
				agreed, id = id, lives[2]
			}
			if n < 1 {
				continue
			}
			want := agreed
			if reach == len(hosts) {
				want = id
			}
			if got, err := wayBack(hosts, nil, ""); got != want || err != nil {
				t.Fatalf("it goes to %q, and not %q, from %v: %v", got, want, hosts, err)
			}
		}
	})
}

func TestAHostThatIsAheadAndAbsentKeepsTheOthersWhereTheyAre(t *testing.T) {
	behind := host{hostState: hostState{"2", []release{{id: "1"}, {id: "2"}}}}
	for absent, want := range map[string]string{"3": "2", "2": "1", "": "1"} {
		if got, _ := wayBack([]host{behind, behind}, []string{absent}, ""); got != want {
			t.Errorf("with %q on the absent host, they go to %s", absent, got)
		}
	}
}
