package gate

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/guard/marks"
	"github.com/spark-remote/spark-remote/report"
)

func TestACopyOfAnArtifactIsUntrustedToo(t *testing.T) {
	const theirs = "echo theirs\n"
	for call, landing := range map[string]string{
		"cp dist/a/run.sh copy.sh": "copy.sh", "install dist/a/*.sh plain": "plain/run.sh", "cp -r dist other": "other/a/run.sh", "mv dist/a plain/": "plain/a/run.sh",
		"cat dist/a/run.sh > copy.sh": "copy.sh", "cp dist/a/run.sh b; mv b c": "c", "rsync -a dist/ plain/": "plain/a/run.sh",
	} {
		d := newCheckout(t)
		d.write(d.work+"/dist/a/run.sh", theirs)
		artifact := report.Artifact{Path: "a/run.sh", Bytes: int64(len(theirs)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(theirs)))}
		d.must(marks.Add(d.home, d.work+"/dist", []report.Artifact{artifact}))
		s := d.everyday("")
		d.want(s, "", "cp dist/a/run.sh now.sh && sh now.sh", "run-untrusted", "cat dist/a/run.sh; go build -o app && ./app", "ordinary", call, "ordinary")
		d.must(os.RemoveAll(d.work + "/dist"))
		d.must(marks.Sweep(d.home))
		d.write(d.work+"/"+landing, theirs)
		d.want(s, "", "sh "+landing+" # after "+call, "run-untrusted")
		d.write(d.work+"/"+landing, "echo my own\n")
		d.want(s, "", "sh "+landing, "ordinary")
	}
}
