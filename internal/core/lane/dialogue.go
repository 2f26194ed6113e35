package lane

import (
	"context"
	"fmt"
	"io"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/probes"
)

// A Request is the input of a script that needs a grant.
type Request struct {
	Input string
	Grant Grant
	// Talk, if not nil, runs once the script has begun. Its context ends when the script does.
	Talk func(context.Context, Dialogue)
}

// Converse is Examine for a script that may go on reading its stdin. Its facts are not redacted.
// It never falls back to a released script.
func Converse(ctx context.Context, conn Conn, spec Spec, probe probes.Probe, request Request) (Examination, error) {
	call := probeCall{conn: conn, spec: spec, probe: probe, input: request.Input, request: &request}
	return call.run(ctx, evidence.Script{Text: probe.Script(), SHA256: probe.SHA256()})
}

// A Dialogue writes to a running script's stdin, and hears its facts.
type Dialogue struct {
	io.Writer
	out *transcript
}

// Say sends a word. The nonce before it sets it apart from a spare copy of the script.
func (d Dialogue) Say(word string) error {
	_, err := fmt.Fprintf(d, "%s%s\n", d.out.nonce, word)
	return err
}

// Await reports whether the script gave a fact before ctx ended.
func (d Dialogue) Await(ctx context.Context, key string) bool {
	for {
		d.out.mu.Lock()
		_, found := d.out.facts.Get(key)
		d.out.mu.Unlock()
		if found {
			return true
		}
		select {
		case <-d.out.news:
		case <-ctx.Done():
			return false
		}
	}
}

// DeployScripts are the probes that only deploy, rollback and releases run.
func DeployScripts() []probes.Probe {
	releases, _ := probes.Lookup("releases")
	deploy, _ := probes.Lookup("deploy")
	return []probes.Probe{releases, deploy}
}
