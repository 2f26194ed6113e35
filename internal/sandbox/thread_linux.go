package sandbox

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread calls work on a thread that ends with it, so that work may change
// the thread without touching the rest of this process.
func OnOwnThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			work()
			return
		}
		// The main thread can't end. Holding it makes the next try get another.
		defer runtime.UnlockOSThread()
		OnOwnThread(work)
	}()
	<-done
}
