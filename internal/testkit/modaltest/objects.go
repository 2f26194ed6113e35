//go:build unix

package modaltest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Holdings are the named objects of the environment main. The other environment has none.
type Holdings struct {
	Secrets        map[string][]string // their keys
	Volumes, Dicts []string
	Queues         map[string]int // their items, none of which is in the default partition
	Apps           map[string]App
	Tasks          []Task
}

// Hold replaces the named objects.
func (s *Server) Hold(holdings Holdings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdings = holdings
}

func (s *Server) heldIn(environment string) Holdings {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cmp.Or(environment, "main") != "main" || slices.Contains(s.standing.Hidden, "main") {
		return Holdings{}
	}
	return s.holdings
}

type lookUpRequest interface {
	GetDeploymentName() string
	GetObjectCreationType() pb.ObjectCreationType
}

// find answers a look-up, and fails the test if that would have created the object.
func (a *api) find(noun string, request lookUpRequest, held []string) error {
	if request.GetObjectCreationType() != pb.ObjectCreationType_OBJECT_CREATION_TYPE_UNSPECIFIED {
		a.t.Errorf("a request would create the %s %s", noun, request.GetDeploymentName())
	}
	if !slices.Contains(held, request.GetDeploymentName()) {
		return status.Errorf(codes.NotFound, "%s '%s' not found", noun, request.GetDeploymentName())
	}
	return nil
}

func namesOf[Value any](held map[string]Value) []string { return slices.Sorted(maps.Keys(held)) }

func (a *api) SecretGetOrCreate(
	_ context.Context, request *pb.SecretGetOrCreateRequest,
) (*pb.SecretGetOrCreateResponse, error) {
	secrets, name := a.heldIn(request.GetEnvironmentName()).Secrets, request.GetDeploymentName()
	if err := a.find("Secret", request, namesOf(secrets)); err != nil {
		return nil, err
	}
	isHeld := func(key string) bool { return slices.Contains(secrets[name], key) }
	missing := slices.DeleteFunc(slices.Clone(request.GetRequiredKeys()), isHeld)
	if habits := a.habit(); len(missing) > 0 && !habits.IgnoresKeys {
		code := cmp.Or(habits.MissingKeyCode, codes.NotFound)
		return nil, status.Errorf(code, "Secret is missing key(s): %s", strings.Join(missing, ", "))
	}
	metadata := a.describeSecret(name, secrets[name])
	return pb.SecretGetOrCreateResponse_builder{SecretId: "st-" + name, Metadata: metadata}.Build(), nil
}

func (a *api) describeSecret(name string, keys []string) *pb.SecretMetadata {
	if a.habit().OmitsFigures {
		keys = nil
	}
	return pb.SecretMetadata_builder{Name: name, Keys: keys}.Build()
}

func (a *api) VolumeGetOrCreate(
	_ context.Context, request *pb.VolumeGetOrCreateRequest,
) (*pb.VolumeGetOrCreateResponse, error) {
	err := a.find("Volume", request, a.heldIn(request.GetEnvironmentName()).Volumes)
	return pb.VolumeGetOrCreateResponse_builder{VolumeId: "vo-" + request.GetDeploymentName()}.Build(), err
}

func (a *api) DictGetOrCreate(
	_ context.Context, request *pb.DictGetOrCreateRequest,
) (*pb.DictGetOrCreateResponse, error) {
	err := a.find("Dict", request, a.heldIn(request.GetEnvironmentName()).Dicts)
	return pb.DictGetOrCreateResponse_builder{DictId: "di-" + request.GetDeploymentName()}.Build(), err
}

func (a *api) QueueGetOrCreate(
	_ context.Context, request *pb.QueueGetOrCreateRequest,
) (*pb.QueueGetOrCreateResponse, error) {
	err := a.find("Queue", request, namesOf(a.heldIn(request.GetEnvironmentName()).Queues))
	return pb.QueueGetOrCreateResponse_builder{QueueId: "qu-" + request.GetDeploymentName()}.Build(), err
}

func (a *api) QueueLen(_ context.Context, request *pb.QueueLenRequest) (*pb.QueueLenResponse, error) {
	if !request.GetTotal() {
		return &pb.QueueLenResponse{}, nil
	}
	length := a.heldIn("main").Queues[strings.TrimPrefix(request.GetQueueId(), "qu-")]
	return pb.QueueLenResponse_builder{Len: int32(length)}.Build(), nil
}

// pageOf lists the newest first. The names count as made a second apart, and an unset bound lists nothing.
func pageOf[Item any](names []string, which *pb.ListPagination, describe func(string, float64) Item) []Item {
	var page []Item
	for i, name := range slices.Backward(names) {
		created := 1.7e9 + float64(i)
		if created < which.GetCreatedBefore() && len(page) < int(which.GetMaxObjects()) {
			page = append(page, describe(name, created))
		}
	}
	return page
}

func (a *api) SecretList(_ context.Context, request *pb.SecretListRequest) (*pb.SecretListResponse, error) {
	secrets := a.heldIn(request.GetEnvironmentName()).Secrets
	page := pageOf(namesOf(secrets), request.GetPagination(), func(name string, created float64) *pb.SecretListItem {
		metadata := a.describeSecret(name, secrets[name])
		return pb.SecretListItem_builder{Label: name, CreatedAt: created, Metadata: metadata}.Build()
	})
	return pb.SecretListResponse_builder{Items: page}.Build(), nil
}

func (a *api) VolumeList(_ context.Context, request *pb.VolumeListRequest) (*pb.VolumeListResponse, error) {
	names := a.heldIn(request.GetEnvironmentName()).Volumes
	page := pageOf(names, request.GetPagination(), func(name string, created float64) *pb.VolumeListItem {
		return pb.VolumeListItem_builder{Label: name, CreatedAt: created}.Build()
	})
	return pb.VolumeListResponse_builder{Items: page}.Build(), nil
}

func (a *api) DictList(_ context.Context, request *pb.DictListRequest) (*pb.DictListResponse, error) {
	names := a.heldIn(request.GetEnvironmentName()).Dicts
	page := pageOf(names, request.GetPagination(), func(name string, created float64) *pb.DictListResponse_DictInfo {
		return pb.DictListResponse_DictInfo_builder{Name: name, CreatedAt: created}.Build()
	})
	return pb.DictListResponse_builder{Dicts: page}.Build(), nil
}

func (a *api) QueueList(_ context.Context, request *pb.QueueListRequest) (*pb.QueueListResponse, error) {
	names := namesOf(a.heldIn(request.GetEnvironmentName()).Queues)
	page := pageOf(names, request.GetPagination(), func(name string, created float64) *pb.QueueListResponse_QueueInfo {
		return pb.QueueListResponse_QueueInfo_builder{Name: name, CreatedAt: created}.Build()
	})
	return pb.QueueListResponse_builder{Queues: page}.Build(), nil
}
