//go:build linux

package sandbox

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestE2BsPlanSaysWhatTheAccountAndTheTemplateCanDo(t *testing.T) {
	t.Parallel()
	u := clitest.New(t)
	u.Run("add", "cloud", "--backend", "e2b").Exits(0)
	u.Run("smoke", "cloud", "--dry-run", "--doctor").Says("can become root", "costs at most $0.0888").Omits("no sudo")
	u.Run("set", "cloud", "manifest.cost=metered-cloud").Exits(0)
	u.Run("smoke", "cloud", "--dry-run", "--doctor", "--json").Says("no ceiling").Omits("max_cost_usd", "costs at most")
}
