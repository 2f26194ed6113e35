//go:build unix

package modaltest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/testkit/jail"
)

// NeedSandboxes skips a test unless the stand-in can run sandboxes here.
func NeedSandboxes(t testing.TB) {
	t.Helper()
	jail.Need(t)
}

// A Sandbox is a set of namespaces around a first process. Its network is always
// its own, so that not even one that was asked to be open can reach anything.
type Sandbox struct {
	ID      string
	Request *pb.SandboxCreateV2Request

	key       string
	created   time.Time
	environ   []string
	jail      *jail.Jail
	processes sync.WaitGroup

	ending sync.Once
	status pb.GenericResult_GenericStatus // readable once ended is closed
	ended  chan struct{}

	mu    sync.Mutex
	execs map[string]*process
}

// Tag returns the value of one of the sandbox's tags.
func (b *Sandbox) Tag(name string) string {
	for _, tag := range b.Request.GetTags() {
		if tag.GetTagName() == name {
			return tag.GetTagValue()
		}
	}
	return ""
}

// End kills everything in the sandbox, and reports it with the status.
func (b *Sandbox) End(status pb.GenericResult_GenericStatus) {
	b.ending.Do(func() {
		b.status = status
		close(b.ended)
		b.jail.Kill()
	})
}

// result is nil while the sandbox runs. Like Modal's, it has no exit code.
func (b *Sandbox) result() *pb.GenericResult {
	select {
	case <-b.ended:
		return pb.GenericResult_builder{Status: b.status}.Build()
	default:
		return nil
	}
}

// launch is called with s.mu held.
func (s *Server) launch(id string, request *pb.SandboxCreateV2Request, from *image) (*Sandbox, error) {
	definition := request.GetDefinition()
	b := &Sandbox{
		ID: id, Request: request, created: time.Now(),
		ended: make(chan struct{}), execs: map[string]*process{},
	}
	b.environ = append(variables(request.GetSecretSources()),
		"PATH="+jail.ProgramsFolder+":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root",
		"MODAL_SANDBOX_ID="+b.ID, "MODAL_IMAGE_ID="+definition.GetImageId())
	if definition.GetIncludeOidcIdentityToken() {
		b.environ = append(b.environ, "MODAL_IDENTITY_TOKEN="+newJWT())
	}
	if s.habits.LeaksVariable != "" {
		b.environ = append(b.environ, s.habits.LeaksVariable)
	}
	var err error
	b.jail, err = jail.Start(jail.Options{
		Root: filepath.Join(s.dir, b.ID), HostTools: !from.isAlpine(), Environ: b.environ,
		Programs: s.habits.Card.programs(definition.GetResources().GetGpuConfig(), from),
		HasRoute: definition.GetNetworkAccess().GetNetworkAccessType() != pb.NetworkAccess_BLOCKED ||
			s.habits.LeaksNetwork,
		First: slices.Concat(from.entrypoint, definition.GetEntrypointArgs()),
	})
	if err != nil {
		return nil, err
	}
	b.processes.Go(func() {
		select {
		case <-time.After(time.Duration(definition.GetTimeoutSecs()) * time.Second):
			b.End(pb.GenericResult_GENERIC_STATUS_TIMEOUT)
		case <-b.jail.Ended:
			b.End(pb.GenericResult_GENERIC_STATUS_FAILURE)
		}
	})
	return b, nil
}

func variables(sources []*pb.SecretSource) (environ []string) {
	for _, source := range sources {
		for name, value := range source.GetEnv().GetContents() {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}

// command makes a process that joins the sandbox, and is killed after the seconds.
func (b *Sandbox) command(argv, environ []string, seconds uint32) *exec.Cmd {
	if seconds > 0 {
		argv = append([]string{"timeout", "-s", "KILL", strconv.Itoa(int(seconds))}, argv...)
	}
	return b.jail.Command(argv, environ)
}
