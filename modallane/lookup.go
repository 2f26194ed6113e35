package modallane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
)

var errEmptyReply = errors.New("the reply was empty")

// A search looks up the objects of one doctor.
type search struct {
	*conn
	// apps are each asked for once, however many of their functions are declared.
	apps map[string]func() appSighting
}

type appSighting struct {
	objects.Sighting
	deployed time.Time // zero if Modal did not say
}

func (c *conn) LookUpObjects(ctx context.Context, wanted []objects.Object) []objects.Sighting {
	ctx, cancel := c.looking(ctx)
	defer cancel()
	s := search{c, map[string]func() appSighting{}}
	for _, o := range wanted {
		if o.Kind == objects.App || o.Kind == objects.Function {
			app, _, _ := strings.Cut(o.Name, "/")
			s.apps[app] = sync.OnceValue(func() appSighting { return c.lookUpApp(ctx, app) })
		}
	}
	return parallel.Map(lookUpsAtOnce, wanted, func(o objects.Object) objects.Sighting {
		seen := s.lookUp(ctx, o)
		seen.Environment = c.environment.name
		// A server may answer "not found" to one who may not look.
		if seen.Presence == objects.Missing && c.environment.listed == nil {
			seen.Presence = objects.Unknown
			seen.Problem = seen.Found + ", but Modal did not say that the token may see this environment"
		}
		return seen
	})
}

func (s search) lookUp(ctx context.Context, o objects.Object) objects.Sighting {
	switch o.Kind {
	case objects.Secret:
		seen, _ := s.lookUpSecret(ctx, o.Name, o.Keys)
		return seen
	case objects.Volume:
		volume, err := s.client.Volumes.FromName(ctx, o.Name, nil)
		return s.sighting("Volume", err, func() string { return volume.VolumeID })
	case objects.Dict:
		return s.lookUpDict(ctx, o.Name)
	case objects.Queue:
		return s.lookUpQueue(ctx, o)
	case objects.App:
		return s.apps[o.Name]().Sighting
	case objects.Function:
		return s.lookUpFunction(ctx, o)
	}
	return objects.Sighting{Problem: "Modal has no such kind of object"}
}

// sighting reads the answer to a look-up. Only an id shows that the object is there.
func (c *conn) sighting(noun string, err error, id func() string) objects.Sighting {
	switch {
	case isNotFound(err):
		return objects.Sighting{Presence: objects.Missing, Found: "there is no such " + noun}
	case err != nil:
		return c.withProblem(objects.Sighting{}, err)
	case id() == "":
		return c.withProblem(objects.Sighting{}, errEmptyReply)
	}
	return objects.Sighting{Presence: objects.Present, Found: "the " + noun + " exists"}
}

func isNotFound(err error) bool { return is[modal.NotFoundError](err) || hasCode(err, codes.NotFound) }

func (c *conn) withProblem(seen objects.Sighting, err error) objects.Sighting {
	if err != nil {
		seen.Problem = c.whyNot(err)
		seen.Forbidden = hasCode(err, codes.PermissionDenied) || hasCode(err, codes.Unauthenticated)
	}
	return seen
}

// lookUpSecret has Modal check the keys. No reply has a field for their values.
func (c *conn) lookUpSecret(ctx context.Context, name string, keys []string) (objects.Sighting, *modal.Secret) {
	var said string
	var listed []string
	asking := watching(ctx, func(err error) { _, said = statusOf(err) })
	asking = watching(asking, func(reply *pb.SecretGetOrCreateResponse) { listed = reply.GetMetadata().GetKeys() })
	secret, err := c.client.Secrets.FromName(asking, name, &modal.SecretFromNameParams{RequiredKeys: keys})
	seen := c.sighting("Secret", err, func() string { return secret.SecretID })

	_, named, lacksKeys := strings.Cut(said, "missing key")
	switch {
	case len(keys) == 0:
	case err != nil && lacksKeys:
		seen = objects.Sighting{Presence: objects.Present, Found: "the Secret exists", MissingKeys: keysIn(named, keys)}
	case isNotFound(err):
		// Under other words, this may still be about a key.
		if seen, _ = c.lookUpSecret(ctx, name, nil); seen.Presence == objects.Present {
			seen.MissingKeys = keysIn(said, keys)
		}
	case seen.Presence == objects.Present:
		seen.Found += ", with " + excerpt.List(keys, 6)
		if len(listed) > 0 {
			isListed := func(key string) bool { return slices.Contains(listed, key) }
			seen.MissingKeys = slices.DeleteFunc(slices.Clone(keys), isListed)
		}
	}
	return seen, secret
}

// keysIn picks the keys that Modal's words name. It never returns none, since that would pass.
func keysIn(said string, keys []string) []string {
	words := strings.FieldsFunc(said, func(r rune) bool { return r != '_' && !names.IsAlnum(r) })
	named := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !slices.Contains(words, key) })
	if len(named) == 0 {
		return []string{"one of " + strings.Join(keys, ", ")}
	}
	return named
}

// lookUpDict uses the generated client, since the SDK has no Dict. With no creation type, the call creates nothing.
func (c *conn) lookUpDict(ctx context.Context, name string) objects.Sighting {
	request := pb.DictGetOrCreateRequest_builder{DeploymentName: name, EnvironmentName: c.account.environment}.Build()
	reply, err := c.client.raw().DictGetOrCreate(ctx, request)
	return c.sighting("Dict", err, reply.GetDictId)
}

func (c *conn) lookUpQueue(ctx context.Context, o objects.Object) objects.Sighting {
	queue, err := c.client.Queues.FromName(ctx, o.Name, nil)
	seen := c.sighting("Queue", err, func() string { return queue.QueueID })
	if seen.Presence != objects.Present || o.OnlyPresence {
		return seen
	}
	seen.Length, err = queue.Len(ctx, &modal.QueueLenParams{Total: true})
	return c.withProblem(seen, err)
}

func (c *conn) lookUpApp(ctx context.Context, name string) appSighting {
	// The SDK reads an unset state as ephemeral.
	var described *pb.AppHandleMetadata
	ctx = watching(ctx, func(reply *pb.AppGetOrCreateResponse) { described = reply.GetHandleMetadata() })
	ctx = watching(ctx, func(reply *pb.AppGetInfoResponse) { described = reply.GetInfo() })
	hasState := func() bool { return described.GetLifecycle().GetAppState() != pb.AppState_APP_STATE_UNSPECIFIED }

	app, err := c.client.Apps.FromName(ctx, name, nil)
	if seen := c.sighting("App", err, func() string { return app.AppID }); seen.Presence != objects.Present {
		return appSighting{Sighting: seen}
	}
	info, err := app.Info(ctx, &modal.AppInfoParams{Refresh: !hasState()})
	if err == nil && !hasState() {
		err = errors.New("the reply does not say what state the App is in")
	}
	if err != nil {
		return appSighting{Sighting: c.withProblem(objects.Sighting{}, err)}
	}
	return describeApp(info.Lifecycle)
}

func describeApp(life modal.AppLifecycle) (seen appSighting) {
	seen.Found = fmt.Sprintf("the App is %s", life.State)
	switch life.State {
	case modal.AppStateDeployed:
		seen.Presence = objects.Present
	case modal.AppStateStopped:
		seen.Presence = objects.Missing
	default:
		seen.Presence = objects.Between
	}
	if life.Version != nil {
		seen.Found += fmt.Sprintf(", at version %d", *life.Version)
	}
	if life.DeployedAt != nil {
		seen.deployed = *life.DeployedAt
	}
	return seen
}
