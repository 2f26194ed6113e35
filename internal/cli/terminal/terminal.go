// Package terminal asks questions on the controlling terminal, never on piped
// standard input, so that neither a script nor an agent answers one by accident.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"
)

// ErrNone means that there is nobody to ask.
var ErrNone = errors.New("there is no terminal")

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	if wrapper, ok := stream.(interface{ Unwrap() io.Writer }); ok {
		return Is(wrapper.Unwrap())
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Present reports whether a question could be asked.
func Present() bool {
	in, out, err := open()
	if err == nil {
		in.Close()
		out.Close()
	}
	return err == nil
}

func open() (in, out *os.File, err error) {
	input, output := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		input, output = "CONIN$", "CONOUT$"
	}
	if in, err = os.OpenFile(input, os.O_RDWR, 0); err != nil {
		return nil, nil, ErrNone
	}
	if out, err = os.OpenFile(output, os.O_WRONLY, 0); err != nil {
		in.Close()
		return nil, nil, ErrNone
	}
	return in, out, nil
}

// Ask prints the prompt and reads one line. The end of input is an empty answer.
func Ask(ctx context.Context, prompt string) (string, error) {
	answer, err := converse(ctx, prompt, func(in, _ *os.File) (string, error) { return readLine(in) })
	return strings.TrimSpace(answer), err
}

// AskPaste is Ask for an answer that may be several pasted lines. It leaves none of them for the shell to run.
func AskPaste(ctx context.Context, prompt string) (string, error) {
	answer, err := converse(ctx, prompt, func(in, out *os.File) (string, error) {
		first, err := readLine(in)
		if err != nil {
			return "", err
		}
		rest := restOfPaste(in)
		if rest != "" {
			fmt.Fprintln(out)
		}
		return first + "\n" + rest, nil
	})
	return strings.TrimSpace(answer), err
}

// readLine reads a byte at a time, so that it takes nothing of the next line.
func readLine(in *os.File) (string, error) {
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := in.Read(next); err == io.EOF || (err == nil && next[0] == '\n') {
			return string(line), nil
		} else if err != nil {
			return "", err
		}
	}
}

// AskSecret is Ask without echo, and keeps the answer's spaces.
func AskSecret(ctx context.Context, prompt string) (string, error) {
	return converse(ctx, prompt, func(in, out *os.File) (string, error) {
		answer, err := term.ReadPassword(int(in.Fd()))
		fmt.Fprintln(out)
		return string(answer), err
	})
}

func converse(ctx context.Context, prompt string, read func(in, out *os.File) (string, error)) (string, error) {
	in, out, err := open()
	if err != nil {
		return "", err
	}
	defer out.Close()
	modes, err := term.GetState(int(in.Fd()))
	if err != nil {
		in.Close()
		return "", ErrNone
	}
	fmt.Fprint(out, prompt)
	type reply struct {
		text string
		err  error
	}
	replied := make(chan reply, 1)
	go func() {
		text, err := read(in, out)
		replied <- reply{text, err}
	}()
	select {
	case r := <-replied:
		in.Close()
		return r.text, r.err
	case <-ctx.Done():
		// The read can't be cancelled, so it keeps the file; echo must come back all the same.
		term.Restore(int(in.Fd()), modes)
		fmt.Fprintln(out)
		return "", ctx.Err()
	}
}
