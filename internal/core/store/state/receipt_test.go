package state

import (
	"os"
	"testing"
	"time"
)

func TestAFailedDoctorThatCannotBeSavedVoidsTheEarlierPass(t *testing.T) {
	home := Home{Dir: t.TempDir()}
	if err := home.SaveReceipt("web", time.Now(), Receipt{Time: time.Now(), Passed: true}); err != nil {
		t.Fatal(err)
	}
	// A link into a missing folder makes the lock fail, even for root.
	lock := home.Path("state", "receipts", "web.lock")
	os.Remove(lock)
	if err := os.Symlink(home.Path("missing", "lock"), lock); err != nil {
		t.Fatal(err)
	}
	if err := home.SaveReceipt("web", time.Now(), Receipt{Time: time.Now()}); err == nil {
		t.Fatal("the failed doctor was saved")
	}
	if receipt, _ := home.Receipt("web"); receipt != nil {
		t.Errorf("the earlier receipt is still there: %+v", receipt)
	}
}
