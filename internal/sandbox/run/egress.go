package run

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spark-remote/spark-remote/capability"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/store/audit"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/internal/sandbox/egress"
	"github.com/spark-remote/spark-remote/report"
)

// maxEgressRefusals ends a run. Each refusal is audited, and a command must not be
// able to fill the log.
const maxEgressRefusals = 1000

// serveEgress starts the proxy. A refusal that can't be audited halts the run.
func (r *guardedRun) serveEgress(socket string, halt context.CancelCauseFunc) (stop func(), err error) {
	var mu sync.Mutex
	var count int
	var examples []string
	refused := func(refusal *egress.Refusal) {
		mu.Lock()
		count++
		if count == maxEgressRefusals {
			halt(fault.New(report.PolicyDenied, fault.Ours("audit --target %s", r.job.Name()),
				"the command was ended after the proxy had refused it %d connections%s", count, r.untouched()))
		}
		if text := r.clean(refusal.Error()); len(examples) < 3 && !slices.Contains(examples, text) {
			examples = append(examples, text)
		}
		mu.Unlock()
		if err := r.job.Audit(audit.Record{
			Action: "egress", Classes: []capability.Class{capability.NetworkWrite},
			Params: refusal.Error(), Decision: capability.Deny,
			Outcome: string(report.Refused), Code: report.PolicyDenied,
		}); err != nil {
			halt(fault.From(err))
		}
	}
	var proxy *egress.Proxy
	err = os.MkdirAll(filepath.Dir(socket), 0o700)
	if err == nil {
		proxy, err = egress.Listen(socket, r.egressRules(), refused)
	}
	return func() {
		proxy.Close()
		if count > 0 {
			r.job.AddChecks(fault.Warned("egress", fault.Ours("audit --target %s", r.job.Name()),
				"the proxy refused %d of the command's connections: %s", count, strings.Join(examples, "; ")))
		}
	}, state.Unavailable(socket, err)
}
