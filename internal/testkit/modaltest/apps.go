//go:build unix

package modaltest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An App is one of the user's.
type App struct {
	State     pb.AppState         // deployed, if it is not set
	Age       time.Duration       // of its latest deploy; a day, if it is not set
	Functions map[string]Function // a class's name ends in .*
}

// A Function is one of an App's, or a class.
type Function struct {
	Methods          []string
	Backlog, Runners uint32
	History          []Event
}

// An Event is what happened to a Function some time ago.
type Event struct {
	Age                         time.Duration
	Started, Errored, Succeeded uint64
}

// A Task is a container that runs. A sandbox is listed as both.
type Task struct {
	App, GPU, SandboxID string
	Age                 time.Duration
}

const appPrefix = "ap-main-"

func secondsAgo(age time.Duration) float64 { return float64(time.Now().Add(-age).UnixMilli()) / 1000 }

func (app App) describe(name string) *pb.AppHandleMetadata {
	functions := map[string]string{}
	for function := range app.Functions {
		functions[function] = "fu-" + name + "/" + function
	}
	life := pb.AppLifecycle_builder{
		AppState: cmp.Or(app.State, pb.AppState_APP_STATE_DEPLOYED), Version: 3,
		DeployedAt: secondsAgo(cmp.Or(app.Age, 24*time.Hour)),
	}.Build()
	return pb.AppHandleMetadata_builder{
		AppId: appPrefix + name, Description: name, Lifecycle: life, Functions: functions,
	}.Build()
}

func (a *api) AppGetInfo(_ context.Context, request *pb.AppGetInfoRequest) (*pb.AppGetInfoResponse, error) {
	name := strings.TrimPrefix(request.GetAppId(), appPrefix)
	return pb.AppGetInfoResponse_builder{Info: a.heldIn("main").Apps[name].describe(name)}.Build(), nil
}

func (a *api) AppList(_ context.Context, request *pb.AppListRequest) (*pb.AppListResponse, error) {
	prefix, held := "ap-"+cmp.Or(request.GetEnvironmentName(), "main")+"-", a.heldIn(request.GetEnvironmentName()).Apps
	names := namesOf(held)
	a.mu.Lock()
	for id := range a.apps {
		if name, isHere := strings.CutPrefix(id, prefix); isHere {
			names = append(names, name)
		}
	}
	a.mu.Unlock()
	var apps []*pb.AppListResponse_AppListItem
	for _, name := range names {
		state := cmp.Or(held[name].State, pb.AppState_APP_STATE_DEPLOYED)
		app := pb.AppListResponse_AppListItem_builder{AppId: prefix + name, Name: name, State: state}
		apps = append(apps, app.Build())
	}
	return pb.AppListResponse_builder{Apps: apps}.Build(), nil
}

func (a *api) FunctionGet(_ context.Context, request *pb.FunctionGetRequest) (*pb.FunctionGetResponse, error) {
	app, name := a.heldIn(request.GetEnvironmentName()).Apps[request.GetAppName()], request.GetObjectTag()
	function, exists := app.Functions[name]
	if !exists || app.State == pb.AppState_APP_STATE_STOPPED {
		return nil, status.Errorf(codes.NotFound, "Lookup failed for Function '%s'", name)
	}
	methods := map[string]*pb.FunctionHandleMetadata{}
	for _, method := range function.Methods {
		methods[method] = pb.FunctionHandleMetadata_builder{FunctionName: method, IsMethod: true}.Build()
	}
	return pb.FunctionGetResponse_builder{
		FunctionId:     "fu-" + request.GetAppName() + "/" + name,
		HandleMetadata: pb.FunctionHandleMetadata_builder{FunctionName: name, MethodHandleMetadata: methods}.Build(),
	}.Build(), nil
}

func (a *api) function(id string) Function {
	app, name, _ := strings.Cut(strings.TrimPrefix(id, "fu-"), "/")
	return a.heldIn("main").Apps[app].Functions[name]
}

func (a *api) FunctionGetCurrentStats(
	_ context.Context, request *pb.FunctionGetCurrentStatsRequest,
) (*pb.FunctionStats, error) {
	function := a.function(request.GetFunctionId())
	return pb.FunctionStats_builder{Backlog: function.Backlog, NumTotalTasks: function.Runners}.Build(), nil
}

func (a *api) FunctionGetTimeRangeStats(
	_ context.Context, request *pb.FunctionGetTimeRangeStatsRequest,
) (*pb.FunctionGetTimeRangeStatsResponse, error) {
	reply := pb.FunctionGetTimeRangeStatsResponse_builder{Since: request.GetSince(), Until: request.GetUntil()}
	for _, event := range a.function(request.GetFunctionId()).History {
		if event.Age <= time.Since(request.GetSince().AsTime()) {
			reply.ContainerStartedCount += event.Started
			reply.ContainerErrorCount += event.Errored
			reply.InputSuccessCount += event.Succeeded
		}
	}
	return reply.Build(), nil
}

func (a *api) TaskList(_ context.Context, request *pb.TaskListRequest) (*pb.TaskListResponse, error) {
	var tasks []*pb.TaskStats
	for i, task := range a.heldIn(request.GetEnvironmentName()).Tasks {
		tasks = append(tasks, pb.TaskStats_builder{
			TaskId: fmt.Sprint("ta-", i), AppId: appPrefix + task.App, AppDescription: task.App,
			StartedAt: secondsAgo(task.Age),
		}.Build())
	}
	return pb.TaskListResponse_builder{Tasks: tasks}.Build(), nil
}

func (a *api) TaskGetInfo(_ context.Context, request *pb.TaskGetInfoRequest) (*pb.TaskGetInfoResponse, error) {
	for i, task := range a.heldIn("main").Tasks {
		if request.GetTaskId() == fmt.Sprint("ta-", i) {
			info := pb.TaskInfo_builder{GpuType: task.GPU, SandboxId: task.SandboxID}.Build()
			return pb.TaskGetInfoResponse_builder{Info: info}.Build(), nil
		}
	}
	return nil, status.Error(codes.NotFound, "no such task")
}

// usersSandboxes are those of the holdings, all on the first page.
func (a *api) usersSandboxes(request *pb.SandboxListRequest) []*pb.SandboxInfo {
	var page []*pb.SandboxInfo
	for _, task := range a.heldIn("main").Tasks {
		if task.SandboxID != "" && appPrefix+task.App == request.GetAppId() && request.GetBeforeTimestamp() == 0 {
			page = append(page, pb.SandboxInfo_builder{
				Id: task.SandboxID, CreatedAt: secondsAgo(task.Age),
				ResourceInfo: pb.ResourceInfo_builder{GpuType: task.GPU}.Build(),
			}.Build())
		}
	}
	return page
}
