package probes

import (
	"slices"
	"sync"

	"github.com/spark-remote/spark-remote/capability"
)

// deployScripts are no part of All, so neither the default authorize line nor an agent has them.
var deployScripts = sync.OnceValue(func() []Probe {
	shared := []string{"declared/records.sh", "declared/network.sh", "declared/http.sh", "deploy/app.sh", "deploy/env.sh", "deploy/health.sh"}
	return []Probe{
		{&entry{
			id: "releases", summary: "reads one app's releases and asks for its health; writes nothing",
			classes: []capability.Class{capability.ReadOnly, capability.RemoteExecute},
			files:   slices.Concat(shared, []string{"deploy/releases.sh"}), unsupervised: true,
		}},
		{&entry{
			id: "deploy", summary: "stages a release, switches to it, and goes back unless it becomes healthy",
			classes: []capability.Class{capability.Deploy, capability.WriteWorkspace, capability.RemoteExecute},
			files:   slices.Concat(shared, []string{"deploy/runner.sh", "deploy/switch.sh"}), unsupervised: true,
		}},
	}
})

// ForDeploy returns the scripts that only deploy, rollback and releases run.
func ForDeploy() []Probe { return slices.Clone(deployScripts()) }
