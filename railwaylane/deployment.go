package railwaylane

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
)

type deployment struct {
	ID, Status  string
	CreatedAt   time.Time
	CanRollback bool
	Meta        json.RawMessage
	Instances   []instance
}

type instance struct{ Status string }

// meta is what we read of a deployment's metadata, which the schema leaves untyped.
type meta struct {
	CLIMessage, ImageDigest, CommitHash, SkippedReason string
	// ServiceManifest has the dashboard's settings as the folder's railway.toml overrode them.
	ServiceManifest struct {
		Deploy struct{ CronSchedule, HealthcheckPath string }
	}
}

// meta leaves a field empty if it is missing, or has another type.
func (d deployment) meta() (m meta) {
	json.Unmarshal(d.Meta, &m)
	return m
}

// schedule is empty unless the deployment is a cron job, which exits between its runs.
func (d deployment) schedule(of service) string {
	return cmp.Or(d.meta().ServiceManifest.Deploy.CronSchedule, of.CronSchedule)
}

// isScheduled is true for a cron job that went live.
func (d deployment) isScheduled(of service) bool {
	return d.Status == "SUCCESS" && d.schedule(of) != ""
}

// partlyServes is what Railway shows as online, with some replicas crashed.
func (d deployment) partlyServes() bool { return d.Status == "CRASHED" && d.count("RUNNING") > 0 }

func (d deployment) count(statuses ...string) (n int) {
	for _, i := range d.Instances {
		if slices.Contains(statuses, i.Status) {
			n++
		}
	}
	return n
}

// state looks at the instances too, since a deployment stays SUCCESS after they have ended.
func (d deployment) state(of service) lane.DeploymentState {
	if d.isScheduled(of) {
		return lane.StateServing
	}
	switch d.Status {
	case "INITIALIZING", "QUEUED", "WAITING", "BUILDING", "DEPLOYING":
		return lane.StateUnderWay
	case "NEEDS_APPROVAL":
		return lane.StateAwaitsPerson
	case "SLEEPING":
		return lane.StateServing
	case "FAILED", "CRASHED":
		return lane.StateFailed
	case "SKIPPED":
		return lane.StateSkipped
	case "REMOVING", "REMOVED":
		return lane.StateRetired
	case "SUCCESS":
		return d.instancesState()
	}
	return lane.StateUnknown
}

func (d deployment) instancesState() lane.DeploymentState {
	switch {
	case d.count("RUNNING") > 0:
		return lane.StateServing
	case d.count("CREATED", "INITIALIZING", "RESTARTING") > 0:
		return lane.StateUnderWay
	case d.count("CRASHED", "EXITED", "STOPPED") > 0:
		return lane.StateFailed
	}
	return lane.StateUnknown
}

// describe is the status, and what the instances add to it.
func (d deployment) describe(of service) string {
	switch {
	case d.isScheduled(of):
		return fmt.Sprintf("SUCCESS, and runs on the schedule %q", d.schedule(of))
	case d.Status == "SKIPPED":
		return "SKIPPED: " + cmp.Or(d.meta().SkippedReason, "Railway gives no reason; see the service's watch paths")
	case d.Status != "SUCCESS" && !d.partlyServes():
		return d.Status
	}
	var others []string
	for _, i := range d.Instances {
		if i.Status != "RUNNING" && !slices.Contains(others, i.Status) {
			others = append(others, i.Status)
		}
	}
	text := fmt.Sprintf("%s, with %d of %d instances running", d.Status, d.count("RUNNING"), len(d.Instances))
	if len(others) > 0 {
		text += " (" + strings.Join(others, ", ") + ")"
	}
	return text
}
