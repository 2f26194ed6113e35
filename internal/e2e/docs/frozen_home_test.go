//go:build linux

package docs

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/internal/core/policy"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/core/store/record"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/internal/sandbox/runs"
	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

// frozenHome unpacks the stored home, and returns its files by their names in it. Only the place of the workspace
// is changed.
func frozenHome(t *testing.T) (rig.Project, map[string]string) {
	archive, err := txtar.ParseFile("../../../testdata/home-1.txtar")
	p := rig.Project{User: clitest.New(t), T: t}
	p.Must(err)
	p.Dir = p.UserHome + "/work"
	encode, files := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }, map[string]string{}
	for _, file := range archive.Files {
		text := strings.Replace(string(file.Data), encode("/srv/ops/work"), encode(p.Dir), 1)
		p.Put("../"+file.Name, text)
		if name, ok := strings.CutPrefix(file.Name, "home/"); ok {
			files[name] = text
		}
	}
	return p, files
}

func only(t *testing.T, files map[string]string, pattern string) string {
	for name := range files {
		if ok, _ := path.Match(pattern, name); ok {
			return name
		}
	}
	t.Fatalf("the home has no %s", pattern)
	return ""
}

func TestTheFirstReleasesHomeOpensWhole(t *testing.T) {
	p, files := frozenHome(t)
	home := state.Home{Dir: p.Home}
	if results := p.Run("list", "--json").Exits(0).Report().Results; len(results) != 5 {
		t.Errorf("%d targets", len(results))
	}
	p.Run("show", "web").Exits(0).Says("bastion", "SHA256:", "min_disk_free")
	p.Run("audit", "verify").Exits(0).Says(fmt.Sprint(strings.Count(files["state/audit.jsonl"], "\n"), " records"))
	p.Run("gate", "status", "busy").Exits(0).Says("3 of 200", "$0.25", "memory_write")
	p.Stdin = rig.ShellCall("ls", "killed") + rig.ShellCall("/srv/ops/out/tool", "") + rig.ShellCall("frobnicate", "")
	p.Run("gate", "check", "--workspace", "/").Exits(3).Says("run-killed", "run-untrusted", "ordinary")
	p.Run("status", "--failed", "--json").Says(`"cloud"`).Omits(`"web"`)
	if others := home.NoteHostKey(strings.TrimSuffix(path.Base(only(t, files, "state/hostkeys/*")), ".json"), "elsewhere", "twin"); len(others) != 1 {
		t.Errorf("the host key was seen at %v", others)
	}

	for _, target := range []string{"web", "box", "cloud"} {
		latest, err := record.Read(home, target)
		p.Must(err)
		latest.AccessPassed = false // It is worked out, and was not stored.
		again, _ := json.Marshal(struct {
			Version int `json:"version"`
			record.Receipt
			evidence.Memory
		}{1, latest.Receipt, latest.Memory})
		var stored, read any
		p.Must(json.Unmarshal([]byte(files["state/receipts/"+target+".json"]), &stored))
		p.Must(json.Unmarshal(again, &read))
		if diff := cmp.Diff(stored, read); diff != "" {
			t.Errorf("the receipt of %s (-stored +read):\n%s", target, diff)
		}
	}

	var request approval.Request
	p.Must(json.Unmarshal([]byte(files[only(t, files, "state/approvals/*.json")]), &request))
	rules, err := policy.Load(home)
	p.Must(err)
	store := approval.Store{Home: home, Approvers: rules.Run.Approvers, Lifetime: time.Hour, Now: func() time.Time { return request.Created.Add(time.Minute) }}
	if grant, flaws, err := store.Find(request.Action); grant == nil {
		t.Errorf("the approval does not count: %v, %v", flaws, err)
	}

	testenv.Need(t, "bwrap", "bubblewrap")
	p.Run("cleanup", "box").Exits(0).Says("rolled back")
	if restored := p.Files(p.Dir + "/many"); len(restored) != 24 || restored["23"] != "kept\n" || len(home.DeadLeases()) > 0 {
		t.Errorf("after cleanup: %v, leases %v", restored, home.DeadLeases())
	}
	p.Run("audit", "verify").Exits(0)
}

func TestAFileFromANewerReleaseIsRefusedAndLeftAsItIs(t *testing.T) {
	testenv.Need(t, "bwrap", "bubblewrap")
	newer := strings.NewReplacer("version = 1", "version = 9", `"version":1`, `"version":9`)
	for pattern, commands := range map[string][]string{
		"targets/box.toml":                {"set box tags=a", "doctor box", "remove box"},
		"policy.toml":                     {"smoke box --doctor", "gate check"},
		"state/receipts/box.json":         {"smoke box", "doctor box"},
		"state/audit.jsonl":               {"smoke box --doctor", "audit verify"},
		"state/gate/runs/d5*":             {"gate check", "gate status killed", "gate kill killed"},
		"state/gate/untrusted/*":          {"gate check"},
		"state/runs/box/*/stage.json":     {"cleanup box"},
		"state/runs/box/*/journal-0.json": {"cleanup box"},
	} {
		p, files := frozenHome(t)
		name := only(t, files, pattern)
		text := newer.Replace(files[name])
		p.Write(name, text)
		p.Stdin = rig.ShellCall("/srv/ops/out/tool", "killed")
		for _, command := range commands {
			if reply := p.Run(strings.Fields(command)...); reply.Status == 0 || !strings.Contains(reply.Stdout+reply.Stderr, "upgrade spark-remote") || p.Read(name) != text {
				t.Errorf("%s: %v", name, reply)
			}
		}
	}
}

func TestTheSecondReleasesHomeOpensWhole(t *testing.T) {
	archive, err := txtar.ParseFile("../../../testdata/home-2.txtar")
	p := rig.Project{User: clitest.New(t), T: t}
	p.Must(err)
	for _, file := range archive.Files {
		p.Write(strings.TrimPrefix(file.Name, "home/"), string(file.Data))
	}
	if results := p.Run("list", "--json").Exits(0).Report().Results; len(results) != 5 {
		t.Errorf("%d targets", len(results))
	}
	p.Run("status", "web", "--json").Exits(1).Says("port:1", "waived").Omits(`"outdated": true`)
	p.Run("history", "web").Exits(0).Says("port:1")
	p.Run("audit", "verify").Exits(0)
	p.Run("profile", "show", "web").Exits(0)
	p.Run("releases", "site", "site", "--json").Fails(1, report.CredentialsMissing)
	p.Run("releases", "shop", "site", "--json").Fails(1, report.CredentialsMissing)
	home := state.Home{Dir: p.Home}
	if receipt, err := record.Read(home, "box"); err != nil || !receipt.HasDoctor() || len(runs.Caches(home)) != 1 {
		t.Errorf("the receipt is %v (%v), beside %d caches", receipt, err, len(runs.Caches(home)))
	}
	p.Must(marks.Sweep(home))
}
