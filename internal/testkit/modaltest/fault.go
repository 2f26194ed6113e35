//go:build unix

package modaltest

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A Fault is what goes wrong with calls to one method.
type Fault struct {
	Code     codes.Code // the error to give
	Message  string
	Stall    bool   // never answer
	Throttle bool   // say "try again shortly"
	Empty    bool   // succeed, with no field set
	Acts     bool   // do the work first, so that only the reply is lost
	Hook     func() // runs when the call arrives, or after the work if Acts
	After    int    // how many calls it spares first
	Times    int    // how many calls it strikes; zero for all
}

// A Call is one request as it arrived.
type Call struct {
	Method         string
	HasDeadline    bool
	IdempotencyKey string
	Request        proto.Message // nil for a stream
}

// Inject makes a method, such as "SandboxCreateV2", fail. A zero Fault mends it.
func (s *Server) Inject(method string, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[method] = &fault
}

// Calls returns the calls so far to the methods, or to any if none is named.
func (s *Server) Calls(methods ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	isOther := func(call Call) bool { return len(methods) > 0 && !slices.Contains(methods, call.Method) }
	return slices.DeleteFunc(slices.Clone(s.calls), isOther)
}

func (s *Server) interceptCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (reply any, err error) {
	if warning := s.account().Warning; warning != "" {
		grpc.SetTrailer(ctx, metadata.Pairs("x-modal-warning", url.PathEscape(warning)))
	}
	err = s.serve(ctx, info.FullMethod, request.(proto.Message), func(fault Fault) (err error) {
		reply, err = handle(ctx, request)
		if fault.Empty {
			reply, err = &emptypb.Empty{}, nil
		}
		return err
	})
	return reply, err
}

func (s *Server) interceptStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	return s.serve(stream.Context(), info.FullMethod, nil, func(Fault) error { return handle(service, stream) })
}

func (s *Server) serve(ctx context.Context, fullMethod string, request proto.Message, work func(Fault) error) error {
	_, hasDeadline := ctx.Deadline()
	fault := s.record(Call{path.Base(fullMethod), hasDeadline, header(ctx, "x-idempotency-key"), request})
	if err := s.authenticate(ctx, fullMethod); err != nil {
		return err
	}
	var err error
	if fault.Acts {
		err = work(fault)
	}
	if fault.Hook != nil {
		fault.Hook()
	}
	switch {
	case fault.Stall:
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	case fault.Throttle:
		policy := pb.RPCRetryPolicy_builder{RetryAfterSecs: 0.1}.Build()
		throttled, _ := status.New(codes.ResourceExhausted, "rate limit exceeded").WithDetails(policy)
		return throttled.Err()
	case fault.Code != codes.OK:
		return status.Error(fault.Code, "injected fault "+fault.Message)
	case fault.Acts:
		return err
	}
	return work(fault)
}

// record returns the fault that strikes the call.
func (s *Server) record(call Call) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	fault := s.faults[call.Method]
	if fault == nil {
		return Fault{}
	}
	if fault.After--; fault.After >= 0 {
		return Fault{}
	}
	if fault.Times--; fault.Times == 0 {
		delete(s.faults, call.Method)
	}
	return *fault
}

func (s *Server) authenticate(ctx context.Context, fullMethod string) error {
	if strings.Contains(fullMethod, "TaskCommandRouter") {
		if header(ctx, "authorization") != "Bearer "+s.session || header(ctx, "x-modal-token-secret") != "" {
			return status.Error(codes.Unauthenticated, "a worker takes the session's token, and no other")
		}
	} else if header(ctx, "x-modal-token-id") != s.TokenID || header(ctx, "x-modal-token-secret") != s.TokenSecret {
		return status.Error(codes.Unauthenticated, "Token not found")
	} else if expires := s.account().Expires; !expires.IsZero() && time.Now().After(expires) {
		return status.Error(codes.Unauthenticated, "Token has expired")
	}
	return nil
}

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}
