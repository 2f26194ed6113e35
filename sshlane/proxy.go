package sshlane

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/proxycommand"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/trace"
	"github.com/spark-remote/spark-remote/internal/core/backend"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/targets"
)

const (
	maxProxyStderr = 4 << 10
	// A shorter argument is left in what a proxy says, since it is more likely a port or a word.
	shortestPassword = 6
	// How long a proxy that has closed its output gets to exit, so that we learn its status.
	proxyExitGrace = 200 * time.Millisecond
)

// A proxy is a running proxy_command. Its stdin and stdout are the connection.
type proxy struct {
	net.Conn // our end of a pipe, which supplies the addresses and the deadlines
	command  *exec.Cmd
	stderr   strings.Builder // read it only after stop
	stop     func()
}

// proxyArgv fills in the tokens. Each item stays one argument, whatever is filled in.
// A host or a user name never starts with a dash, so it can't become an option either.
func proxyArgv(target targets.Target) []string {
	tokens := strings.NewReplacer("%%", "%", "%h", target.Host, "%p", strconv.Itoa(target.Port), "%r", target.User)
	argv := make([]string, len(target.ProxyCommand))
	for i, item := range target.ProxyCommand {
		argv[i] = tokens.Replace(item)
	}
	argv[0], _ = textfile.ExpandHome(argv[0])
	return argv
}

// possiblePasswords are the arguments that are no flags, and the value of each that is NAME=VALUE.
func possiblePasswords(arguments []string) (all []string) {
	for _, argument := range arguments {
		if !strings.HasPrefix(argument, "-") {
			all = append(all, argument)
		}
		_, value, _ := strings.Cut(argument, "=")
		all = append(all, value)
	}
	return slices.DeleteFunc(all, func(text string) bool { return len(text) < shortestPassword })
}

func startProxy(ctx context.Context, target targets.Target) (net.Conn, error) {
	argv := proxyArgv(target)
	trace.Step(ctx, "starting the proxy command %q", argv[0])
	ours, theirs := net.Pipe()
	p := &proxy{Conn: ours, command: exec.Command(argv[0], argv[1:]...)}
	// A relative path in an argument must not depend on where the user happens to be.
	p.command.Dir = string(os.PathSeparator)
	p.command.Env = slices.DeleteFunc(os.Environ(), isProviderToken)
	_, passwords := proxycommand.Mask(argv)
	passwords = append(passwords, possiblePasswords(target.ProxyCommand[1:])...)
	stderr := redact.NewLimitedWriter(&p.stderr, maxProxyStderr, passwords...)
	p.command.Stderr = stderr
	// A child that has left the process group may hold stderr open for ever.
	p.command.WaitDelay = proxyExitGrace
	isolate(p.command)
	stopped := make(chan struct{})
	stdin, stdout, err := startWithPipes(p.command, stopped)
	if err != nil {
		close(stopped)
		failure := fault.New(report.ProxyFailed, fault.OnClient("command -v %s", target.ProxyCommand[0]),
			"can't start proxy_command: %w", err)
		failure.Retriable = false
		failure.NeedsHuman = true
		return nil, failure
	}
	go io.Copy(stdin, theirs)
	go func() {
		io.Copy(theirs, stdout)
		time.Sleep(proxyExitGrace)
		theirs.Close()
	}()
	p.stop = sync.OnceFunc(func() {
		ours.Close()
		// The group is killed before Wait, while its id can't yet be given to another process.
		killGroup(p.command.Process)
		p.command.Wait()
		stderr.Close()
		close(stopped)
	})
	return p, nil
}

func isProviderToken(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	_, isOurs := backend.OwnerOfSecret(name)
	return isOurs
}

// startWithPipes keeps the thread that starts the program until stopped is closed. On Linux, the program ends with it.
func startWithPipes(command *exec.Cmd, stopped <-chan struct{}) (stdin io.Writer, stdout io.Reader, err error) {
	if stdin, err = command.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if stdout, err = command.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- command.Start()
		<-stopped
	}()
	return stdin, stdout, <-started
}

// Close kills the program and its children, and waits until the program is gone.
func (p *proxy) Close() error {
	p.stop()
	return nil
}

// explain adds what the program said to a failed handshake's error. If the program
// ended before the server had spoken, then the program is what failed.
func (p *proxy) explain(target targets.Target, heardServer bool, cause error) error {
	p.stop()
	err := fault.From(cause)
	state := p.command.ProcessState
	if !heardServer && err.Code != report.Interrupted && (state.Exited() || err.Code == report.ConnectionClosed) {
		// Any argument may be a password, so the next command is not the proxy's own.
		err = fault.New(report.ProxyFailed, fault.Ours("show %s", target.Name),
			"proxy_command ended before %s had answered (%v)", endpoint(target), state)
	}
	err.Details = append(slices.Clip(err.Details), quoteLines("proxy_command said: ", p.stderr.String(), 8)...)
	return err
}
