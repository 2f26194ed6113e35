package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/report"
)

// The scripts take their folder as $0.
const (
	// UnpackScript reads what Send writes.
	UnpackScript = `cd "$0" && exec tar -xf -`
	// PackScript writes what Fetch reads.
	PackScript = `cd "$0" && exec tar -cf - .`
)

// CheckWorkspace refuses a folder that could never come back, before anything is started for it.
func CheckWorkspace(folder, provider string) error {
	if folder == "" {
		return nil
	}
	err := FolderCaps.CheckFolder(folder)
	if is[Refusal](err) {
		return fault.New(report.PolicyDenied, fault.Ours("run --help"),
			"the workspace is too large for %s: %v; give --workspace a smaller folder", provider, err)
	} else if err != nil {
		return fault.From(err)
	}
	return nil
}

// Send packs a folder while deliver reads the archive.
func Send(folder string, chunk int, deliver func(archive io.Reader) error) error {
	archive, sink := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		chunks := bufio.NewWriterSize(sink, chunk)
		err := Pack(chunks, folder)
		if err == nil {
			err = chunks.Flush()
		}
		sink.CloseWithError(err)
		packed <- err
	}()
	err := deliver(archive)
	archive.Close()
	if failed := <-packed; failed != nil && (err == nil || !errors.Is(failed, io.ErrClosedPipe)) {
		return fault.From(failed)
	}
	return err
}

// Fetch replaces what a folder holds with the archive that produce writes, unless anything goes wrong.
func Fetch(ctx context.Context, what, folder string, produce func(ctx context.Context, archive io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, sink := io.Pipe()
	produced := make(chan struct{})
	go func() {
		// The archive ends well only if tar did, since one that is cut short can look whole.
		sink.CloseWithError(produce(ctx, sink))
		close(produced)
	}()
	err := ReplaceContents(folder, archive, FolderCaps)
	cancel()
	archive.Close()
	<-produced
	if refusal, ok := errors.AsType[Refusal](err); ok {
		// Not policy_denied, which would say that nothing ran.
		return fault.New(report.CommandFailed, fault.Ours("run --help"), "%s can't be fetched: %v", what, refusal)
	} else if err != nil {
		return fault.From(err)
	}
	return nil
}

// AfterExit adds the command's status to an error in fetching its results. It passes nil on.
func AfterExit(status int, err error) error {
	if err == nil {
		return nil
	}
	failure := fault.From(err)
	failure.Message = fmt.Sprintf("the command exited with status %d, but %s", status, failure.Message)
	return failure
}
