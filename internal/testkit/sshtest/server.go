package sshtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spark-remote/spark-remote/internal/testkit/testenv"
)

// Options shape an OpenSSH server. The zero value is an ordinary one.
type Options struct {
	Config  []string // lines of sshd_config, which win over the defaults
	Keys    []Key    // host keys
	Port    int
	Address string // default 127.0.0.1
	Prepare string // a script that root runs first, in the server's mount namespace
}

// A Server listens on loopback.
type Server struct {
	Port int
	Keys []Key

	log     string
	process *exec.Cmd
	exited  chan struct{}
}

// OpenSSH starts sshd.
func (l *Lab) OpenSSH(options Options) *Server {
	l.t.Helper()
	if options.Keys == nil {
		options.Keys = []Key{l.NewKey("ed25519", "")}
	}
	return l.serve(options, "Server listening on", func(port int) []string {
		lines := []string{fmt.Sprintf("ListenAddress [%s]:%d", cmp.Or(options.Address, "127.0.0.1"), port)}
		for _, key := range options.Keys {
			lines = append(lines, "HostKey "+string(key))
		}
		lines = append(lines, options.Config...)
		lines = append(lines, "PidFile none", "UsePAM no", "StrictModes no", "PasswordAuthentication no",
			"KbdInteractiveAuthentication no", "AuthorizedKeysFile "+l.AuthorizedKeys)
		// Of most keywords sshd takes the first, but some versions take the last of this one.
		if !strings.Contains(strings.Join(options.Config, "\n"), "MaxStartups") {
			lines = append(lines, "MaxStartups 1000")
		}
		if os.Geteuid() != 0 {
			lines = append(lines, "SetEnv TMPDIR="+l.Tmp)
		}
		config := l.Path("sshd_config")
		l.Append(config, strings.Join(lines, "\n")+"\n")
		return []string{testenv.Need(l.t, "sshd", "openssh-server"), "-D", "-e", "-f", config}
	})
}

// Dropbear starts that server, which needs accounts from Add.
func (l *Lab) Dropbear() *Server { return l.DropbearAfter("") }

// DropbearAfter is Dropbear with a script that root runs first, in the server's mount namespace.
func (l *Lab) DropbearAfter(prepare string) *Server {
	l.t.Helper()
	dropbear := testenv.Need(l.t, "dropbear", "dropbear-bin")
	key, converted := l.NewKey("ed25519", ""), l.Path("dropbear_key")
	l.Run(testenv.Need(l.t, "dropbearconvert", "dropbear-bin"), "openssh", "dropbear", string(key), converted)
	return l.serve(Options{Keys: []Key{key}, Prepare: prepare}, "Not backgrounding", func(port int) []string {
		address := fmt.Sprint("127.0.0.1:", port)
		return []string{dropbear, "-F", "-E", "-s", "-r", converted, "-p", address, "-P", l.Path("pid")}
	})
}

// quietMachine hides this machine's load, pressure and kills for memory from a server's logins, and makes its other
// disks read-only if they are nearly full. A doctor would report those, and they are not the test's doing.
const quietMachine = `
	mkdir /run/quiet; echo '0.00 0.00 0.00 1/1 1' >/run/quiet/loadavg; echo 'oom_kill 0' >/run/quiet/vmstat
	mount --bind /run/quiet/loadavg /proc/loadavg; mount --bind /run/quiet/vmstat /proc/vmstat
	[ ! -d /proc/pressure ] || mount -t tmpfs -o ro none /proc/pressure
	df -l --output=pcent,ipcent,target | while read -r space inodes point; do
		case "$space $inodes" in *9?%* | *100%*) ;; *) continue ;; esac
		[ "$(stat -c %d "$point")" = "$(stat -c %d /tmp)" ] || mount -o remount,bind,ro "$point" || :
	done
`

// serve tries again if another test took the free port first.
func (l *Lab) serve(options Options, listening string, argv func(port int) []string) *Server {
	l.t.Helper()
	var wrapper []string
	if options.Prepare != "" {
		testenv.NeedRoot(l.t, "for a mount namespace")
	}
	if os.Geteuid() == 0 {
		unshare := testenv.Need(l.t, "unshare", "util-linux")
		wrapper = []string{unshare, "--mount", "--propagation", "private", "sh", "-ec", `
			for file in passwd group shadow hosts; do mount --bind "$1/$file" "/etc/$file"; done
			mount -t tmpfs -o mode=755 none /run; mkdir -m 755 /run/sshd; mount --bind "$2" /tmp
			eval "$3"; shift 3; exec "$@"`, "sh", l.Etc, l.Tmp, quietMachine + options.Prepare}
	}
	for tries := 1; ; tries++ {
		server := &Server{
			Port: cmp.Or(options.Port, FreePort(l.t)), Keys: options.Keys,
			log: l.Path("log"), exited: make(chan struct{}),
		}
		command := append(wrapper, argv(server.Port)...)
		log, err := os.Create(server.log)
		if err != nil {
			l.t.Fatal(err)
		}
		server.process = exec.Command(command[0], command[1:]...)
		server.process.Stdout, server.process.Stderr, server.process.Dir = log, log, "/"
		server.process.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
		if err := server.process.Start(); err != nil {
			l.t.Fatal(err)
		}
		log.Close()
		go func() {
			server.process.Wait()
			close(server.exited)
		}()
		l.t.Cleanup(server.Stop)
		hasSettled := func() bool { return server.hasExited() || server.Logged(listening) > 0 }
		testenv.Eventually(l.t, "the server listens", hasSettled)
		if !server.hasExited() {
			return server
		} else if tries == 3 {
			l.t.Fatalf("the server did not start: %s", server.Log())
		}
	}
}

func (s *Server) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Stop ends the listener, and not the sessions that it has started.
func (s *Server) Stop() {
	s.process.Process.Kill()
	<-s.exited
}

// Log is all that the server has said.
func (s *Server) Log() string {
	data, _ := os.ReadFile(s.log)
	return string(data)
}

// Logged counts a text in the log.
func (s *Server) Logged(text string) int { return strings.Count(s.Log(), text) }

// Pid is the server's process id, by which a test can enter its namespaces.
func (s *Server) Pid() int { return s.process.Process.Pid }
