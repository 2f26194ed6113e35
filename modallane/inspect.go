package modallane

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/report"
)

// lookUpsAtOnce keeps the calls in flight near the 100 streams that an HTTP/2 server should allow.
const lookUpsAtOnce = 64

// looking paces the calls, and ends them early enough for the rest of the doctor to run.
func (c *conn) looking(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(paced(ctx, c.lane.pace), lane.Remaining(ctx)*2/3)
}

func (c *conn) Inspect(ctx context.Context, wanted []objects.Object) ([]report.Check, []objects.Sighting) {
	own, cancel := c.looking(ctx)
	defer cancel()
	var running report.Check
	var imageSecret []report.Check
	var calls sync.WaitGroup
	calls.Go(func() { running = c.judgeRunning(own) })
	calls.Go(func() { imageSecret = c.judgeImageSecret(own) })
	seen := c.LookUpObjects(ctx, wanted)
	calls.Wait()
	return slices.Concat([]report.Check{running}, imageSecret, c.judgeNotices()), seen
}

// collect reads one of the SDK's lists to its end.
func collect[Item any](list iter.Seq2[Item, error], err error) ([]Item, error) {
	if err != nil {
		return nil, err
	}
	var items []Item
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		if len(items) == maxListed {
			return nil, errEndless
		}
		items = append(items, item)
	}
	return items, nil
}

var errEndless = fmt.Errorf("the list goes on past %d", maxListed)

// whyNot says in a few words why a look-up has no answer.
func (c *conn) whyNot(err error) string {
	code, said := statusOf(err)
	said = c.account.quote(said)
	switch code {
	case codes.PermissionDenied, codes.Unauthenticated:
		return "the token is not allowed to: " + said
	case codes.DeadlineExceeded, codes.Canceled:
		return "Modal gave no answer in time"
	case codes.ResourceExhausted:
		return "Modal is throttling this workspace, or it is at a limit: " + said
	}
	return said
}
