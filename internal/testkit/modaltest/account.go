//go:build unix

package modaltest

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// An Account is the token's standing. The zero value is a contributor's, with no limit and no expiry.
type Account struct {
	OnlyReads bool
	// Hidden are the environments to which the token has no access. Every name in them is "not found".
	Hidden  []string
	Expires time.Time
	NoCard  bool // no payment method is on file

	Spent, SpendLimit float64
	GPUsInUse, GPUCap int32
	Rates             map[string]string // if nil, the token may not see billing
	Warning           string            // comes with every reply
}

func (a Account) isAtSpendLimit() bool { return a.SpendLimit > 0 && a.Spent >= a.SpendLimit }

// SetAccount replaces the token's standing.
func (s *Server) SetAccount(account Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standing = account
}

func (s *Server) account() Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.standing
}

var errOnlyReads = status.Error(codes.PermissionDenied, "You do not have write access to this environment")

// admit refuses a sandbox in the words that Modal's users have reported.
func (a Account) admit(definition *pb.Sandbox) error {
	gpu := definition.GetResources().GetGpuConfig().GetGpuType()
	switch {
	case a.OnlyReads:
		return errOnlyReads
	case a.isAtSpendLimit():
		return status.Error(codes.ResourceExhausted, "Workspace ac-1 has exceeded its spend limit")
	case a.NoCard && gpu != "":
		return status.Errorf(codes.InvalidArgument, "Please add a payment method to use %s GPU functions", gpu)
	}
	return nil
}

func (a *api) TokenInfoGet(context.Context, *pb.TokenInfoGetRequest) (*pb.TokenInfoGetResponse, error) {
	info := pb.TokenInfoGetResponse_builder{TokenId: a.TokenID, WorkspaceName: Workspace}.Build()
	if expires := a.account().Expires; !expires.IsZero() {
		info.SetExpiresAt(timestamppb.New(expires))
	}
	return info, nil
}

func (a *api) EnvironmentList(context.Context, *emptypb.Empty) (*pb.EnvironmentListResponse, error) {
	account, role := a.account(), pb.EnvironmentRole_ENVIRONMENT_ROLE_CONTRIBUTOR
	if account.OnlyReads {
		role = pb.EnvironmentRole_ENVIRONMENT_ROLE_VIEWER
	}
	var items []*pb.EnvironmentListItem
	for _, name := range []string{"main", "dev"} {
		if slices.Contains(account.Hidden, name) {
			continue
		}
		item := pb.EnvironmentListItem_builder{Name: name, EnvironmentId: "en-" + name, Default: name == "main"}.Build()
		items = append(items, item)
		if a.habit().OmitsFigures {
			continue
		}
		item.SetEffectiveRole(role)
		item.SetCurrentCycleUsage(account.Spent)
		item.SetEffectiveCycleSpendLimit(account.SpendLimit)
		item.SetSpendLimitReached(account.isAtSpendLimit())
		item.SetCurrentConcurrentGpus(account.GPUsInUse)
		item.SetMaxConcurrentGpus(cmp.Or(account.GPUCap, 10))
	}
	return pb.EnvironmentListResponse_builder{Items: items}.Build(), nil
}

func (a *api) WorkspaceBillingRates(
	context.Context, *pb.WorkspaceBillingRatesRequest,
) (*pb.WorkspaceBillingRatesResponse, error) {
	rates := a.account().Rates
	if rates == nil {
		return nil, status.Error(codes.PermissionDenied, "Only owners and managers can see billing")
	}
	return pb.WorkspaceBillingRatesResponse_builder{Rates: rates}.Build(), nil
}
