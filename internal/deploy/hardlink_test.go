//go:build linux

package deploy

import (
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

func TestAReleaseLeavesOutAHardLinkToASecretFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	from := testenv.Plant(t, map[string]string{".env": "A=b", "index": ""})
	if err := os.Link(from+"/.env", from+"/notes"); err != nil {
		t.Fatal(err)
	}
	result := w.run(Options{From: from})
	w.want(result, report.OutcomeDeployed, "")
	w.holdsOnly("releases/"+result.Deploy.Live, map[string]string{"index": ""})
}
