//go:build linux

package sandbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/report"
)

func TestRunPullsArtifactsThatCannotBeExecuted(t *testing.T) { artifactsComeBack(rig.NewProject(t)) }

func artifactsComeBack(p rig.Project) {
	run := p.Script(`mkdir "$OUT/bin"; echo true >"$OUT/bin/tool"; chmod 755 "$OUT/bin/tool"; exit 1`, "--out", "new/out").Exits(1).Result().Run
	want := report.Artifact{Path: "bin/tool", Bytes: 5, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("true\n")))}
	if info, err := os.Stat(p.UserHome + "/new/out/bin/tool"); err != nil || info.Mode()&0o111 != 0 || len(run.Artifacts) != 1 || run.Artifacts[0] != want {
		p.T.Errorf("%v, %v, %+v", info, err, run.Artifacts)
	}
}

func TestRunArtifactsAreUntrustedInTheGate(t *testing.T) {
	p := rig.NewProject(t)
	p.Put("out/mine.sh", "true\n")
	p.Script(`echo true >"$OUT/theirs.sh"`, "--out", "work/out").Exits(0)
	for command, status := range map[string]int{"sh out/mine.sh": 0, "cat out/theirs.sh": 0, "sh out/theirs.sh": 3} {
		p.Stdin = fmt.Sprintf(`{"tool": "shell", "command": %q}`+"\n", command)
		p.Run("gate", "check", "--workspace", "work").Exits(status)
	}
}

func TestRunRefusesOddArtifactsAndLandsNothing(t *testing.T) {
	p := rig.NewProject(t)
	p.RunPolicy("max_artifacts", 3, "max_artifact_size", "1KiB")
	for why, script := range map[string]string{
		"is a link":         "ln -s ../workspace/data.txt link",
		"a link":            ": >first; ln first second",
		"socket or pipe":    "mkfifo pipe",
		"not a plain name":  `: >'..\up'`,
		"protected path":    ": >.bashrc",
		"over 3 files":      ": >a; : >b; : >c",
		"max_artifact_size": "head -c 2000 /dev/zero >big",
	} {
		p.Script(`echo after >data.txt; cd "$OUT"; echo fine >fine; `+script, "--out", "out", "--apply").Says(why).Fails(126, report.PolicyDenied)
		if pulled := p.Files(p.UserHome + "/out"); len(pulled) > 0 {
			t.Errorf("%s: pulled %v", why, pulled)
		}
		p.Untouched()
	}
}

func TestRunArtifactsReplaceNothingAndAreNotLost(t *testing.T) {
	p := rig.NewProject(t)
	p.Script(`echo first >"$OUT/log"`, "--out", "out").Exits(0)
	p.Script(`echo first >"$OUT/log"`, "--out", "out").Exits(0)
	reply := p.Script(`echo second >"$OUT/log"`, "--out", "out")
	reply.Fails(125, report.WorkspaceConflict)
	if got := p.Files(p.UserHome + "/out"); !maps.Equal(got, map[string]string{"log": "first\n", reply.Result().Run.Artifacts[0].Path: "second\n"}) {
		t.Errorf("got %v", got)
	}
}
