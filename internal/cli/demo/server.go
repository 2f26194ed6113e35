package demo

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/probes"
)

// A server is a loopback SSH server that lets in one key, to run the probe
// loader and nothing else.
type server struct {
	listener net.Listener
	client   ssh.PublicKey
	hostKey  atomic.Pointer[ssh.Signer]
}

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	// Neither call can fail for an Ed25519 key from the system's generator.
	_, private, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(private)
	return private, signer
}

func startServer(client ssh.PublicKey) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{listener: listener, client: client}
	s.newHostKey()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

func (s *server) newHostKey() {
	_, signer := newKey()
	s.hostKey.Store(&signer)
}

func (s *server) fingerprint() string { return ssh.FingerprintSHA256((*s.hostKey.Load()).PublicKey()) }

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	config := &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-demo",
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !bytes.Equal(key.Marshal(), s.client.Marshal()) {
				return nil, errors.New("not the demo's key")
			}
			return nil, nil
		},
	}
	config.AddHostKey(*s.hostKey.Load())
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			offer.Reject(ssh.Prohibited, "only sessions")
		} else if channel, requests, err := offer.Accept(); err == nil {
			go s.session(channel, requests)
		}
	}
}

func (s *server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		var asked struct{ Command string }
		catalogue, at := probes.All(), -1
		var grant string
		if request.Type == "exec" && ssh.Unmarshal(request.Payload, &asked) == nil {
			grant = regexp.MustCompile(` checks:[0-9a-f]{64}$`).FindString(asked.Command)
			at = slices.IndexFunc(catalogue, func(probe probes.Probe) bool {
				return lane.LoaderCommand(probe)+grant == asked.Command
			})
		}
		request.Reply(at >= 0, nil)
		if at >= 0 {
			go ssh.DiscardRequests(requests)
			status := run(append(lane.LoaderArgv(catalogue[at]), strings.Fields(grant)...), channel)
			channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
			return
		}
	}
}

func run(argv []string, channel ssh.Channel) (status uint32) {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = "/", []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/"} // nothing of the user's
	command.Stdout, command.Stderr, command.SysProcAttr = channel, channel.Stderr(), unprivileged()
	stdin, err := command.StdinPipe()
	if err != nil || command.Start() != nil {
		return 127
	}
	go func() {
		io.Copy(stdin, channel)
		stdin.Close()
	}()
	command.Wait()
	return uint32(command.ProcessState.ExitCode() & 0xff)
}
