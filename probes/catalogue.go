package probes

import (
	"github.com/spark-remote/spark-remote/capability"
)

var (
	reads  = []capability.Class{capability.ReadOnly, capability.RemoteExecute}
	writes = []capability.Class{capability.WriteWorkspace, capability.RemoteExecute}
)

var catalogue = []*entry{
	{
		id: "doctor", summary: "reads the account, the system and its health; writes nothing", classes: reads,
		compacted: true,
		files: []string{
			"checks.sh", "doctor.sh", "system.sh", "sudo.sh", "privilege.sh", "polkit.sh", "units.sh", "secrets.sh",
			"shell.sh", "filesystems.sh", "folder.sh", "tmp.sh", "disk.sh", "kernel.sh", "memory.sh", "workspace.sh",
			"clock.sh", "listeners.sh", "gpu.sh", "commands.sh", "leftovers.sh", "leftovercount.sh",
		},
	},
	{
		id: "smoke", summary: "makes a private temp folder, writes, reads back, runs a child and removes it all",
		classes: writes, files: []string{"smoke.sh"},
	},
	{
		id: "isolation", summary: "measures a sandbox's promises from inside it; writes nothing and sends no packet",
		classes: reads, files: []string{"isolation.sh"},
	},
	{
		id: "cleanup", summary: "removes the temp folders that dead smoke runs left, and only those",
		classes: writes, files: []string{"leftovers.sh", "cleanup.sh"},
	},
	declaredChecks,
	{
		id: "vitals", summary: "reads load, memory, file systems, listeners, failed units and GPUs; writes nothing",
		classes: reads,
		files:   []string{"checks.sh", "kernel.sh", "memory.sh", "filesystems.sh", "units.sh", "gpu.sh", "vitals.sh"},
	},
	logs,
}
