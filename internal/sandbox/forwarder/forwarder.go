// Package forwarder relays a loopback port inside a sandbox to the Unix socket
// of our proxy, since few programs can use such a socket themselves.
//
// The forwarder is this very program, mounted into the sandbox and started
// under a fixed name. It has no more rights there than the command has.
package forwarder

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path"
	"time"
)

const (
	dir     = "/run/spark-remote"
	program = dir + "/forwarder"
	// SocketDir is where the proxy's folder is to be mounted.
	SocketDir = dir + "/proxy"
)

// Taking over here, and not in main, serves every program that links a lane.
func init() {
	if len(os.Args) == 2 && os.Args[0] == program {
		fmt.Fprintln(os.Stderr, "the forwarder to the proxy failed:", run(path.Join(SocketDir, os.Args[1])))
		os.Exit(1)
	}
}

// run prints the proxy's URL, and closes stdout to say that it listens.
func run(socket string) error {
	if _, err := os.Stat(socket); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	signal.Ignore() // a script may signal its whole group
	fmt.Println("http://" + listener.Addr().String())
	os.Stdout.Close()
	for {
		client, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, until a client leaves
			continue
		}
		go relay(client, socket)
	}
}

func relay(client *net.TCPConn, socket string) {
	defer client.Close()
	proxy, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return
	}
	defer proxy.Close()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		copyPlainly(proxy, client)
		proxy.CloseWrite()
	}()
	copyPlainly(client, proxy)
	client.CloseWrite()
	<-sent
}

// copyPlainly hides the connections' types from io.Copy, which would splice
// through two more descriptors for each.
func copyPlainly(to io.Writer, from io.Reader) {
	io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
}
