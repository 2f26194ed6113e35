package modallane

import (
	"context"
	"errors"
	"strings"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/base/allowlist"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
)

const maxArgvBytes = 1 << 16 // Modal's limit

// The scripts are constants: a caller's words reach them only as "$@". Going
// through exec gives a missing program the usual status, 127.
const (
	startScript  = `mkdir -p /out "$0" && cd "$0" && exec "$@"`
	unpackScript = `rm -rf "$0" && mkdir "$0" && ` + transfer.UnpackScript
)

func (c *conn) Admit(command cloud.Process, allowHosts []string) error {
	if len(strings.Join(commandLine(command, true), "")) > maxArgvBytes {
		return cloud.Refuse("Modal takes at most %d KiB of arguments; put the rest in a file of the workspace",
			maxArgvBytes>>10)
	}
	_, err := domainsFor(allowHosts)
	return err
}

func commandLine(command cloud.Process, noInput bool) []string {
	script := startScript
	if noInput {
		script += " </dev/null"
	}
	return append(cloud.Shell(script, command.Dir), command.Argv...)
}

func (c *conn) Exec(ctx context.Context, asked cloud.Process, streams lane.Streams) (lane.Exit, error) {
	p := process{argv: asked.Argv, env: asked.Env, limit: asked.Limit}
	p.noInput = streams.Stdin == nil && asked.Kind != cloud.Probe
	if asked.Kind == cloud.Command {
		p.argv, p.mayLinger = commandLine(asked, p.noInput), true
	}
	exit, err := c.exec(ctx, p, streams)
	ended, hasEnded := errors.AsType[sandboxEnded](err)
	switch {
	case err == nil:
		return exit, nil
	case !hasEnded || asked.Kind != cloud.Command:
		return exit, c.explainWorker(ctx, asked.Step, err)
	case ended.status == pb.GenericResult_GENERIC_STATUS_TIMEOUT:
		return exit, cloud.ErrPastLimit
	}
	return exit, c.explainEndDuringCommand(ended)
}

func (c *conn) Stop(ctx context.Context) { c.sandbox.Terminate(ctx, nil) }

// domainsFor refuses what Modal's domain allowlist can't express: it matches the
// name in a TLS handshake on port 443. Its address allowlist would open every port.
func domainsFor(hosts []string) ([]string, error) {
	var domains []string
	for _, text := range hosts {
		host, err := allowlist.ParseHost(text)
		if _, isAddress := host.Address(); err != nil || isAddress || strings.Contains(host.String(), ":") {
			return nil, cloud.Refuse(
				"Modal can't limit a sandbox to %q: it allows only domain names, over TLS on port 443", text)
		}
		domains = append(domains, host.String())
	}
	return domains, nil
}
