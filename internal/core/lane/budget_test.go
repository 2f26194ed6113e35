package lane

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOurOwnWaitingDoesNotUseTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := WithBudget(t.Context(), 10*time.Second)
		defer cancel()
		time.Sleep(4 * time.Second)
		outer, inner := Pause(ctx), Pause(ctx)
		inner()
		inner()
		time.Sleep(time.Hour)
		outer()
		if ctx.Err() != nil || Remaining(ctx) != 6*time.Second {
			t.Fatalf("%v, with %v left", ctx.Err(), Remaining(ctx))
		}
		resumed := time.Now()
		if <-ctx.Done(); !TimedOut(ctx) || time.Since(resumed) != 6*time.Second {
			t.Errorf("ended after %v; timed out: %v", time.Since(resumed), TimedOut(ctx))
		}
	})
}
