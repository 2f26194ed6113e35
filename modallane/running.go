package modallane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/report"
)

const (
	// forgottenAfter is the age at which a GPU sandbox gets a warning. Unlike a Function, it does not stop when idle.
	forgottenAfter = time.Hour
	// mostDescribed bounds the calls that ask a container for its GPU.
	mostDescribed = 100
)

// A container is one that Modal bills for now.
type container struct {
	taskID, sandboxID string
	appID, app        string
	gpu               string
	started           time.Time // zero if Modal did not say
}

// judgeRunning lists what is being billed in the environment, whoever started it. It ends nothing.
func (c *conn) judgeRunning(ctx context.Context) report.Check {
	var tasks, sandboxes []container
	var tasksErr, sandboxesErr error
	var calls sync.WaitGroup
	calls.Go(func() { tasks, tasksErr = c.listTasks(ctx) })
	calls.Go(func() { sandboxes, sandboxesErr = c.listAllSandboxes(ctx) })
	calls.Wait()

	v := &verdict{id: "running"}
	all := merge(tasks, sandboxes)
	isWhole := tasksErr == nil && sandboxesErr == nil
	c.describeRunning(v, all, isWhole)
	if tasksErr != nil {
		c.unanswered(v, "the containers", tasksErr)
	}
	if sandboxesErr != nil {
		c.unanswered(v, "the sandboxes", sandboxesErr)
	}
	return v.check(isWhole)
}

func (c *conn) describeRunning(v *verdict, all []container, isWhole bool) {
	var lines, forgotten []string
	var oldest time.Duration
	for _, one := range all {
		line := c.account.quote(one.String())
		lines = append(lines, line)
		oldest = max(oldest, one.age())
		if one.sandboxID != "" && one.gpu != "" && one.age() > forgottenAfter {
			forgotten = append(forgotten, line)
		}
	}
	if len(forgotten) > 0 {
		v.warn(c.environment.command("container list"),
			"a GPU sandbox may have been forgotten: %s", excerpt.List(forgotten, 3))
		v.say("%d billed in all", len(all))
	} else if len(all) > 0 {
		v.say("%d billed now: %s", len(all), excerpt.List(lines, 3))
	} else if isWhole {
		v.say("no container is being billed")
	}
	if isWhole {
		v.measure("running_containers", float64(len(all)))
		v.measure("running_oldest_seconds", oldest.Round(time.Second).Seconds())
	}
}

func (c container) age() time.Duration {
	if c.started.IsZero() {
		return 0
	}
	return max(time.Since(c.started), 0)
}

func (c container) String() string {
	text := "a container"
	if c.sandboxID != "" {
		text = "sandbox " + c.sandboxID
	}
	text += " of " + cmp.Or(c.app, c.appID)
	if c.gpu != "" {
		text += " on " + c.gpu
	}
	if c.started.IsZero() {
		return text
	}
	return fmt.Sprintf("%s (%s old)", text, units.About(c.age()))
}

// merge counts once a sandbox that is in both lists. Those with a GPU come first, and then the oldest.
func merge(tasks, sandboxes []container) []container {
	all := slices.Clone(sandboxes)
	places := map[string]int{}
	for i, sandbox := range sandboxes {
		places[sandbox.sandboxID], places[sandbox.taskID] = i, i
	}
	delete(places, "")
	for _, task := range tasks {
		at, isListed := places[cmp.Or(task.sandboxID, task.taskID)]
		if isListed {
			all[at].gpu = cmp.Or(task.gpu, all[at].gpu)
		} else {
			all = append(all, task)
		}
	}
	slices.SortStableFunc(all, func(a, b container) int {
		if a.gpu != "" && b.gpu == "" {
			return -1
		}
		if a.gpu == "" && b.gpu != "" {
			return 1
		}
		return a.started.Compare(b.started)
	})
	return all
}

// listTasks uses the generated client, since the SDK lists no containers.
func (c *conn) listTasks(ctx context.Context) ([]container, error) {
	request := pb.TaskListRequest_builder{EnvironmentName: cmp.Or(c.environment.name, c.account.environment)}.Build()
	reply, err := c.client.raw().TaskList(ctx, request)
	var tasks []container
	for _, task := range reply.GetTasks() {
		tasks = append(tasks, container{
			taskID: task.GetTaskId(), appID: task.GetAppId(), app: task.GetAppDescription(),
			started: timeOf(task.GetStartedAt()),
		})
	}
	slices.SortStableFunc(tasks, func(a, b container) int { return a.started.Compare(b.started) })
	described := parallel.Map(lookUpsAtOnce, tasks[:min(len(tasks), mostDescribed)], func(task container) container {
		// A container may have ended since the list. It then stays as it was listed.
		reply, _ := c.client.raw().TaskGetInfo(ctx, pb.TaskGetInfoRequest_builder{TaskId: task.taskID}.Build())
		task.sandboxID, task.gpu = reply.GetInfo().GetSandboxId(), gpuOf(reply.GetInfo())
		return task
	})
	copy(tasks, described)
	return tasks, err
}

func gpuOf(task *pb.TaskInfo) string {
	name := cmp.Or(task.GetGpuType(), task.GetGpuConfig().GetGpuType())
	if count := task.GetGpuConfig().GetCount(); count > 1 {
		return fmt.Sprintf("%d × %s", count, name)
	}
	return name
}

func timeOf(seconds float64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(seconds * 1000))
}

// listApps leaves out those that have stopped.
func (c *conn) listApps(ctx context.Context) ([]*modal.App, error) {
	if c.environment.apps == nil {
		return nil, cmp.Or(c.environment.listErr, errEmptyReply)
	}
	return collect(c.environment.apps.List(ctx))
}

// listAllSandboxes asks app by app, since a list of the whole environment is deprecated.
func (c *conn) listAllSandboxes(ctx context.Context) (all []container, err error) {
	type answer struct {
		sandboxes []container
		err       error
	}
	apps, err := c.listApps(ctx)
	answers := parallel.Map(lookUpsAtOnce, apps, func(app *modal.App) answer {
		sandboxes, err := c.listSandboxesOf(ctx, app)
		return answer{sandboxes, err}
	})
	for _, a := range answers {
		all, err = append(all, a.sandboxes...), cmp.Or(err, a.err)
	}
	return all, err
}

func (c *conn) listSandboxesOf(ctx context.Context, app *modal.App) ([]container, error) {
	var found []container
	ctx = watching(ctx, func(page *pb.SandboxListResponse) {
		for _, info := range page.GetSandboxes() {
			found = append(found, container{
				taskID: info.GetTaskInfo().GetId(), sandboxID: info.GetId(), appID: app.AppID, app: app.Name,
				gpu:     cmp.Or(gpuOf(info.GetTaskInfo()), info.GetResourceInfo().GetGpuType()),
				started: timeOf(cmp.Or(info.GetTaskInfo().GetStartedAt(), info.GetCreatedAt())),
			})
		}
	})
	_, err := collect(c.client.Sandboxes.ExperimentalList(ctx, &modal.SandboxExperimentalListParams{AppID: app.AppID}))
	if err != nil {
		return nil, err
	}
	return found, nil
}
