package probes

import (
	"slices"

	"github.com/spark-remote/spark-remote/capability"
)

var appFiles = []string{
	"declared/records.sh", "declared/network.sh", "declared/http.sh", "deploy/app.sh", "deploy/env.sh",
	"deploy/health.sh", "deploy/files.sh", "deploy/needs.sh",
}

var switchFiles = []string{
	"deploy/lock.sh", "deploy/prune.sh", "deploy/stage.sh", "deploy/shared.sh", "deploy/ports.sh", "deploy/runner.sh",
	"deploy/mask.sh", "deploy/log.sh", "deploy/switch.sh",
}

// deployScripts are no part of All, so neither the default authorize line nor an agent has them.
var deployScripts = []*entry{
	{
		id: "releases", summary: "reads one app's releases and asks for its health; writes nothing", classes: reads,
		files: slices.Concat(appFiles, []string{"deploy/releases.sh"}), unsupervised: true,
	},
	{
		id: "deploy", summary: "stages a release, switches to it, and goes back unless it becomes healthy",
		classes:      []capability.Class{capability.Deploy, capability.WriteWorkspace, capability.RemoteExecute},
		files:        slices.Concat(appFiles, switchFiles),
		unsupervised: true,
	},
}
