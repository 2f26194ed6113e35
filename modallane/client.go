package modallane

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"github.com/pelletier/go-toml/v2"
	"google.golang.org/grpc"
)

const (
	// The SDK gives most calls no deadline. This one is for each attempt.
	callLimit = 30 * time.Second
	// Unless told otherwise, the SDK obeys "try again later" for ever.
	throttleLimit = 10 * time.Second
)

// A client is the SDK's, held to one account and to deadlines.
type client struct {
	*modal.Client
	channel atomic.Pointer[grpc.ClientConn] // set by the first call
}

// newClient dials nothing.
func newClient(to account) (*client, error) {
	c := &client{}
	params := &modal.ClientParams{
		TokenID: to.id, TokenSecret: to.secret, Environment: to.environment,
		Logger:                 slog.New(slog.DiscardHandler),
		MaxThrottleWait:        new(throttleLimit),
		GRPCUnaryInterceptors:  []grpc.UnaryClientInterceptor{c.interceptCall},
		GRPCStreamInterceptors: []grpc.StreamClientInterceptor{interceptStream},
	}
	if err := setProfile(&params.Config, profile{ServerURL: to.server, Builder: to.builder, Active: true}); err != nil {
		return nil, err
	}
	var err error
	c.Client, err = modal.NewClientWithOptions(params)
	return c, err
}

// setProfile gives the SDK a configuration of one profile, so that it reads no
// file of its own choosing. The type of that field is not exported, hence the
// type parameter and the detour through TOML.
func setProfile[Config any](field **Config, only profile) error {
	// If this variable is set, the SDK looks under no other name.
	name := cmp.Or(os.Getenv("MODAL_PROFILE"), "default")
	text, err := toml.Marshal(map[string]profile{name: only})
	if err != nil {
		return err
	}
	*field = new(Config)
	return toml.Unmarshal(text, *field)
}

func (c *client) interceptCall(
	ctx context.Context, method string, request, reply any, channel *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	c.channel.Store(channel)
	// Create waits for a free worker, under a longer deadline of its own.
	if method != pb.ModalClient_SandboxCreateV2_FullMethodName {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callLimit)
		defer cancel()
	}
	err := invoke(ctx, method, request, reply, channel, options...)
	if err == nil {
		show(ctx, reply)
	}
	return err
}

func interceptStream(
	ctx context.Context, desc *grpc.StreamDesc, channel *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, channel, method, options...)
	if err != nil {
		return nil, err
	}
	return watchedStream{stream, ctx}, nil
}

type watchedStream struct {
	grpc.ClientStream
	ctx context.Context
}

func (s watchedStream) RecvMsg(reply any) error {
	err := s.ClientStream.RecvMsg(reply)
	if err == nil {
		show(s.ctx, reply)
	}
	return err
}

type watcherKey struct{}

// watching shows see each reply of its type to a call made with the returned
// context. The SDK drops much that we need: a sandbox's tags and age, why it
// ended, and a build's log.
func watching[Reply any](ctx context.Context, see func(Reply)) context.Context {
	return context.WithValue(ctx, watcherKey{}, func(message any) {
		if reply, ok := message.(Reply); ok {
			see(reply)
		}
		show(ctx, message)
	})
}

func show(ctx context.Context, reply any) {
	if see, ok := ctx.Value(watcherKey{}).(func(any)); ok {
		see(reply)
	}
}

// workspace names the token's workspace, or returns nothing: the SDK has no
// method for this, and Modal does not promise to keep the call.
func (c *client) workspace(ctx context.Context, limit time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	info, _ := pb.NewModalClientClient(c.channel.Load()).TokenInfoGet(ctx, &pb.TokenInfoGetRequest{})
	return info.GetWorkspaceName()
}
