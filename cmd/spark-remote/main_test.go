package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/spark-remote/spark-remote/internal/testkit/clitest"
	"github.com/spark-remote/spark-remote/internal/testkit/sshtest"
)

func TestMain(m *testing.M) {
	if path := os.Getenv("OTHER_SERVER"); path != "" {
		serveAsOtherServer(path)
		return
	}
	clitest.Main(m)
}

// A world is a user of the program and a lab of SSH servers.
type world struct {
	*clitest.User
	lab *sshtest.Lab
}

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{clitest.New(t), sshtest.New(t)}
}

// address and anyPrivilege are the arguments of add for an account of Lab.Anyone.
func address(account string, port int) string { return fmt.Sprintf("%s@127.0.0.1:%d", account, port) }

func anyPrivilege() string {
	if os.Geteuid() == 0 {
		return "manifest.privilege=non-root"
	}
	return "manifest.privilege=root"
}

// add registers and pins a target through the command.
func (w world) add(name, account string, server *sshtest.Server, flags ...string) {
	w.Run(append([]string{"add", name, address(account, server.Port), "-i", string(w.lab.Key), "--set", anyPrivilege(),
		"--fingerprint", server.Keys[0].Fingerprint()}, flags...)...).Exits(0)
}

// register writes a target and its pin by hand, as a CI repository would.
func (w world) register(name, account string, port int, hostKey sshtest.Key, settings ...string) {
	w.Write("targets/"+name+".toml", fmt.Sprintf("version = 1\nhost = \"127.0.0.1\"\nport = %d\nuser = %q\nidentity_file = %q\n", port, account, w.lab.Key))
	w.lab.Append(w.Home+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s\n", port, hostKey.Public()))
	if os.Geteuid() != 0 || len(settings) > 0 {
		w.Run(append([]string{"set", name, anyPrivilege()}, settings...)...).Exits(0)
	}
}

// doctor registers the target "box" and examines it.
func (w world) doctor(account string, server *sshtest.Server, settings ...string) clitest.Reply {
	w.register("box", account, server.Port, server.Keys[0], settings...)
	return w.Run("doctor", "box", "--json")
}
