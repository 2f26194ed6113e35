package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxRequest = 1 << 20
	maxPending = 256
	// lastReplies is how long requests get to finish once the input has ended, so
	// that `spark-remote mcp <requests` prints its answers.
	lastReplies = time.Second
)

// lines is the stdio transport: one JSON-RPC message a line. The SDK's own ends
// the session at the first line that it can't read; this one answers that line
// with an error and goes on.
type lines struct {
	in       io.Reader
	out      io.Writer
	incoming chan jsonrpc.Message
	writing  chan struct{} // a lock that can be given up on
	closed   chan struct{}
	once     sync.Once

	mu            sync.Mutex
	pending       map[jsonrpc.ID]bool   // whether the client still wants the reply
	batches       map[jsonrpc.ID]*batch // of the pending requests that came in one
	takesBatches  bool                  // the client asked for the one protocol version that has them
	hasSession    bool                  // the client began with initialize, as versions before 2026-07-28 do
	isSessionless bool                  // it has sent a request of a later version
	answered      sync.WaitGroup        // counts pending, until each reply is written
}

func newLines(in io.Reader, out io.Writer) *lines {
	return &lines{
		in:       in,
		out:      out,
		incoming: make(chan jsonrpc.Message),
		writing:  make(chan struct{}, 1),
		closed:   make(chan struct{}),
		pending:  map[jsonrpc.ID]bool{},
		batches:  map[jsonrpc.ID]*batch{},
	}
}

func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	go l.readAll()
	return l, nil
}

func (l *lines) SessionID() string { return "" }

func (l *lines) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.incoming:
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	}
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	if reply, ok := message.(*jsonrpc.Response); ok {
		l.mu.Lock()
		wanted, pending := l.pending[reply.ID]
		delete(l.pending, reply.ID)
		group := l.batches[reply.ID]
		delete(l.batches, reply.ID)
		l.mu.Unlock()
		if pending {
			defer l.answered.Done()
		}
		// The SDK replies to a cancelled request, which clients take for a fault.
		if !wanted {
			return l.answer(group, nil)
		}
		// The SDK gives a request that comes out of turn the code 0.
		if _, coded := errors.AsType[*jsonrpc.Error](reply.Error); reply.Error != nil && !coded {
			message = refusal(reply.ID, jsonrpc.CodeInvalidRequest, "%v", reply.Error)
		}
		return l.answer(group, message)
	}
	return l.send(message)
}

func (l *lines) send(message jsonrpc.Message) error {
	encoded, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return l.sendLine(encoded)
}

// sendLine gives up at Close, since a write to a client that has stopped reading
// can't be cancelled. A failed write means that the client has gone.
func (l *lines) sendLine(encoded []byte) error {
	written := make(chan struct{})
	select {
	case l.writing <- struct{}{}:
		go func() {
			if _, err := l.out.Write(append(encoded, '\n')); err != nil {
				l.Close()
			}
			<-l.writing
			close(written)
		}()
	case <-l.closed:
	}
	select {
	case <-written:
	case <-l.closed:
	}
	return nil
}

func (l *lines) readAll() {
	defer l.Close()
	reader := bufio.NewReaderSize(l.in, 64<<10)
	for ended := false; !ended; {
		line, size, err := readLine(reader)
		ended = err != nil
		for _, message := range l.admitLine(line, size) {
			select {
			case l.incoming <- message:
			case <-l.closed:
				return
			}
		}
	}
	defer time.AfterFunc(lastReplies, func() { l.Close() }).Stop()
	l.answered.Wait()
}

// readLine keeps only the two ends of a line that is too long.
func readLine(reader *bufio.Reader) (line []byte, size int, err error) {
	const end = 256
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = reader.ReadSlice('\n')
		line, size = append(line, part...), size+len(bytes.TrimSuffix(part, []byte("\n")))
		if size > maxRequest {
			line = append(line[:end], line[len(line)-end:]...)
		}
	}
	return line, size, err
}

// admit returns a line's message, or the error to answer it with, or neither.
func (l *lines) admit(line []byte, size int) (jsonrpc.Message, *jsonrpc.Response) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	switch {
	case size > maxRequest:
		return nil, refusal(idAtEitherEnd(line), jsonrpc.CodeInvalidRequest,
			"this request has %d bytes, and the limit is 1 MiB", size)
	case len(line) == 0:
		return nil, nil
	case !json.Valid(line):
		return nil, refusal(jsonrpc.ID{}, jsonrpc.CodeParseError,
			"this line is not JSON; send one JSON-RPC message a line, in UTF-8")
	case line[0] != '{':
		return nil, refusal(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest,
			"send one JSON-RPC object a line; batches belong to protocol version %s only", batchVersion)
	}
	message, err := jsonrpc.DecodeMessage(line)
	request, isRequest := message.(*jsonrpc.Request)
	if reply, ok := message.(*jsonrpc.Response); ok && (reply.Result != nil || reply.Error != nil) {
		return nil, nil // we ask nothing, and an answer to an answer could go on for ever
	} else if err != nil || !isRequest {
		return nil, refusal(idAtEitherEnd(line), jsonrpc.CodeInvalidRequest,
			`a request needs "jsonrpc": "2.0", a string "method", and a string or number "id"`)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !request.IsCall() {
		if id := cancelledBy(request); l.pending[id] {
			l.pending[id] = false
		}
		return request, nil
	}
	if _, running := l.pending[request.ID]; running {
		// With that id, the error would pass for the first request's reply.
		return nil, refusal(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest,
			"the id %.100v belongs to a request that is still running", fmt.Sprint(request.ID.Raw()))
	} else if len(l.pending) >= maxPending {
		return nil, refusal(request.ID, jsonrpc.CodeInvalidRequest,
			"%d requests are still running, which is the limit", maxPending)
	}
	if refused := l.checkVersion(request); refused != nil {
		return nil, refused
	}
	if request.Method == "initialize" {
		l.hasSession = true
		l.takesBatches = asksForBatches(request)
	}
	l.pending[request.ID] = true
	l.answered.Add(1)
	return request, nil
}

func cancelledBy(notification *jsonrpc.Request) jsonrpc.ID {
	var params sdk.CancelledParams
	if notification.Method == "notifications/cancelled" {
		json.Unmarshal(notification.Params, &params)
	}
	id, _ := jsonrpc.MakeID(params.RequestID)
	return id
}

// outerID matches an id that comes before any nested value, or last of all.
var outerID = sync.OnceValue(func() *regexp.Regexp {
	const id = `"id"\s*:\s*(-?\d+|"[^"\\]*")\s*`
	return regexp.MustCompile(`^\{[^{\[]*?` + id + `[,}]|,\s*` + id + `\}$`)
})

// idAtEitherEnd finds the id of a request that can't be decoded, where clients
// put it, so that the sender gets an error and not a timeout.
func idAtEitherEnd(line []byte) jsonrpc.ID {
	var value any
	if found := outerID().FindSubmatch(line); found != nil {
		json.Unmarshal(bytes.Join(found[1:], nil), &value)
	}
	id, _ := jsonrpc.MakeID(value)
	return id
}

func refusal(id jsonrpc.ID, code int64, format string, args ...any) *jsonrpc.Response {
	return &jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}
