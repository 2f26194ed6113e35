package run

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/store/approval"
	"github.com/spark-remote/spark-remote/internal/sandbox/changes"
	"github.com/spark-remote/spark-remote/report"
)

// maxApprovedInput is how much of stdin we hold in memory for an approval.
const maxApprovedInput units.Size = 64 << 20

// approvedInputs are the hashes of what the command is given. They are empty unless the run needed an approval.
type approvedInputs struct {
	workspace, cache, stdin string
}

// describeInputs binds an approval to what the command would be given.
func (r *guardedRun) describeInputs(ctx context.Context) (details []approval.Detail, err error) {
	if r.Workspace != "" {
		if r.approved.workspace, err = changes.Fingerprint(ctx, r.Workspace, r.selection()); err != nil {
			return nil, r.explainCopy(err)
		}
		details = append(details, approval.Detail{Label: "contents", Text: "sha256:" + r.approved.workspace})
	}
	if r.Cache {
		if r.approved.cache, err = r.cache().Fingerprint(ctx); err != nil {
			return nil, err
		}
		details = append(details, approval.Detail{Label: "cached", Text: "sha256:" + r.approved.cache})
	}
	switch {
	case r.Stdin == nil:
		return details, nil
	case isTerminal(r.Stdin):
		const text = "what is typed at the terminal, which this approval does not cover"
		return append(details, approval.Detail{Label: "input", Text: text}), nil
	case r.approved.stdin == "":
		input, err := r.readWholeInput(ctx)
		if err != nil {
			return nil, err
		}
		r.Stdin = bytes.NewReader(input)
		r.approved.stdin, err = r.slowDigest(input)
		if err != nil {
			return nil, err
		}
	}
	return append(details, approval.Detail{Label: "input", Text: "pbkdf2:" + r.approved.stdin}), nil
}

func isTerminal(input io.Reader) bool {
	file, isFile := input.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// slowDigest is salted and slow, since a request is stored and its input may be a password.
func (r *guardedRun) slowDigest(input []byte) (string, error) {
	salt, err := r.job.Home().Owner()
	if err != nil {
		return "", err
	}
	digest, err := pbkdf2.Key(sha256.New, string(input), []byte(salt), 600_000, sha256.Size)
	return hex.EncodeToString(digest), err
}

// readWholeInput waits for the end of stdin as long as the command could have.
func (r *guardedRun) readWholeInput(ctx context.Context) ([]byte, error) {
	defer lane.Pause(ctx)()
	r.job.Progress("reading stdin to its end, for the approval")
	var input []byte
	stdin, ended := r.Stdin, make(chan error, 1)
	go func() {
		var err error
		input, err = io.ReadAll(io.LimitReader(stdin, int64(maxApprovedInput)+1))
		ended <- err
	}()
	refuse := func(why string) error {
		return fault.New(report.PolicyDenied, r.again(func(o *Options) { o.Stdin = nil }),
			"an approval covers all of stdin, but that %s; put the input in the workspace", why)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(r.Timeout):
		return nil, refuse("did not end within " + units.Duration(r.Timeout).String())
	case err := <-ended:
		if err != nil {
			return nil, refuse("can't be read: " + err.Error())
		}
	}
	if units.Size(len(input)) > maxApprovedInput {
		return nil, refuse("is over " + maxApprovedInput.String())
	}
	return input, nil
}
