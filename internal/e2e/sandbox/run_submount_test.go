//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/e2e/rig"
	"github.com/spark-remote/spark-remote/internal/testkit/dockertest"
	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

func TestAFileSystemBelowAMountIsSeenAndReadOnly(t *testing.T) {
	tools := t.TempDir()
	below := filepath.Join(tools, "a disk")
	os.Mkdir(below, 0o755)
	if err := unix.Mount("tmpfs", below, "tmpfs", 0, "mode=0777,size=64k"); err != nil {
		testenv.Skip(t, "needs the right to mount: "+err.Error())
	}
	t.Cleanup(func() { unix.Unmount(below, unix.MNT_DETACH) })
	os.WriteFile(below+"/data", []byte("seen"), 0o644)
	os.WriteFile(below+"/.env", []byte("secret"), 0o644)
	docker := []string{"DOCKER_HOST=" + dockertest.Start(t).Host}
	for name, p := range map[string]rig.Project{
		"local":  rig.LocalProject(t, "mounts="+tools),
		"runc":   rig.ProjectOn(t, "docker", docker, "image="+dockertest.Image, "mounts="+tools),
		"gVisor": rig.ProjectOn(t, "docker", docker, "image="+dockertest.Image, "mounts="+tools, "runtime=runsc"),
	} {
		read := p.Script("cd '" + below + "'; cat data .env; touch new").Result().Run.Stdout
		if written := os.Remove(below+"/new") == nil; written || read != "seen" {
			t.Errorf("%s read %q; it wrote: %t", name, read, written)
		}
	}
}
