//go:build unix

package modaltest

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// worker is the service on the machine that hosts a sandbox. Once that sandbox
// has ended it is unavailable, as a machine that has gone would be.
type worker struct {
	pb.UnimplementedTaskCommandRouterServer
	*Server
}

var errWorkerGone = status.Error(codes.Unavailable, "the worker is gone")

type process struct {
	sandbox        *Sandbox
	stdout, stderr *spool
	exited         chan struct{}
	status         syscall.WaitStatus // readable once exited is closed

	mu    sync.Mutex
	stdin io.WriteCloser
	fed   uint64
}

// A spool keeps a stream, so that a reader can take it up at any offset.
type spool struct {
	mu      sync.Mutex
	data    []byte
	changed chan struct{} // nil once the stream has ended
}

func (s *spool) fill(from *os.File) {
	defer from.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		s.mu.Lock()
		s.data = append(s.data, buffer[:n]...)
		close(s.changed)
		if s.changed = nil; err == nil {
			s.changed = make(chan struct{})
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *spool) from(offset int) ([]byte, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.data[offset:min(len(s.data), offset+256<<10)], s.changed
}

func (w *worker) TaskExecStart(_ context.Context, request *pb.TaskExecStartRequest) (*pb.TaskExecStartResponse, error) {
	sandbox, err := w.sandbox(request.GetTaskId())
	if err != nil || sandbox.result() != nil {
		return nil, errWorkerGone
	}
	secrets := variables(request.GetSecretSources())
	command := sandbox.command(request.GetCommandArgs(), secrets, request.GetTimeoutSecs())
	if w.habit().SkipsExecution {
		command = sandbox.command([]string{"true"}, nil, 0)
	}
	sandbox.mu.Lock()
	defer sandbox.mu.Unlock()
	if sandbox.execs[request.GetExecId()] == nil {
		started, err := startProcess(sandbox, command)
		if err != nil {
			return nil, status.Error(codes.Aborted, err.Error())
		}
		sandbox.execs[request.GetExecId()] = started
	}
	return &pb.TaskExecStartResponse{}, nil
}

func startProcess(sandbox *Sandbox, command *exec.Cmd) (*process, error) {
	p := &process{
		sandbox: sandbox, exited: make(chan struct{}),
		stdout: &spool{changed: make(chan struct{})}, stderr: &spool{changed: make(chan struct{})},
	}
	// With pipes of our own, a process's exit does not wait for its children's output.
	for to, stream := range map[*spool]*io.Writer{p.stdout: &command.Stdout, p.stderr: &command.Stderr} {
		source, sink, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer sink.Close()
		*stream = sink
		sandbox.processes.Go(func() { to.fill(source) })
	}
	var err error
	if p.stdin, err = command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	sandbox.processes.Go(func() {
		command.Wait()
		p.status = command.ProcessState.Sys().(syscall.WaitStatus)
		close(p.exited)
	})
	return p, nil
}

func (w *worker) process(taskID, execID string) (*process, error) {
	sandbox, err := w.sandbox(taskID)
	if err != nil || sandbox.result() != nil {
		return nil, errWorkerGone
	}
	sandbox.mu.Lock()
	defer sandbox.mu.Unlock()
	if sandbox.execs[execID] == nil {
		return nil, status.Error(codes.NotFound, "no such exec")
	}
	return sandbox.execs[execID], nil
}

func (w *worker) TaskExecStdinWrite(
	ctx context.Context, request *pb.TaskExecStdinWriteRequest,
) (*pb.TaskExecStdinWriteResponse, error) {
	p, err := w.process(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if request.GetOffset() > p.fed {
		return nil, status.Error(codes.OutOfRange, "the offset leaves a gap")
	}
	defer context.AfterFunc(ctx, func() { p.stdin.Close() })()
	data := request.GetData()
	if data = data[min(int(p.fed-request.GetOffset()), len(data)):]; len(data) > 0 {
		if _, err := p.stdin.Write(data); err != nil {
			return nil, status.Error(codes.FailedPrecondition, "stdin is closed")
		}
		p.fed += uint64(len(data))
	}
	if request.GetEof() {
		p.stdin.Close()
	}
	return &pb.TaskExecStdinWriteResponse{}, nil
}

func (w *worker) TaskExecStdioRead(
	request *pb.TaskExecStdioReadRequest, stream grpc.ServerStreamingServer[pb.TaskExecStdioReadResponse],
) error {
	p, err := w.process(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return err
	}
	send := func(data []byte) error { return stream.Send(pb.TaskExecStdioReadResponse_builder{Data: data}.Build()) }
	source := p.stdout
	if request.GetFileDescriptor() == pb.TaskExecStdioFileDescriptor_TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDERR {
		source = p.stderr
	} else if w.habit().Floods {
		for noise := bytes.Repeat([]byte("flood "), 10_000); err == nil; {
			err = send(noise)
		}
	}
	for offset := int(request.GetOffset()); err == nil; {
		data, changed := source.from(offset)
		switch {
		case p.sandbox.result() != nil:
			return errWorkerGone
		case len(data) > 0:
			offset, err = offset+len(data), send(data)
		case changed == nil:
			return nil
		default:
			select {
			case <-changed:
			case <-stream.Context().Done():
				err = stream.Context().Err()
			}
		}
	}
	return err
}

func (w *worker) TaskExecWait(ctx context.Context, request *pb.TaskExecWaitRequest) (*pb.TaskExecWaitResponse, error) {
	p, err := w.process(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return nil, err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case p.sandbox.result() != nil:
		return nil, errWorkerGone
	case p.status.Signaled():
		return pb.TaskExecWaitResponse_builder{Signal: new(int32(p.status.Signal()))}.Build(), nil
	}
	return pb.TaskExecWaitResponse_builder{Code: new(int32(p.status.ExitStatus()))}.Build(), nil
}
