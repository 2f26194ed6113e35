package modallane

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
)

// How far back a function's containers are counted.
const (
	wholePeriod  = time.Hour
	recentPeriod = 5 * time.Minute
)

// A function is a Function, or a class, whose methods share its containers.
type function struct {
	id     string
	handle *modal.Function // nil for a class: the SDK gives one only for an instance, and making that may create one
}

func (s search) lookUpFunction(ctx context.Context, o objects.Object) objects.Sighting {
	appName, name, _ := strings.Cut(o.Name, "/")
	go s.apps[appName]()
	found, err := s.findFunction(ctx, appName, name)
	seen := s.sighting("Function", err, func() string { return found.id })
	app := s.apps[appName]()
	switch {
	case seen.Presence != objects.Unknown && (app.Presence == objects.Missing || app.Presence == objects.Between):
		// The App is the cause. A Function that is still found there can't be called, and is not gone either.
		seen.Found = app.Found
		if seen.Presence == objects.Present {
			seen.Presence = objects.Between
		}
		return seen
	case seen.Presence != objects.Present || o.OnlyPresence:
		return seen
	}
	seen.Load, err = s.readLoad(ctx, found, app.deployed)
	return s.withProblem(seen, err)
}

// findFunction takes NAME, CLASS or CLASS.METHOD.
func (c *conn) findFunction(ctx context.Context, app, name string) (function, error) {
	class, method, isMethod := strings.Cut(name, ".")
	if !isMethod {
		handle, err := c.client.Functions.FromName(ctx, app, name, nil)
		if err == nil {
			return function{handle.FunctionID, handle}, nil
		}
		if !isNotFound(err) {
			return function{}, err
		}
	}
	var found *pb.FunctionGetResponse
	ctx = watching(ctx, func(reply *pb.FunctionGetResponse) { found = reply })
	// The SDK also fails on parameters in a format that it can't write, which is no matter here.
	if _, err := c.client.Cls.FromName(ctx, app, class, nil); found == nil {
		return function{}, err
	}
	methods := found.GetHandleMetadata().GetMethodHandleMetadata()
	_, hasMethod := methods[method]
	switch {
	case isMethod && len(methods) == 0:
		return function{}, errors.New("the reply does not list the class's methods")
	case isMethod && !hasMethod:
		return function{}, modal.NotFoundError{}
	}
	return function{id: found.GetFunctionId()}, nil
}

// readLoad counts nothing from before the latest deploy, which may have been the cure.
func (c *conn) readLoad(ctx context.Context, f function, deployed time.Time) (load objects.Load, err error) {
	age := max(time.Since(deployed), time.Second)
	var errs [3]error
	var calls sync.WaitGroup
	calls.Go(func() { load.Backlog, load.Runners, errs[0] = c.readBacklog(ctx, f) })
	calls.Go(func() { load.Whole, errs[1] = c.readPeriod(ctx, f, min(age, wholePeriod)) })
	calls.Go(func() { load.Recent, errs[2] = c.readPeriod(ctx, f, min(age, recentPeriod)) })
	calls.Wait()
	return load, cmp.Or(errs[:]...)
}

func (c *conn) readBacklog(ctx context.Context, f function) (backlog, runners int, err error) {
	var stats *pb.FunctionStats
	ctx = watching(ctx, func(reply *pb.FunctionStats) { stats = reply })
	if f.handle != nil {
		_, err = f.handle.GetCurrentStats(ctx, nil)
	} else {
		request := pb.FunctionGetCurrentStatsRequest_builder{FunctionId: f.id}.Build()
		_, err = c.client.raw().FunctionGetCurrentStats(ctx, request)
	}
	return int(stats.GetBacklog()), int(stats.GetNumTotalTasks()), err
}

func (c *conn) readPeriod(ctx context.Context, f function, length time.Duration) (objects.Period, error) {
	var stats *pb.FunctionGetTimeRangeStatsResponse
	ctx = watching(ctx, func(reply *pb.FunctionGetTimeRangeStatsResponse) { stats = reply })
	until := time.Now()
	since := until.Add(-length)
	var err error
	if f.handle != nil {
		_, err = f.handle.Stats(ctx, &modal.FunctionStatsParams{Since: &since, Until: &until, AllVariants: true})
	} else {
		_, err = c.client.raw().FunctionGetTimeRangeStats(ctx, pb.FunctionGetTimeRangeStatsRequest_builder{
			FunctionId: f.id, Since: timestamppb.New(since), Until: timestamppb.New(until), Rollup: true,
		}.Build())
	}
	// Even the reply for an idle Function names its period.
	if err == nil && proto.Size(stats) == 0 {
		err = errEmptyReply
	}
	return objects.Period{
		Length:    length,
		Started:   int(stats.GetContainerStartedCount()),
		Errored:   int(stats.GetContainerErrorCount()),
		Succeeded: int(stats.GetInputSuccessCount()),
	}, err
}
