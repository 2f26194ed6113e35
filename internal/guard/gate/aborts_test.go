package gate

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// conflict stops a command of git at a conflict in the file "both". The file "theirs" merges, and "idle" takes no part.
func (d *desk) conflict(command string) {
	d.commit(d.work, map[string]string{"both": "base\n", "theirs": "base\n", "idle": "base\n"})
	d.git(d.work, "checkout", "-qb", "topic")
	d.commit(d.work, map[string]string{"both": "topic\n", "theirs": "topic\n"})
	d.git(d.work, "format-patch", "-1", "--output", d.user+"/patch")
	d.git(d.work, "checkout", "-q", "-")
	d.commit(d.work, map[string]string{"both": "main\n"})
	if d.tryGit(strings.Replace(command, "PATCH", d.user+"/patch", 1)) == nil {
		d.Fatalf("git %s met no conflict", command)
	}
}

func (d *desk) tryGit(command string) error {
	own := []string{"-C", d.work, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	return exec.Command("git", append(own, strings.Fields(command)...)...).Run()
}

// The oracle lets git give up, and sees whether the edit is still there.
func TestGivingUpAsksExactlyWhenGitWouldDropAnEdit(t *testing.T) {
	testenv.Need(t, "git", "git")
	for _, c := range [][2]string{
		{"merge topic", "merge --abort"}, {"merge topic", "merge --quit"}, {"merge -s resolve topic", "merge --abort"},
		{"rebase topic", "rebase --abort"}, {"rebase topic", "rebase --skip"}, {"rebase --apply topic", "rebase --abort"},
		{"cherry-pick topic", "cherry-pick --skip"}, {"revert --no-edit topic", "revert --abort"}, {"am -3 PATCH", "am --abort"},
		{"merge topic", "checkout --theirs both"},
	} {
		for _, edited := range []string{"", "both", "idle"} {
			d := newDesk(t)
			d.must(os.RemoveAll(d.work))
			d.conflict(c[0])
			if later := time.Now().Add(time.Minute); edited != "" {
				d.write(d.work+"/"+edited, "by hand\n")
				d.must(os.Chtimes(d.work+"/"+edited, later, later))
			}
			got := d.everyday("").review(Request{Tool: "shell", Command: "git " + c[1]}).verdict()
			d.must(d.tryGit(c[1]))
			text, _ := os.ReadFile(d.work + "/" + edited)
			if isLost := edited != "" && string(text) != "by hand\n"; isLost == (got.Decision == capability.Allow) {
				t.Errorf("%s, with %q edited: lost: %t, but %+v", c, edited, isLost, got)
			}
		}
	}
}

func TestAStagedResolutionAsksUnlessItIsOneSidesFile(t *testing.T) {
	d := newCheckout(t)
	s := d.everyday("")
	d.wantAll(s, "ordinary", "git merge topic || git merge --abort", "git rebase --abort")
	d.conflict("merge topic")
	for text, rule := range map[string]string{"topic\n": "ordinary", "main\n": "ordinary", "by hand\n": "lose-work"} {
		d.write(d.work+"/both", text)
		d.git(d.work, "add", "both")
		d.want(s, "", "cd src && git merge --abort", rule)
	}
}
