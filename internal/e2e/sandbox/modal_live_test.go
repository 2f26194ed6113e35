//go:build linux && modal_live

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
)

// TestModalLive uses the caller's own Modal account, and bills it for two small sandboxes and three
// with a T4: under 25 cents. It is the only test that may reach the service.
func TestModalLive(t *testing.T) {
	user := clitest.New(t)
	home, err := os.UserHomeDir()
	if err != nil {
		t.Fatal(err)
	}
	// Later entries win, so this undoes the test user's server, and the caller's variables undo this.
	user.Env = append(user.Env, "MODAL_SERVER_URL=", "MODAL_CONFIG_PATH="+filepath.Join(home, ".modal.toml"))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		if strings.HasPrefix(name, "MODAL_") || strings.HasPrefix(name, "SSL_CERT_") || strings.HasSuffix(name, "_PROXY") {
			user.Env = append(user.Env, variable)
		}
	}
	user.Run("add", "cloud", "--backend", "modal").Exits(0)
	t.Cleanup(func() { t.Log(user.Run("cleanup", "cloud")) })
	modalStory(t, user)
	for _, line := range surveyModal(t, user) {
		t.Log(line)
	}
}
