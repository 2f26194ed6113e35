package modallane

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

const (
	// The SDK gives most calls no deadline. This one is for each attempt.
	callLimit = 30 * time.Second
	// Unless told otherwise, the SDK obeys "try again later" for ever.
	throttleLimit = 10 * time.Second
	maxWarnings   = 5
)

// A client is the SDK's, held to one account and to deadlines.
type client struct {
	*modal.Client
	channel atomic.Pointer[grpc.ClientConn] // set by the first call

	mu       sync.Mutex
	warnings []string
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
	if err := awaitTurn(ctx); err != nil {
		return err
	}
	// Create waits for a free worker, under a longer deadline of its own.
	if method != pb.ModalClient_SandboxCreateV2_FullMethodName {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callLimit)
		defer cancel()
	}
	var trailer metadata.MD
	err := invoke(ctx, method, request, reply, channel, append(options, grpc.Trailer(&trailer))...)
	c.note(trailer)
	if err == nil {
		show(ctx, reply)
	} else {
		show(ctx, err)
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
// ended, a build's log, and the words of an error.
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

// raw is the generated client, for what the SDK has no method for. Modal does not promise to keep its calls.
// It has the SDK's token and retries, and works once any other call has been made.
func (c *client) raw() pb.ModalClientClient { return pb.NewModalClientClient(c.channel.Load()) }

// note keeps the warnings that Modal attached to a reply. The SDK would only log them.
func (c *client) note(trailer metadata.MD) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, warning := range trailer.Get("x-modal-warning") {
		if plain, err := url.PathUnescape(warning); err == nil {
			warning = plain
		}
		if len(c.warnings) < maxWarnings && !slices.Contains(c.warnings, warning) {
			c.warnings = append(c.warnings, warning)
		}
	}
}

func (c *client) notices() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.warnings))
}

type paceKey struct{}

// paced makes each call with the returned context wait for its turn.
func paced(ctx context.Context, pace *rate.Limiter) context.Context {
	return context.WithValue(ctx, paceKey{}, pace)
}

func awaitTurn(ctx context.Context) error {
	if pace, ok := ctx.Value(paceKey{}).(*rate.Limiter); ok && pace.Wait(ctx) != nil {
		return context.DeadlineExceeded
	}
	return nil
}
