package vmlane

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

// maxFrame bounds the bytes of one frame, in both directions. guest/agent.sh describes the frames.
const maxFrame = 1 << 20

var errGuestGone = errors.New("the guest has gone")

// A violation is something that our agent would never send.
type violation string

func (v violation) Error() string { return "the guest broke the protocol: " + string(v) }

// A stream is the host's end of the channel.
type stream struct {
	to   io.Writer
	from *bufio.Reader
}

func newStream(channel io.ReadWriter) stream {
	return stream{channel, bufio.NewReaderSize(channel, 64<<10)}
}

func (s stream) send(kind string, data []byte) error {
	if _, err := s.to.Write(append(fmt.Appendf(nil, "%s %d\n", kind, len(data)), data...)); err != nil {
		return errGuestGone
	}
	return nil
}

// sendAll frames all that a reader has, and then sends a frame that ends it.
func (s stream) sendAll(kind string, from io.Reader, last string) error {
	buffer := make([]byte, maxFrame)
	for from != nil {
		n, err := from.Read(buffer)
		if n > 0 && s.send(kind, buffer[:n]) != nil {
			return errGuestGone
		}
		if err != nil {
			break
		}
	}
	return s.send(last, nil)
}

func (s stream) line() (string, error) {
	line, err := s.from.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", violation("a frame's first line has no end")
	} else if err != nil {
		return "", errGuestGone
	}
	return strings.TrimSuffix(string(line), "\n"), nil
}

// next reads a frame's first line, which must be of one of the kinds.
func (s stream) next(kinds ...string) (kind string, number int, err error) {
	line, err := s.line()
	if err != nil {
		return "", 0, err
	}
	kind, digits, _ := strings.Cut(line, " ")
	parsed, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case !slices.Contains(kinds, kind) || err != nil:
		return "", 0, violation(fmt.Sprintf("it sent %.40q out of turn", line))
	case parsed > maxFrame, kind == "exit" && parsed > 255:
		return "", 0, violation(fmt.Sprintf("%q is too large", line))
	}
	return kind, int(parsed), nil
}

func (s stream) copyFrame(to io.Writer, size int) error {
	if _, err := io.CopyN(to, s.from, int64(size)); err != nil {
		return errGuestGone
	}
	return nil
}

// awaitHello holds the guest to the agent that we put in it.
// That catches a mix-up, and is no defence against a hostile guest.
func (s stream) awaitHello(agent string) error {
	line, err := s.line()
	if err == nil && !strings.HasPrefix(line, fmt.Sprintf("hello %x", sha256.Sum256([]byte(agent)))) {
		return violation("its agent does not have our hash")
	}
	return err
}

// relay passes the command's output on, until its end.
func (s stream) relay(streams lane.Streams) (lane.Exit, error) {
	for {
		kind, number, err := s.next("out", "err", "exit", "memory")
		switch kind {
		case "out":
			err = s.copyFrame(streams.Stdout, number)
		case "err":
			err = s.copyFrame(streams.Stderr, number)
		case "exit":
			return lane.Exit{Code: number}, nil
		case "memory":
			return lane.Exit{Code: sandbox.ExitKilled, Cause: lane.CauseMemory}, nil
		}
		if err != nil {
			return lane.Exit{}, err
		}
	}
}

// receiveArchive copies one folder's archive.
func (s stream) receiveArchive(to io.Writer) error {
	for {
		kind, number, err := s.next("tar", "end")
		switch {
		case err != nil:
			return err
		case kind == "end" && number != 0:
			return errors.New("the guest could not pack a folder")
		case kind == "end":
			return nil
		}
		if err := s.copyFrame(to, number); err != nil {
			return err
		}
	}
}

// A folder is one that comes back from the guest.
type folder struct{ name, what, local string }

func foldersOf(command lane.Command) []folder {
	all := []folder{{"out", "$OUT", command.Out}, {"workspace", "the workspace", command.Workspace}}
	return slices.DeleteFunc(all, func(f folder) bool { return f.local == "" })
}

// jobOf is what guest/launch.sh reads. Secrets travel here, and so in no argument list.
func jobOf(command lane.Command) []byte {
	var job []byte
	for _, f := range foldersOf(command) {
		job = append(job, f.name+" "...)
	}
	job = append(job, '\n')
	add := func(kind string, values ...string) {
		for _, value := range values {
			job = fmt.Appendf(job, "%s %d\n%s\n", kind, strings.Count(value, "\n")+1, value)
		}
	}
	add("folder", "/tmp")
	if command.Workspace != "" {
		add("folder", "/workspace")
	}
	const searchPath = "PATH=/usr/local/go/bin:/usr/local/cargo/bin:" +
		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	add("variable", searchPath, "HOME=/tmp", "TMPDIR=/tmp", "LANG=C.UTF-8")
	if command.Out != "" {
		add("variable", "OUT=/out")
	}
	for _, variable := range slices.Concat(command.Env, command.Secrets) {
		add("variable", variable.Name+"="+variable.Value)
	}
	add("argument", command.Argv...)
	return job
}
