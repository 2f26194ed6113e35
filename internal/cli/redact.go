package cli

import (
	"errors"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

func (a *app) redactCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "redact",
		Short:   "Copy stdin to stdout, hiding secrets and stripping control codes",
		Example: "  tail -f app.log | spark-remote redact",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Little stays live, so collecting early is cheap. On a thread of its own, the collector
			// falls behind on a busy machine, and garbage piles up.
			defer collectEarly()()
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			copied := make(chan error, 1)
			go func() {
				writer := redact.NewWriter(a.Stdout)
				_, err := io.CopyBuffer(writer, struct{ io.Reader }{a.Stdin}, make([]byte, 64<<10))
				copied <- errors.Join(err, writer.Close())
			}()
			select {
			case err := <-copied:
				if err != nil {
					next := fault.OnClient("df -h .")
					return fault.New(report.StateUnavailable, next, "the copy stopped short: %v", err)
				}
			case <-command.Context().Done():
				a.status = 130 // a read of stdin can't be cancelled
			}
			return nil
		},
	}
}
