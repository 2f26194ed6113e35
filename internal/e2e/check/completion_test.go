//go:build linux

package check

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

func TestCompletionOffersEveryValidNameAndEachTagOnce(t *testing.T) {
	user := clitest.New(t)
	const host = "version = 1\nhost = '127.0.0.1'\nuser = 'u'\n"
	user.Write("targets/db.toml", host+"tags = ['prod']")
	user.Write("targets/web.toml", host+"tags = ['prod', 'eu']")
	user.Write("targets/broken.toml", "not TOML")
	user.Write("targets/web copy.toml", host)
	if got := user.Run("__complete", "remove", "db", "").Stdout; got != "broken\nweb\n:4\n" {
		t.Errorf("the names are %q", got)
	}
	if got := user.Run("__complete", "status", "--tag", "").Stdout; got != "eu\nprod\n:4\n" {
		t.Errorf("the tags are %q", got)
	}
}
