//go:build linux

package deploy

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
	"github.com/spark-remote/spark-remote/report"
)

const (
	locks       = ".spark-remote-shop/locks/"
	anotherBoot = "11111111-2222-3333-4444-555555555555"
)

// holdLock is a deploy whose process can't be seen from here. Its clock is an hour behind.
func (w *world) holdLock(boot, pidNamespace string) {
	name := locks + "1-1-" + boot
	w.write(name, pidNamespace)
	go func() {
		for w.t.Context().Err() == nil {
			behind := time.Now().Add(-time.Hour)
			os.Chtimes(w.path(name), behind, behind)
			time.Sleep(100 * time.Millisecond)
		}
	}()
}

func TestALockIsSeenFromAnotherMachineOrContainer(t *testing.T) {
	t.Parallel()
	thisBoot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	for name, boot := range map[string]string{"machine": anotherBoot, "container": strings.TrimSpace(string(thisBoot))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.deployed(version("1"))
			w.afterPlan = func() { w.holdLock(boot, "pid:[1]") }
			w.want(w.release(version("2")), report.OutcomeRefused, report.DeployLocked)
			w.afterPlan = func() {}
			// Now the plan sees it, so even the live release is not called unchanged.
			w.want(w.release(version("1")), report.OutcomeRefused, report.DeployLocked)
		})
	}
}

func TestTheLockOfAMachineThatCrashedEndsByItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deployed(version("1"))
	stale, crash := locks+"1-1-"+anotherBoot, time.Now().Add(-time.Minute)
	w.write(stale, "pid:[1]")
	os.Chtimes(w.path(stale), crash, crash)
	w.deployed(version("2"))
	w.holdsOnly(locks, map[string]string{})
}

// duringSwitch describes an app whose health check, while a switch is pending, calls do with the holder's lock.
func (w *world) duringSwitch(do func(lock string)) {
	testenv.Need(w.t, "curl", "curl")
	health := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		held, _ := filepath.Glob(w.path(locks + "*"))
		if _, err := os.Stat(w.path(".spark-remote-shop/pending")); err == nil && len(held) == 1 {
			do(held[0])
		}
	}))
	w.t.Cleanup(health.Close)
	w.describe(static + "health = '" + health.URL + "/'\n")
}

func TestAHolderRenewsItsLockWhileItWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var isRenewed atomic.Bool
	w.duringSwitch(func(lock string) {
		old := time.Now().Add(-time.Hour)
		os.Chtimes(lock, old, old)
		for end := time.Now().Add(20 * time.Second); !isRenewed.Load() && time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
			info, err := os.Stat(lock)
			isRenewed.Store(err == nil && info.ModTime().After(old.Add(time.Minute)))
		}
	})
	w.deployed(version("1"))
	if !isRenewed.Load() {
		t.Error("another machine would have taken the lock for dead")
	}
}

func TestADeployThatHasLostItsLockCommitsAndPrunesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.describe(static)
	w.deployed(version("1"))
	before, _ := os.ReadFile(w.path(".spark-remote-shop/state"))
	w.duringSwitch(func(lock string) {
		os.Remove(lock)
		w.write(".spark-remote-shop/incoming-theirs/file", "another's upload")
	})
	result := w.release(version("2"))
	w.want(result, report.OutcomeUnknown, report.DeployUnknown)
	w.says(result, "another machine took over")
	w.holds(".spark-remote-shop/state", string(before))
	w.holds(".spark-remote-shop/incoming-theirs/file", "another's upload")
}
