package probes

// logs takes its units and files as records, which need a grant as those of declared checks do.
var logs = &entry{
	id: "logs", summary: "reads the last 50 lines of each unit or file that the target lists; writes nothing",
	classes: reads,
	opening: []string{"declared/grant.sh"},
	files: []string{
		"declared/records.sh", "declared/work.sh", "deploy/env.sh", "deploy/mask.sh", "deploy/envfiles.sh", "logs.sh",
	},
}
