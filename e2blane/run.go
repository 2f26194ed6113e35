package e2blane

import (
	"context"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox/cloud"
	"github.com/spark-remote/spark-remote/internal/sandbox/transfer"
)

// The scripts are constants: a caller's words reach them only as "$@".
const (
	prepareScript = `mkdir -p /workspace /out 2>/dev/null || sudo -n install -d -o "$(id -u)" /workspace /out`
	// envd reports no end while a child holds the output, so the command's process group is ended after it.
	// The command runs in the foreground, since a background job would be born ignoring SIGINT and SIGQUIT.
	startScript = `cd "$0" || exit 125
command -v setsid >/dev/null || exec "$@"
exec 3>&1 4>&2 2>/dev/null
sr_group=$(setsid /bin/sh -c 'echo $$; exec "$@" >&3 2>&4 3>&- 4>&-' sh "$@")
sr_status=$?
kill -9 "-$sr_group"
sudo -n /bin/sh -c 'kill -9 "-$0"' "$sr_group" </dev/null
exit "$sr_status"`
	// What the command made through sudo may be closed to the account.
	packScript = `if sudo -n true 2>/dev/null; then exec sudo -n tar -C "$0" -cf - .; fi
` + transfer.PackScript
)

func (c *conn) Admit(_ cloud.Process, allowHosts []string) error {
	if len(allowHosts) > 0 {
		return cloud.Refuse("the e2b backend opens the network to no host")
	}
	return nil
}

func (c *conn) Exec(ctx context.Context, p cloud.Process, streams lane.Streams) (lane.Exit, error) {
	if p.Kind != cloud.Command {
		return c.agent.exec(ctx, p, streams)
	}
	p.Argv = append(cloud.Shell(startScript, p.Dir), p.Argv...)
	exit, err := c.agent.exec(ctx, p, streams)
	// E2B does not say that a sandbox reached its lifetime. The stream only breaks off.
	wasEnded := err != nil || exit.Code == cloud.ExitKilled
	if wasEnded && time.Now().After(c.expires) {
		return exit, cloud.ErrPastLimit
	}
	return exit, err
}

func (c *conn) Stop(ctx context.Context) { c.askToKill(ctx, c.agent.sandboxID) }
