//go:build unix

package e2btest

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// A stream writes the Connect protocol's frames.
type stream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (s *stream) frame(flag byte, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	message := fmt.Sprintf(format, args...)
	s.w.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message))), message...))
	http.NewResponseController(s.w).Flush()
}

type output struct {
	*stream
	name string
}

func (o output) Write(data []byte) (int, error) {
	o.frame(0, `{"event":{"data":{%q:%q}}}`, o.name, base64.StdEncoding.EncodeToString(data))
	return len(data), nil
}

// start goes on when its client leaves, and waits for every holder of the output, as envd does.
func (s *Server) start(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Process struct {
			Cmd  string
			Args []string
			Envs map[string]string
		}
		Stdin *bool
	}
	body, _ := io.ReadAll(r.Body)
	sandbox := s.find(r.Header.Get("E2b-Sandbox-Id"))
	isFramed := len(body) > 5 && int(binary.BigEndian.Uint32(body[1:])) == len(body)-5
	isConnect := r.Header.Get("Content-Type") == "application/connect+json"
	if sandbox == nil || !isConnect || !isFramed || json.Unmarshal(body[5:], &asked) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType)
		return
	}
	var environ []string
	for name, value := range asked.Process.Envs {
		environ = append(environ, name+"="+value)
	}
	w.Header().Set("Content-Type", "application/connect+json")
	out, pid := &stream{w: w}, int(sandbox.started.Add(1))
	command := sandbox.jail.Command(append([]string{asked.Process.Cmd}, asked.Process.Args...), environ)
	command.Stdout, command.Stderr = output{out, "stdout"}, output{out, "stderr"}
	if asked.Stdin == nil || *asked.Stdin {
		input, _ := command.StdinPipe()
		sandbox.inputs.Store(pid, input)
	}
	out.frame(0, `{"event":{"start":{"pid":%d}}}`, pid)
	command.Run()
	switch code := command.ProcessState.ExitCode(); {
	case !sandbox.isRunning():
		panic(http.ErrAbortHandler)
	case code == 0:
		out.frame(0, `{"event":{"end":{"exited":true,"status":"exit status 0"}}}`)
	case code > 0:
		out.frame(0,
			`{"event":{"end":{"exitCode":%d,"exited":true,"status":"exit status %[1]d","error":"exit status %[1]d"}}}`,
			code)
	default:
		out.frame(0, `{"event":{"end":{"exitCode":-1,"status":"signal: killed"}}}`)
	}
	out.frame(2, `{}`)
}

func (s *Server) input(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Process struct{ PID int }
		Input   struct{ Stdin []byte }
	}
	json.NewDecoder(r.Body).Decode(&asked)
	var found any
	if sandbox := s.find(r.Header.Get("E2b-Sandbox-Id")); sandbox != nil {
		found, _ = sandbox.inputs.Load(asked.Process.PID)
	}
	stdin, exists := found.(io.WriteCloser)
	if !exists {
		answer(w, http.StatusNotFound, json.RawMessage(`{"code":"not_found","message":"no such process"}`))
		return
	}
	var err error
	if strings.HasSuffix(r.URL.Path, "/CloseStdin") {
		stdin.Close()
	} else {
		_, err = stdin.Write(asked.Input.Stdin)
	}
	if err != nil {
		answer(w, http.StatusInternalServerError, json.RawMessage(`{"code":"internal","message":"stdin is closed"}`))
		return
	}
	answer(w, http.StatusOK, struct{}{})
}
